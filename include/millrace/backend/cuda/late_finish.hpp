#pragma once

#include <millrace/backend/grid.hpp>

// The reduction kernel finishes a tile of channels while other tiles may still be summed. A functor without
// `allows_wide_lanes()` is guaranteed that all sums are complete before any call of `finish`. So its totals are stored,
// and `finish` runs in a second launch.
namespace millrace::detail::cuda {

template <int Count>
struct StoreTotals {
  Sums<double, Count>* totals;

  MILLRACE_PORTABLE void operator()(Index channel, const Sums<double, Count>& own) const { totals[channel] = own; }
};

template <int Count, class Finish>
struct FinishStoredTotals {
  const Sums<double, Count>* totals;
  Finish finish;

  MILLRACE_PORTABLE void operator()(Index channel) const {
    Sums<double, Count> own = totals[channel];
    finish(channel, own);
  }
};

}  // namespace millrace::detail::cuda
