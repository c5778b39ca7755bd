#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <millrace/parallel/gradient_buckets.hpp>
#include <millrace/parallel/host_all_reduce.hpp>
#include <millrace/parallel/replica.hpp>
#include <millrace/train/gradient_stepper.hpp>
#include <optional>
#include <span>
#include <utility>

namespace millrace::detail {

template <Backend B>
struct ReplicaSetup {
  std::unique_ptr<AnyModel> owned;  // as in `Replica`
  Connect<B> connect;
  bool synchronize_norms;
  std::function<EvaluationSums(const Shard&)> evaluate_shard;
};

/// Gradient descent on one shard of each batch, with the gradients of all the shards. The model must be built.
template <class T, Backend B>
class DeviceReplica final : public Replica, GradientStepper<T, B> {
 public:
  DeviceReplica(GradientTask<T, B> task, const LoaderOptions& loading, ReplicaSetup<B> setup)
      : Replica(std::move(setup.owned)),
        GradientStepper<T, B>(std::move(task), loading),
        model_(this->trainer.model()),
        setup_(std::move(setup)) {
    this->trainer.criterion().use_sum();
    if constexpr (PicksEngines<B>) model_.backend().stop_timing_engines();
  }

  Stepper& stepper() override { return *this; }
  const AnyModel& model() const override { return model_; }
  std::uint64_t version() const override { return model_.parameters().version(); }

  void join(AnyCommunicator& ranks, const Shard& shard) override {
    ranks_ = &ranks;
    this->loader.set_shard(shard);
    counts_.resize(to_size(ranks.size()));
    buckets_.emplace(model_.parameters(), setup_.connect(model_.backend(), ranks), setup_.synchronize_norms);
  }

  void broadcast_parameters() override {
    const Parameters<T, B>& parameters = model_.parameters();
    broadcast(parameters.values_to_write(), parameters.table().values_size());
    broadcast(parameters.master_statistics(), 2 * parameters.table().statistics_size());
    if (model_.feature_cache()) model_.feature_cache()->clear();
  }

  void broadcast_progress() override {
    const std::span<T> moments = this->trainer.optimizer().moments();
    broadcast(moments.data(), std::ssize(moments));
    ranks_->broadcast_value(this->trainer.optimizer().steps());
    std::vector<double> missed = this->trainer.optimizer().missed_steps();
    ranks_->broadcast_list(missed);
    if (missed != this->trainer.optimizer().missed_steps())
      this->trainer.optimizer().set_missed_steps(std::move(missed));
    ranks_->broadcast_value(model_.draw_position().step);
    Seed seed = this->loader.options().seed;
    ranks_->broadcast_value(seed);
    if (seed.value != this->loader.options().seed.value) this->loader.set_seed(seed);
  }

  void place_batch(Interval own, Index whole) override {
    own_ = own;
    whole_ = whole;
  }

  EvaluationSums evaluate_shard(const Shard& shard) override { return setup_.evaluate_shard(shard); }

 private:
  /// While it lives, the model knows its place in the whole batch and its peers.
  struct ScopedPosition {
    ScopedPosition(DrawPosition& at, Index first_sample, Peers* peers) : position(at) {
      position = {at.step, first_sample, peers};
    }
    ScopedPosition(const ScopedPosition&) = delete;
    ScopedPosition& operator=(const ScopedPosition&) = delete;
    ~ScopedPosition() { position = {position.step}; }

    DrawPosition& position;
  };

  void broadcast(T* values, Index count) { broadcast_array(model_.backend(), *ranks_, values, count, host_memory_); }

  Shard shard_of_norms() const override { return setup_.synchronize_norms ? Shard{} : this->loader.options().shard; }

  bool begin_window(Index own_samples) override {
    std::tie(own_, whole_) = place_among_ranks(*ranks_, own_samples, counts_);
    return whole_ > 0;
  }

  void submit_batch(double rate_factor) override {
    GradientAccumulator<T, B>& accumulator = this->trainer.accumulator();
    const StepBatch<T, B> own = own_.size() > 0 ? this->prepare_batch() : blank_sample();
    const auto gradients = [&]() -> const LossTotal* {
      const ScopedPosition position(model_.draw_position(), own_.begin, &*buckets_);
      const Index passes = std::clamp<Index>(own_.size(), 1, accumulator.parts());
      buckets_->start_step(static_cast<double>(own_.size()) / static_cast<double>(whole_), passes);
      own_.size() > 0 ? run_own_samples(own) : run_without_samples(own);

      buckets_->finish_step(accumulator.total());
      accumulator.divide(model_.parameters());
      return accumulator.total();
    };
    auto key = static_cast<std::uint64_t>(whole_);
    if (own_.size() > 0) key = step_key(key, own);
    buckets_->around_step([&] { this->trainer.submit_work(gradients, key, rate_factor); });
  }

  void run_own_samples(const StepBatch<T, B>& own) {
    naming_samples(this->data, *this->batch,
                   [&] { this->trainer.accumulator().accumulate(model_, this->trainer.criterion(), own); });
  }

  /// Synchronised norms all-reduce inside the passes, so a replica without samples then runs them on a blank sample. It
  /// must run the same segment as the other replicas.
  StepBatch<T, B> blank_sample() {
    if (!setup_.synchronize_norms) return {};
    blank_ = Tensor<T>({total_elements(model_.input_shapes())});
    InputBatch<T, B> blank;
    for (const Shape& shape : model_.input_shapes()) {
      blank.values.push_back({blank_.data(), shape.stacked(1), &element_info<T>});
      blank.scalers.push_back(&scale_input<T, T, B>);
    }
    return {model_.skip_backbone(blank, Mode::training), {}};
  }

  void run_without_samples(const StepBatch<T, B>& blank) {
    this->trainer.criterion().preview({}, {}, &*buckets_);
    if (setup_.synchronize_norms) {
      model_.run_backward(blank.forward(model_));
    } else {
      ++model_.draw_position().step;
      if (model_.parameters().gradients() == nullptr) model_.parameters().clear_gradients();
    }
  }

  ModelCore<T, B>& model_;
  ReplicaSetup<B> setup_;
  AnyCommunicator* ranks_ = nullptr;
  std::optional<GradientBuckets<T, B>> buckets_;
  HostMemory host_memory_;
  Tensor<T> blank_;
  std::vector<double> counts_;
  Interval own_;
  Index whole_ = 0;
};

template <class T, Backend B>
std::unique_ptr<Replica> make_replica(GradientTask<T, B> task, const LoaderOptions& loading, ReplicaSetup<B> setup) {
  return std::unique_ptr<Replica>(new DeviceReplica<T, B>(std::move(task), loading, std::move(setup)));
}

}  // namespace millrace::detail
