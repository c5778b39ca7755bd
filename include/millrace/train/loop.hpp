#pragma once

#include <millrace/train/run.hpp>

namespace millrace::detail {

/// Runs the epochs and steps of `run.parts.stepper`, with the callbacks and the progress lines, and gives the history.
History run_loop(RunState& run);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/train/loop.ipp>
#endif
