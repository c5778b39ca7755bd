#pragma once

#include <millrace/train/run.hpp>

namespace millrace::detail {

/// Runs the epochs and steps of `run.parts.stepper`, with the callbacks and the progress lines, and gives the history.
History run_loop(RunState& run);

/// Throws a `DivergenceError` if the last update has overflowed. The next step would notice that, so only what keeps
/// the weights before another step needs this check.
void check_weights(const RunState& run);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/train/loop.ipp>
#endif
