#pragma once

#include <millrace/backend/cuda/lanes.hpp>
#include <millrace/backend/operations.hpp>

// The pass after cuBLAS's and cuDNN's products.
namespace millrace::detail::cuda {

/// Where a product is written, and the epilogue that is applied to it first.
template <class T, class S = T>
struct Destination {
  S* to;
  Index columns;
  Epilogue<T, S> epilogue{};
  bool accumulate = false;
  Index row_step = columns;  ///< larger if the result is some channels of a wider image

  bool is_dense() const { return row_step == columns; }
  bool changes_values() const { return accumulate || epilogue.bias != nullptr || epilogue.relu || epilogue.is_long(); }
  bool allows_wide_lanes() const { return epilogue.allows_wide_lanes() && wide_aligned(to, row_step); }

  template <class V>
  MILLRACE_PORTABLE void put(const auto& lanes, Index row, Index column, V value) const {
    S* const place = to + row * row_step + column;
    if (accumulate) value += lanes.load(place);
    lanes.store(place, epilogue(lanes, value, column, row * columns + column));
  }

  MILLRACE_PORTABLE void put(Index element, T value) const {
    put(ScalarLanes<T>{}, element / columns, element % columns, value);
  }
};

/// Applies the epilogue to a matrix and writes it to its destination, which may be the matrix itself.
template <class T, class From, class S>
struct Deliver {
  const From* from;
  Destination<T, S> destination;

  bool allows_wide_lanes() const { return destination.allows_wide_lanes() && wide_aligned(from); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    destination.put(lanes, site.x, site.channel, lanes.load(from + site.index));
  }
};

/// Applies the epilogue and a GELU to a matrix, in place.
template <class T, class S>
struct DeliverThroughGelu {
  S* matrix;
  Epilogue<T, S> epilogue;
  GeluStage<S> gelu;

  bool allows_wide_lanes() const { return epilogue.allows_wide_lanes() && wide_aligned(matrix, gelu.slopes); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    const auto value = epilogue(lanes, lanes.load(matrix + site.index), site.channel, site.index);
    lanes.store(matrix + site.index, gelu(lanes, value, site.index));
  }
};

}  // namespace millrace::detail::cuda
