#pragma once

#include <cstdint>
#include <memory>
#include <millrace/parallel/rank_worker.hpp>
#include <millrace/parallel/shares.hpp>
#include <millrace/train/run.hpp>
#include <optional>
#include <string>
#include <utility>

namespace millrace::detail {

/// Rank 0's stepper. It broadcasts a command for each call, and has its own worker carry the command out too.
class RootStepper final : public Stepper {
 public:
  /// Makes rank 0's worker. It is called only before the first step, because a checkpoint may change the shares.
  using StartWorkers = FunctionRef<std::unique_ptr<RankWorker>(const BatchShares&)>;

  RootStepper(Replica& replica, BatchShares shares, StartWorkers start)
      : replica_(replica),
        own_(replica.stepper()),
        settings_(replica.model().options()),
        shares_(std::move(shares)),
        start_(start) {}

  std::optional<Index> steps_per_epoch() const override { return own_.steps_per_epoch(); }
  std::optional<LossTotal> collect(bool wait) override { return own_.collect(wait); }
  std::optional<DeviceUsage> usage() const override { return own_.usage(); }
  double seconds_waited() const override { return own_.seconds_waited(); }
  LoadingTimes loading_times() const override { return own_.loading_times(); }
  std::string optimiser() const override { return own_.optimiser(); }
  std::string blame(Index epoch, Index step, bool is_latest) const override {
    return own_.blame(epoch, step, is_latest);
  }

  void describe(Resources& resources) const override {
    own_.describe(resources);
    resources.replicas = shares_.report();
  }

  void start_epoch(Index epoch, Index first_step) override {
    synchronize();
    has_begun_ = first_step > 0;
    send({Command::Kind::start_epoch, epoch, first_step}, [&] { own_.start_epoch(epoch, first_step); });
  }

  Index next() override {
    Index samples = 0;
    send({Command::Kind::next}, [&] { samples = worker_->next(); });
    if (samples == 0 && !has_begun_)
      fail<DataError>("the stream's partitions gave no batch in this epoch; `open` must start them afresh each time");
    has_begun_ = true;
    return samples;
  }

  double submit(double rate_factor) override {
    synchronize();
    double rate = 0;
    send({.kind = Command::Kind::step, .rate_factor = rate_factor}, [&] { rate = worker_->step(rate_factor); });
    return rate;
  }

  EvaluationSums all_reduce_validation(FunctionRef<EvaluationSums(const Shard&)> own) override {
    synchronize();
    EvaluationSums total;
    send({Command::Kind::validate}, [&] { total = worker_->all_reduce(own(worker_->shard())); });
    if (total.samples == 0)
      fail<DataError>("the validation stream's partitions gave no samples; `open` must start them afresh each time");
    return total;
  }

  void serialize(Archive& archive, RunState& run) override {
    own_.serialize(archive, run);
    if (!shares_.serialize(archive)) return;
    run.history.resources.replicas = shares_.report();
    run.say("the replicas keep the shares that the checkpoint has, so that the run stays exact");
  }

  /// Calls `run_loop`, and makes sure that the other ranks end when it does, however it ends.
  History with_workers(FunctionRef<History()> run_loop) {
    try {
      History history = run_loop();
      send({Command::Kind::finish}, [&] { worker_->finish(history); });
      return history;
    } catch (...) {
      std::string cause = current_exception_text();
      if (in_command_) worker_->ranks().abort(cause);
      if (!in_command_ && worker_) send({Command::Kind::fail}, [&] { worker_->ranks().broadcast_list(cause); });
      throw;
    }
  }

  void start_workers() {
    if (!worker_) worker_ = start_(shares_);
  }

 private:
  void send(Command command, FunctionRef<void()> own_part) {
    start_workers();
    in_command_ = true;
    worker_->ranks().broadcast_value(command);
    own_part();
    in_command_ = false;
  }

  /// Broadcasts rank 0's state at the start, and again after a callback has written to the parameters.
  void synchronize() {
    const ModelOptions& now = replica_.model().options();
    if (now.scaling != settings_.scaling || now.other_inputs != settings_.other_inputs ||
        now.layer_rates != settings_.layer_rates)
      fail("a model's scaling and layer rates cannot change while replicas train it; call train again for that");
    if (broadcast_at_ == replica_.version()) return;
    send({Command::Kind::broadcast_state}, [&] { worker_->broadcast_state(); });
    broadcast_at_ = replica_.version();
  }

  Replica& replica_;
  Stepper& own_;
  ModelOptions settings_;  // as the other replicas copied them
  BatchShares shares_;
  StartWorkers start_;
  std::unique_ptr<RankWorker> worker_;
  bool has_begun_ = false;   // The epoch has had a batch.
  bool in_command_ = false;  // The other ranks are not listening for the next command.
  std::optional<std::uint64_t> broadcast_at_;
};

}  // namespace millrace::detail
