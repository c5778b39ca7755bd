#pragma once

#include <millrace/backend/cuda/lanes.hpp>
#include <millrace/backend/operations.hpp>

// The passes before and after cuBLAS's and cuDNN's products.
namespace millrace::detail::cuda {

/// Where a product is written, and the epilogue that is applied to it first.
template <class T>
struct Destination {
  T* to;
  Index columns;
  Epilogue<T> epilogue{};
  bool accumulate = false;
  Index row_step = columns;  ///< larger if the result is some channels of a wider image

  bool is_dense() const { return row_step == columns; }
  bool changes_values() const { return accumulate || epilogue.bias != nullptr || epilogue.relu || epilogue.is_long(); }
  bool allows_wide_lanes() const { return epilogue.allows_wide_lanes() && wide_aligned(to, row_step); }

  template <class V>
  MILLRACE_PORTABLE void put(const auto& lanes, Index row, Index column, V value) const {
    T* const place = to + row * row_step + column;
    if (accumulate) value += lanes.load(place);
    lanes.store(place, epilogue(lanes, value, column, row * columns + column));
  }

  MILLRACE_PORTABLE void put(Index element, T value) const {
    put(ScalarLanes<T>{}, element / columns, element % columns, value);
  }
};

/// Applies the epilogue to a matrix and writes it to its destination, which may be the matrix itself.
template <class T, class From>
struct Deliver {
  const From* from;
  Destination<T> destination;

  bool allows_wide_lanes() const { return destination.allows_wide_lanes() && wide_aligned(from); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    destination.put(lanes, site.x, site.channel, lanes.load(from + site.index));
  }
};

struct RoundToBfloat16 {
  const float* from;
  Bfloat16* to;

  bool allows_wide_lanes() const { return wide_aligned(from, to); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    lanes.store(to + site.index, lanes.load(from + site.index));
  }
};

}  // namespace millrace::detail::cuda
