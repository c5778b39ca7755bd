#pragma once

#include <millrace/parallel/broadcast_history.hpp>
#include <millrace/train/checkpoint/serialize_history.hpp>
#include <utility>

namespace millrace::detail {

MILLRACE_API void broadcast_history(AnyCommunicator& ranks, History& history) {
  NumberTape tape;
  const auto serialize = [&](NumberTape& to_or_from) {
    serialize_history(to_or_from, history);
    serialize_warnings(to_or_from, history.warnings);
    serialize_last_labels(to_or_from, history);
  };
  if (ranks.rank() == 0) serialize(tape);
  ranks.broadcast_list(tape.numbers());
  NumberTape received(std::move(tape.numbers()));
  if (ranks.rank() != 0) serialize(received);
  ranks.broadcast_list(history.stop_reason);
  ranks.broadcast_value(history.interrupted);
}

}  // namespace millrace::detail
