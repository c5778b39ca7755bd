#pragma once

#include <millrace/backend/cpu/grid_loops.hpp>

namespace millrace::detail::cpu {

/// The CPU's counterpart of `TeamRow`.
template <class Pack>
struct VectorRow {
  using T = typename Pack::Scalar;

  Index width;

  template <int Count>
  MILLRACE_INLINE Sums<T, Count> sum(const auto& terms) const {
    Sums<Pack, Count> sums;
    MILLRACE_UNROLL
    for (int k = 0; k < Count; ++k) sums[k] = 0;
    const Index whole = width / Pack::lanes * Pack::lanes;
    if (const VectorLanes<Pack, false> rest{static_cast<int>(width - whole)}; rest.count > 0) {
      terms(rest, whole, sums);
      MILLRACE_UNROLL
      for (int k = 0; k < Count; ++k) sums[k] = Pack::select(Pack::lane_numbers() < rest.count, sums[k], 0);
    }
    for (Index column = 0; column < whole; column += Pack::lanes) terms(VectorLanes<Pack, true>{}, column, sums);
    Sums<T, Count> totals;
    MILLRACE_UNROLL
    for (int k = 0; k < Count; ++k) totals[k] = sums[k].total();
    return totals;
  }

  MILLRACE_INLINE void each(const auto& step) const { for_each_vector<Pack, VectorRow>(width, step); }
  MILLRACE_INLINE static bool leads() { return true; }

  MILLRACE_INLINE static void vector(const auto& lanes, Index column, const auto& step) { step(lanes, column); }
};

template <class T, class Functor>
struct RowRun {
  template <class Isa>
  MILLRACE_INLINE static void run(const Functor* shared, const Run* where) {
    const Functor functor = *shared;  // a copy, which no store can alias
    const auto [first, rows, width] = *where;
    for (Index i = 0; i < rows; ++i) functor(VectorRow<typename Isa::template PackOf<T>>{width}, first.x + i);
  }
};

template <class T, class Functor>
void pass_over_rows(Machine& machine, const Grid& matrix, Index cost, const Functor& functor) {
  const auto kernel = compiled<RowRun<T, Functor>, const Functor*, const Run*>(machine.instruction_set());
  map_runs(machine, matrix, cost, [&](const Run& run) { kernel(&functor, &run); });
}

}  // namespace millrace::detail::cpu
