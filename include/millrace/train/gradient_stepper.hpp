#pragma once

#include <algorithm>
#include <cmath>
#include <exception>
#include <functional>
#include <memory>
#include <millrace/evaluation/diagnosis.hpp>
#include <millrace/train/checkpoint/archive.hpp>
#include <millrace/train/loading.hpp>
#include <millrace/train/setup_checks.hpp>
#include <millrace/train/trainer_core.hpp>
#include <millrace/train/windows.hpp>
#include <optional>
#include <string>
#include <utility>

namespace millrace::detail {

/// What gradient descent on a datastore needs. The datastore and the options must outlive the stepper.
template <class T, Backend B>
struct GradientTask {
  TrainerParts<T, B> trainer;
  InputScalers<T, B> scalers;
  std::string optimiser;  // its description
  const AnyDatastore& data;
  const TrainOptions& options;
  std::unique_ptr<DeviceFeed<T, B>> feed{};                 // null if the loader delivers whole batches
  std::function<LoadingTimes::DeviceRoom()> device_room{};  // set on a GPU
  bool repeats_samples = false;                             // Each epoch seems to have the same samples.
};

/// Gradient descent on the batches of a loader.
template <class T, Backend B>
class GradientStepper : public Stepper {
 public:
  [[gnu::cold]] GradientStepper(GradientTask<T, B> task, const LoaderOptions& loading)
      : data(task.data),
        options(task.options),
        scalers(task.scalers),
        feed(std::move(task.feed)),
        trainer(std::move(task.trainer), task.options.accumulation),
        loader(feed ? feed->loaded() : data, options_of_loader(loading)),
        optimiser_(std::move(task.optimiser)),
        find_device_room_(std::move(task.device_room)) {
    if constexpr (!B::shares_host_memory) {
      if (feed) start_feed(loading);
    }
    if (options.window) windows_ = std::make_unique<BatchWindows>(data, *options.window);
    if (task.repeats_samples && !feed && !windows_ && !loader.groups_lengths()) {
      const Index chunk = std::min<Index>(samples_per_pass({}), B::shares_host_memory ? 8 : 32);
      trainer.model().feature_cache() = std::make_unique<FeatureCache>(*data.size(), chunk, element_info<T>);
    }
  }

  ~GradientStepper() override { trainer.model().feature_cache().reset(); }

  std::optional<Index> steps_per_epoch() const override { return loader.batches_per_epoch(); }

  [[gnu::cold]] void describe(Resources& resources) const override {
    resources.loader_threads = loader.threads();
    if (!trainer.model().is_built()) return;
    resources.caches_features = trainer.model().caches_features();
    resources.memory_planned = trainer.model().training_bytes(
        samples_per_pass(loader.options().shard), trainer.optimizer().settings().moments, resources.caches_features);
  }

  void start_epoch(Index epoch, Index first_step) override { loader.start_epoch(epoch_ = epoch, first_step); }

  Index next() override {
    batch = loader.next();
    return batch != nullptr ? std::ssize(batch->indices()) : 0;
  }

  double submit(double rate_factor) override {
    windows_ ? submit_windows(rate_factor) : submit_batch(rate_factor);
    if (!std::exchange(has_begun_, true)) check_setup();
    return trainer.optimizer().settings().learning_rate * rate_factor;
  }

  std::optional<LossTotal> collect(bool wait) override {
    if (divergence_) std::rethrow_exception(std::exchange(divergence_, nullptr));
    return windows_ ? std::exchange(loss_of_windows_, std::nullopt) : trainer.collect(wait);
  }
  std::optional<DeviceUsage> usage() const override { return trainer.usage(); }
  double seconds_waited() const override { return loader.seconds_waited(); }

  [[gnu::cold]] LoadingTimes loading_times() const override {
    LoadingTimes times = loader.times();
    if constexpr (!B::shares_host_memory) {
      if (feed && feed->holds_samples()) return {};  // Dealing out indices is no loading to report.
      if (!device_room_) device_room_ = find_device_room_();
      times.device = device_room_;
      times.device->memory_free = trainer.model().device_info().memory_free;
      times.device->can_augment = device_room_->can_augment && !feed;
    }
    return times;
  }

  [[gnu::cold]] std::string blame(Index epoch, Index step, bool is_latest) const override {
    const bool is_at_hand = is_latest && !feed && loader.options().shard.count == 1;
    return is_at_hand ? blame_for_divergence(data, *batch) : blame_by_reading(data, loader.options(), epoch, step);
  }

  std::string optimiser() const override { return optimiser_; }

  [[gnu::cold]] void serialize(Archive& archive, RunState& /*run*/) override {
    if (archive.saving() || archive.restoring()) serialize_optimizer(archive);
    Seed seed = loader.options().seed;
    archive("loader's seed", seed.value);
    if (archive.restoring()) loader.set_seed(seed);
  }

 protected:
  /// Call this once for each batch, outside the step.
  StepBatch<T, B> prepare_batch() {
    if (feed) return feed->prepare(*batch, {loader.options().seed.value, epoch_});
    StepBatch<T, B> prepared{{batch->inputs(), scalers}, batch->targets()};
    if (windows_) prepared.inputs.carry = windows_->is_first() ? Carry::first_window : Carry::later_window;
    naming_samples(data, *batch,
                   [&] { prepared.inputs = trainer.model().skip_backbone(prepared.inputs, Mode::training); });
    return prepared;
  }

  const AnyDatastore& data;
  const TrainOptions& options;
  InputScalers<T, B> scalers;
  std::unique_ptr<DeviceFeed<T, B>> feed;
  TrainerCore<T, B> trainer;
  BatchSource loader;
  const AnyBatch* batch = nullptr;

 private:
  LoaderOptions options_of_loader(LoaderOptions loading) const {
    if (feed && feed->holds_samples()) loading.threads = 0;
    if (feed) loading.group_by_length = false;
    return loading;
  }

  /// The checks of the inputs' values need a batch on the host, so the first one is also made there.
  [[gnu::cold]] void start_feed(const LoaderOptions& loading) {
    BatchSource reader(data, {.batch_size = loading.batch_size,
                              .shuffle = Shuffle::never,
                              .threads = 0,
                              .class_names = loading.class_names});
    reader.start_epoch(0);
    const AnyBatch& first = *reader.next();
    ModelCore<T, B>& model = trainer.model();
    naming_samples(data, first, [&] { model.accept(first.inputs(), Mode::training); });
    check_target_scales(first);
    feed->start(model, trainer.criterion(), loading);
  }

  /// The samples over which a batch norm takes its statistics are those of this shard.
  virtual Shard shard_of_norms() const { return loader.options().shard; }

  Index samples_per_pass(const Shard& shard) const {
    Index batch_size = options.batch_size;
    if (const std::optional<std::size_t> size = data.size()) batch_size = std::min(batch_size, to_index(*size));
    return std::max<Index>(divide_up(shard.of(batch_size).size(), options.accumulation), 1);
  }

  [[gnu::cold]] void check_setup() const {
    check_batch_norms(trainer.model(), samples_per_pass(shard_of_norms()));
    if (!feed && batch != nullptr && !batch->indices().empty()) check_target_scales(*batch);
  }

  void check_target_scales(const AnyBatch& first) const {
    AnyCriterion<T, B>& criterion = trainer.criterion();
    for (std::size_t k = 0; k < criterion.size(); ++k)
      check_target_scale(trainer.model(), criterion.first_output_of(k), first.inputs()[0], first.targets()[k],
                         criterion.part(k).rules());
  }

  virtual void submit_batch(double rate_factor) {
    const StepBatch<T, B> prepared = prepare_batch();
    naming_samples(data, *batch, [&] { trainer.submit_batch(prepared, rate_factor); });
  }

  /// Whether the next window has samples, in this replica or in another.
  virtual bool begin_window(Index own_samples) { return own_samples > 0; }

  /// Takes a step for each window of the batch. `collect` then gives their loss, or reports a divergence.
  void submit_windows(double rate_factor) {
    const AnyBatch* const whole = batch;
    windows_->start(*whole);
    loss_of_windows_.emplace();
    try {
      for (batch = &windows_->next(); begin_window(std::ssize(batch->indices())); batch = &windows_->next()) {
        if (!has_begun_ && windows_->is_first()) check_windows();
        submit_batch(rate_factor);
        *loss_of_windows_ += trainer.collect(true).value_or(LossTotal{});
      }
    } catch (const DivergenceError&) {
      divergence_ = std::current_exception();
    }
    batch = whole;
  }

  [[gnu::cold]] void check_windows() {
    if (batch->indices().empty()) return;
    naming_samples(data, *batch, [&] { trainer.model().accept(batch->inputs(), Mode::training); });
    require_trainable_in_windows(trainer.model());
  }

  [[gnu::cold]] void serialize_optimizer(Archive& archive) {
    OptimizerCore<T, B>& optimizer = trainer.optimizer();
    for (int moment = 0; moment < optimizer.settings().moments; ++moment) {
      for (const ParameterInfo& info : trainer.model().parameter_table()) {
        if (!info.trained()) continue;
        Tensor<T> values = optimizer.read_moment(moment, info.name);
        archive(text("moment ", moment + 1, '/', info.name), values);
        if (archive.restoring()) optimizer.write_moment(moment, info.name, values);
      }
    }
    std::vector<double> missed = optimizer.missed_steps();
    archive("missed updates", missed);
    const auto is_damaged = [](double count) { return std::isnan(count) || count < 0 || count > 0x1p53; };
    if (archive.restoring() && std::any_of(missed.begin(), missed.end(), is_damaged))
      archive.refuse("its missed updates are damaged");
    if (archive.restoring()) optimizer.set_missed_steps(std::move(missed));
    archive("updates", optimizer.steps());
  }

  std::string optimiser_;
  std::function<LoadingTimes::DeviceRoom()> find_device_room_;
  mutable std::optional<LoadingTimes::DeviceRoom> device_room_;
  std::unique_ptr<BatchWindows> windows_;  // null unless the run has a window
  std::optional<LossTotal> loss_of_windows_;
  std::exception_ptr divergence_;
  Index epoch_ = 0;
  bool has_begun_ = false;
};

template <class T, Backend B>
std::unique_ptr<Stepper> make_gradient_stepper(GradientTask<T, B> task, const LoaderOptions& loading) {
  return std::unique_ptr<Stepper>(new GradientStepper<T, B>(std::move(task), loading));
}

}  // namespace millrace::detail
