#pragma once

#include <millrace/train/run.hpp>

// A call of `train` ends with a validation, even where none is scheduled. A run that goes on from that point must not
// be affected by it, so the last checkpoint comes first, and whatever follows is called the closing.
namespace millrace::detail {

/// Whether the epoch in progress has had all its steps. For a stream that is not known until its reader ends.
inline bool epoch_is_complete(const RunState& run) { return !run.in_epoch || run.epoch().steps == run.steps_per_epoch; }

/// Whether this call of `train` will take no further step.
inline bool is_ending(const RunState& run) {
  return run.closing || run.stopping() ||
         (std::ssize(run.history.epochs) == run.options.epochs && epoch_is_complete(run));
}

inline bool validates_after_this_epoch(const RunState& run) {
  const Index every = run.parts.validation ? run.parts.validation->every_epochs : 0;
  return every > 0 && std::ssize(run.history.epochs) % every == 0;
}

/// Whether ending the call here would add a validation that a longer run does not have.
inline bool needs_closing_validation(const RunState& run) {
  const History& history = run.history;
  if (!run.parts.validation || history.steps == 0 || history.interrupted) return false;
  if (!history.validations.empty() && history.validations.back().step == history.steps) return false;
  return run.closing || !(run.in_epoch && epoch_is_complete(run) && validates_after_this_epoch(run));
}

}  // namespace millrace::detail
