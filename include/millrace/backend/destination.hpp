#pragma once

#include <millrace/backend/operations.hpp>

namespace millrace::detail {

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

}  // namespace millrace::detail
