#pragma once

#include <cstdint>
#include <memory>
#include <millrace/parallel/shares.hpp>
#include <millrace/parallel/team.hpp>
#include <optional>
#include <string>
#include <utility>

namespace millrace::detail {

/// Rank 0's stepper, which takes the other ranks along.
class Leader final : public Stepper {
 public:
  /// Brings the team together. It is called before the first step, when a checkpoint has had its say on the shares.
  using Convene = FunctionRef<std::unique_ptr<Teammate>(const Roster&)>;

  Leader(Member& member, Roster roster, Convene convene)
      : member_(member), own_(member.stepper()), roster_(std::move(roster)), convene_(convene) {}

  std::optional<Index> steps_per_epoch() const override { return own_.steps_per_epoch(); }
  std::optional<LossTotal> collect(bool wait) override { return own_.collect(wait); }
  std::optional<DeviceUsage> usage() const override { return own_.usage(); }
  double seconds_waited() const override { return own_.seconds_waited(); }
  LoadingTimes loading_times() const override { return own_.loading_times(); }
  std::string blame(Index epoch, Index step, bool is_latest) const override {
    return own_.blame(epoch, step, is_latest);
  }

  [[gnu::cold]] void describe(Resources& resources) const override {
    own_.describe(resources);
    resources.replicas = roster_.report();
  }

  void start_epoch(Index epoch, Index first_step) override {
    bring_up_to_date();
    has_begun_ = first_step > 0;
    order({Order::Kind::start_epoch, epoch, first_step}, [&] { own_.start_epoch(epoch, first_step); });
  }

  Index next() override {
    Index samples = 0;
    order({Order::Kind::next}, [&] { samples = team_->next(); });
    if (samples == 0 && !has_begun_)
      fail<DataError>("the stream's partitions gave no batch in this epoch; `open` must start them afresh each time");
    has_begun_ = true;
    return samples;
  }

  double submit(double rate_factor) override {
    bring_up_to_date();
    double rate = 0;
    order({.kind = Order::Kind::step, .rate_factor = rate_factor}, [&] { rate = team_->step(rate_factor); });
    return rate;
  }

  Tally share_out(FunctionRef<Tally(const Shard&)> own) override {
    bring_up_to_date();
    Tally total;
    order({Order::Kind::validate}, [&] { total = team_->add_up(own(team_->shard())); });
    if (total.samples == 0)
      fail<DataError>("the validation stream's partitions gave no samples; `open` must start them afresh each time");
    return total;
  }

  [[gnu::cold]] void exchange(Archive& archive, RunState& run) override {
    if (!roster_.exchange(archive)) return;
    run.history.resources.replicas = roster_.report();
    run.say("the replicas keep the shares that the checkpoint has, so that the run stays exact");
  }

  /// Runs `lead`, and sees to it that the other ranks end with it, however it ends.
  [[gnu::cold]] History with_team(FunctionRef<History()> lead) {
    try {
      History history = lead();
      order({Order::Kind::finish}, [&] { team_->finish(history); });
      return history;
    } catch (...) {
      std::string cause = cause_at_hand();
      if (in_order_) team_->group().abort(cause);
      if (!in_order_ && team_) order({Order::Kind::fail}, [&] { team_->group().share_list(cause); });
      throw;
    }
  }

  void convene() {
    if (!team_) team_ = convene_(roster_);
  }

 private:
  [[gnu::noinline]] void order(Order what, FunctionRef<void()> own_part) {
    convene();
    in_order_ = true;
    team_->group().share(what);
    own_part();
    in_order_ = false;
  }

  /// At the start, and after a callback has written to the parameters.
  void bring_up_to_date() {
    if (!member_.has_its_settings())
      fail("a model's scaling and layer rates cannot change while replicas train it; call train again for that");
    if (shared_at_ == member_.writes()) return;
    order({Order::Kind::share_state}, [&] { team_->share_state(); });
    shared_at_ = member_.writes();
  }

  Member& member_;
  Stepper& own_;
  Roster roster_;
  Convene convene_;
  std::unique_ptr<Teammate> team_;
  bool has_begun_ = false;  // the epoch has had a batch
  bool in_order_ = false;   // the others are not listening for the next one
  std::optional<std::uint64_t> shared_at_;
};

}  // namespace millrace::detail
