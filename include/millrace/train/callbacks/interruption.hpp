#pragma once

#include <memory>
#include <millrace/core/os/signals.hpp>
#include <millrace/core/stopwatch.hpp>
#include <millrace/train/run.hpp>
#include <vector>

// Callbacks that end a run for reasons outside it.
namespace millrace {

namespace detail {

/// The callback that `time_budget` makes.
class TimeBudget {
 public:
  explicit TimeBudget(double seconds) : seconds_(seconds) {
    check_option(seconds >= 0, "the time budget", seconds, "at least 0");
  }

  void on_start(const RunState& /*run*/) { elapsed_ = {}; }

  void on_step(RunState& run) const {
    if (elapsed_.seconds() >= seconds_) run.stop("used up its time budget");
  }

 private:
  double seconds_;
  Stopwatch elapsed_;
};

}  // namespace detail

/// Stops after this long. A resumed run gets the whole time again, as a new job on a cluster does.
inline detail::TimeBudget time_budget(double seconds) { return detail::TimeBudget(seconds); }

namespace detail {

/// The callback that `stop_on_signal` makes.
struct SignalStop {
  static void on_start(RunState& run) {
    hold_on_every_rank(run.held);
    run.parts.stops_on_signal = true;
  }

  /// A scheduler signals all the ranks, and each must keep running until rank 0 has saved.
  static void hold_on_every_rank(std::vector<std::shared_ptr<const void>>& held) {
    held.push_back(std::make_shared<const os::SignalWatch>());
  }
};

}  // namespace detail

/// On SIGINT or SIGTERM, the run finishes its step, saves any checkpoint, and returns with `history.interrupted`
/// set. The same signal a second or more later ends the process. A closed pipe does not end it, because Ctrl-C also
/// ends a `tee`. The earlier handlers come back when `train` returns.
inline detail::SignalStop stop_on_signal() { return {}; }

}  // namespace millrace
