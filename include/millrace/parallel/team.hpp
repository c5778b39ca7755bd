#pragma once

#include <algorithm>
#include <cstdint>
#include <millrace/core/stopwatch.hpp>
#include <millrace/parallel/communicator.hpp>
#include <millrace/train/checkpoint/history_state.hpp>
#include <millrace/train/stepper.hpp>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

// Rank 0 runs the loop and the callbacks, and gives orders. Every rank, 0 included, carries each order out in the same
// way. So ranks cannot come to differ on when to validate, save or stop.
namespace millrace::detail {

/// One replica, whatever its model and backend.
class Member {
 public:
  Member() = default;
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;
  virtual ~Member() = default;

  virtual Stepper& stepper() = 0;

  /// Takes up its place. All ranks call this and the next two together.
  virtual void join(Group& group, const Shard& shard) = 0;

  /// Takes the first rank's parameters and statistics.
  virtual void share_parameters() = 0;

  /// Takes the rest of its state: the optimiser's, and the random numbers'.
  virtual void share_progress() = 0;

  /// Where the batch at hand lies in the whole one.
  virtual void place_batch(Interval own, Index whole) = 0;

  /// Its part of a validation.
  virtual Tally tally(const Shard& shard) = 0;

  /// Changes when something other than the optimiser changes the parameters.
  virtual std::uint64_t writes() const = 0;

  /// Whether its model still has the settings that the others copied.
  virtual bool has_its_settings() const = 0;
};

struct Order {
  enum class Kind : std::uint8_t { share_state, start_epoch, next, step, validate, finish, fail };

  Kind kind{};
  Index epoch = 0;
  Index first_step = 0;
  double rate_factor = 0;
};

/// Gives every rank the first one's.
[[gnu::cold]] inline void share_history(Group& group, History& history) {
  NumberTape tape;
  if (group.rank() == 0) exchange_history(tape, history);
  group.share_list(tape.numbers());
  NumberTape received(std::move(tape.numbers()));
  if (group.rank() != 0) exchange_history(received, history);
  group.share_list(history.stop_reason);
  group.share(history.interrupted);
}

/// A member's side of the orders.
class Teammate {
 public:
  /// `device` names all that decides how this replica rounds an update.
  [[gnu::cold]] Teammate(Member& member, Group& group, std::vector<double> shares, const std::string& device)
      : member_(member), group_(group), counts_(to_size(group.size())) {
    group.share_list(shares);
    shard_ = {group.rank(), group.size(), std::move(shares)};
    for (const std::string& other : group.gather(device)) all_alike_ = all_alike_ && other == device;
    member.join(group, shard_);
  }

  Group& group() const { return group_; }
  const Shard& shard() const { return shard_; }

  void share_state() {
    member_.share_parameters();
    member_.share_progress();
  }

  /// The size of the whole batch. The epoch goes on while any rank has samples.
  Index next() {
    std::fill(counts_.begin(), counts_.end(), 0);
    const Index own = member_.stepper().next();
    counts_[to_size(group_.rank())] = static_cast<double>(own);
    group_.sum({counts_.data(), std::ssize(counts_)});
    const auto before = [&](int rank) {
      return static_cast<Index>(std::accumulate(counts_.begin(), counts_.begin() + rank, 0.0));
    };
    member_.place_batch({before(group_.rank()), before(group_.rank()) + own}, before(group_.size()));
    return before(group_.size());
  }

  /// Unlike devices would drift apart by rounding, so they take the first one's result.
  double step(double rate_factor) {
    const double rate = member_.stepper().submit(rate_factor);
    if (!all_alike_) member_.share_parameters();
    return rate;
  }

  [[gnu::cold]] Tally add_up(Tally own) {
    NumberTape written;
    exchange_tally(written, own);
    Tally total;
    for (std::vector<double>& numbers : group_.gather(written.numbers())) {
      NumberTape tape(std::move(numbers));
      Tally part;
      exchange_tally(tape, part);
      total.add(part);
    }
    return total;
  }

  /// Every rank ends with the first one's model and history.
  [[gnu::cold]] void finish(History& history) {
    member_.share_parameters();
    share_history(group_, history);
  }

  /// What every rank but the first does.
  [[gnu::cold]] History follow() {
    History history;
    std::string failure;
    try {
      Order order;
      do {
        group_.share(order);
        obey(order);
      } while (order.kind != Order::Kind::finish && order.kind != Order::Kind::fail);
      if (order.kind == Order::Kind::finish) {
        finish(history);
        return history;
      }
      group_.share_list(failure);
    } catch (...) {
      group_.abort(cause_at_hand());
      throw;
    }
    fail("rank 0 failed: ", failure);
  }

 private:
  static void exchange_tally(NumberTape& tape, Tally& tally) {
    tape(tally.samples, tally.loss.sum, tally.loss.weight);
    for (LossTotal& metric : tape.sized(tally.metrics)) tape(metric.sum, metric.weight);
    exchange_confusion(tape, tally.confusion);
  }

  void obey(const Order& order) {
    using enum Order::Kind;
    if (order.kind == share_state) this->share_state();
    if (order.kind == start_epoch) member_.stepper().start_epoch(order.epoch, order.first_step);
    if (order.kind == next) this->next();
    if (order.kind == step) this->step(order.rate_factor);
    if (order.kind == validate) add_up(member_.tally(shard_));
    try {
      while (member_.stepper().collect(false)) {
      }
    } catch (const DivergenceError&) {  // NOLINT(bugprone-empty-catch): the first rank meets it too, and ends the run
    }
  }

  Member& member_;
  Group& group_;
  Shard shard_;
  bool all_alike_ = true;
  std::vector<double> counts_;
};

}  // namespace millrace::detail
