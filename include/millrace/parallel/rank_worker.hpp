#pragma once

#include <algorithm>
#include <cstdint>
#include <millrace/parallel/broadcast_history.hpp>
#include <millrace/parallel/replica.hpp>
#include <millrace/train/checkpoint/serialize_history.hpp>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

// Rank 0 runs the loop and the callbacks, and broadcasts commands. Every rank, 0 included, carries out each command in
// the same way. So the ranks cannot disagree on when to validate, save or stop.
namespace millrace::detail {

struct Command {
  enum class Kind : std::uint8_t { broadcast_state, start_epoch, next, step, validate, finish, fail };

  Kind kind{};
  Index epoch = 0;
  Index first_step = 0;
  double rate_factor = 0;
};

/// Carries out rank 0's commands on one replica.
class RankWorker {
 public:
  /// All ranks make their workers together. Rank 0's `shares` are the ones that count.
  RankWorker(Replica& replica, AnyCommunicator& ranks, std::vector<double> shares)
      : replica_(replica), ranks_(ranks), counts_(to_size(ranks.size())) {
    ranks.broadcast_list(shares);
    shard_ = {ranks.rank(), ranks.size(), std::move(shares)};
    const DeviceInfo info = replica.model().device_info();
    const std::string device = info.name + info.instruction_set;  // These decide how an update is rounded.
    for (const std::string& other : ranks.all_gather(device)) all_alike_ = all_alike_ && other == device;
    replica.join(ranks, shard_);
  }

  AnyCommunicator& ranks() const { return ranks_; }
  const Shard& shard() const { return shard_; }

  void broadcast_state() {
    replica_.broadcast_parameters();
    replica_.broadcast_progress();
  }

  /// Moves on to the next batch, and gives its size over all the ranks. The epoch goes on while any rank has samples.
  Index next() {
    const auto [own, whole] = place_among_ranks(ranks_, replica_.stepper().next(), counts_);
    replica_.place_batch(own, whole);
    return whole;
  }

  /// Devices of different kinds would drift apart by rounding, so they take rank 0's parameters after each step.
  double step(double rate_factor) {
    const double rate = replica_.stepper().submit(rate_factor);
    if (!all_alike_) replica_.broadcast_parameters();
    return rate;
  }

  EvaluationSums all_reduce(EvaluationSums own) {
    NumberTape written;
    serialize(written, own);
    EvaluationSums total;
    for (std::vector<double>& numbers : ranks_.all_gather(written.numbers())) {
      NumberTape tape(std::move(numbers));
      EvaluationSums part;
      serialize(tape, part);
      total.add(part);
    }
    return total;
  }

  /// Broadcasts rank 0's parameters and history.
  void finish(History& history) {
    replica_.broadcast_parameters();
    broadcast_history(ranks_, history);
  }

  /// Carries out commands until the run ends. Every rank but 0 calls this.
  History serve() {
    History history;
    std::string failure;
    try {
      Command command;
      do {
        ranks_.broadcast_value(command);
        carry_out(command);
      } while (command.kind != Command::Kind::finish && command.kind != Command::Kind::fail);
      if (command.kind == Command::Kind::finish) {
        finish(history);
        return history;
      }
      ranks_.broadcast_list(failure);
    } catch (...) {
      ranks_.abort(current_exception_text());
      throw;
    }
    fail("rank 0 failed: ", failure);
  }

 private:
  static void serialize(NumberTape& tape, EvaluationSums& sums) {
    tape(sums.samples);
    for (LossTotal& metric : tape.sized(sums.metrics)) tape(metric.sum, metric.weight);
    for (OutputSums& part : tape.sized(sums.parts)) {
      tape(part.loss.sum, part.loss.weight, part.width);
      serialize_confusion(tape, part.confusion);
      serialize_labels(tape, part.labels);
      for (double& output : tape.sized(part.outputs)) tape(output);
      for (double& target : tape.sized(part.targets)) tape(target);
    }
  }

  void carry_out(const Command& command) {
    using Kind = Command::Kind;
    if (command.kind == Kind::broadcast_state) broadcast_state();
    if (command.kind == Kind::start_epoch) replica_.stepper().start_epoch(command.epoch, command.first_step);
    if (command.kind == Kind::next) next();
    if (command.kind == Kind::step) step(command.rate_factor);
    if (command.kind == Kind::validate) all_reduce(replica_.evaluate_shard(shard_));
    try {
      while (replica_.stepper().collect(false)) {
      }
    } catch (const DivergenceError&) {  // NOLINT(bugprone-empty-catch): rank 0 gets the same error, and ends the run
    }
  }

  Replica& replica_;
  AnyCommunicator& ranks_;
  Shard shard_;
  bool all_alike_ = true;
  std::vector<double> counts_;
};

}  // namespace millrace::detail
