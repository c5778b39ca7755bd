#pragma once

#include <millrace/parallel/communicator.hpp>
#include <millrace/train/history.hpp>

namespace millrace::detail {

/// Broadcasts rank 0's history.
void broadcast_history(AnyCommunicator& ranks, History& history);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/parallel/broadcast_history.ipp>
#endif
