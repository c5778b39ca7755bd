#pragma once

#include <millrace/parallel/broadcast_history.hpp>
#include <millrace/train/checkpoint/serialize_history.hpp>
#include <utility>

namespace millrace::detail {

MILLRACE_API void broadcast_history(AnyCommunicator& ranks, History& history) {
  NumberTape tape;
  if (ranks.rank() == 0) serialize_history(tape, history);
  ranks.broadcast_list(tape.numbers());
  NumberTape received(std::move(tape.numbers()));
  if (ranks.rank() != 0) serialize_history(received, history);
  ranks.broadcast_list(history.stop_reason);
  ranks.broadcast_value(history.interrupted);
}

}  // namespace millrace::detail
