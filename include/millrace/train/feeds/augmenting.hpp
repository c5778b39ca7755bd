#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <memory>
#include <millrace/backend/optional_operations.hpp>
#include <millrace/data/on_device/device_chain.hpp>
#include <millrace/train/feeds/augment_functors.hpp>
#include <millrace/train/feeds/device_feed.hpp>
#include <millrace/train/feeds/stored_samples.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace millrace::detail {

/// Carries out a chain's random steps on the device. `In` and `Stored` are the element types of the stored inputs and
/// targets, and `Target` is the loss's.
template <class T, Backend B, class In, class Stored, class Target>
class AugmentingFeed final : public DeviceFeed<T, B> {
 public:
  /// `data` is the whole chain.
  AugmentingFeed(const B& backend, const AnyIndexed& data, std::shared_ptr<const DeviceChain> chain,
                 std::unique_ptr<StoredSamples> samples)
      : backend_(backend),
        data_(data),
        chain_(std::move(chain)),
        samples_(std::move(samples)),
        plans_(backend),
        means_(backend),
        targets_(backend) {}

  const AnyDatastore& loaded() const override { return samples_->loaded(); }
  bool holds_samples() const override { return samples_->are_resident(); }

  void start(const ModelCore<T, B>& model, AnyCriterion<T, B>& criterion, const LoaderOptions& loading) override {
    check_.emplace(criterion.part(0).rules(), model.output_shape().back());
    classes_.emplace(data_.class_names(), loading.class_names);
    samples_->start(*check_, loading);

    const AugmentOptions* options = chain_->augment_options();
    const bool blends = options != nullptr && warps(*options) && options->interpolation != Interpolation::nearest;
    input_pixels_ = {chain_->cuts_before_warp(), chain_->cuts(), blends, {}};
    target_pixels_ = {chain_->cuts_before_warp(), chain_->cuts(), blends && target_role != Role::mask, {}};
    for (std::size_t k = 0; k <= most_cuts; ++k) {
      const Border& fill = chain_->fills()[k];
      input_pixels_.fills[k] = saturated<In>(fill.value);
      target_pixels_.fills[k] =
          in_model_classes(saturated<Stored>(target_role == Role::mask ? fill.label.value_or(no_label) : fill.value));
    }
    if (options != nullptr && options->cutout + options->time_mask + options->frequency_mask > 0)
      fill_for<In>(options->fill, Role::input);  // which may warn
  }

  StepBatch<T, B> prepare(const AnyBatch& batch, const ReadContext& context) override {
    samples_->receive(batch, *check_);
    host_plans_.clear();
    for (const std::size_t index : batch.indices()) {
      try {
        add_plan({context.seed, context.epoch, index}, batch.indices()[0]);
      } catch (...) {
        rethrow_about(data_.name(index));
      }
    }
    const Index count = std::ssize(host_plans_);
    plans_.assign(host_plans_);
    if (changes_contrast()) means_.reserve(count);
    return {{AnyView{nullptr, input_.stacked(count), &element_info<In>, true}, {}},
            AnyView{targets_.reserve(count * target_.elements()), target_.stacked(count), &element_info<Target>, true},
            this};
  }

  void write_targets() const override {
    const Frame frame = Frame::of(input_);
    const double ignored = check_->ignored_label().value_or(std::numeric_limits<double>::quiet_NaN());
    backend_.template for_each<T>(
        {std::ssize(host_plans_), 1, target_.elements(), 1},
        WriteAugmentedTargets<Stored, Target>{plans_.data(), target_pixels_, frame.height, frame.width,
                                              target_.elements(), ignored, targets_.data()});
  }

  void write_inputs(std::size_t /*input*/, const InputStage<T, B>& stage, Interval samples,
                    GivenValue<T, B> to) const override {
    const Frame frame = Frame::of(input_);
    const Index channels = input_.elements() / (frame.height * frame.width);
    const SamplePlan* plans = plans_.data() + samples.begin;
    if (changes_contrast()) measure_means(plans, samples.size(), channels);
    const AugmentOptions* options = chain_->augment_options();
    const RealFor<In> noise = noise_factor<In>(options != nullptr ? options->noise * full_scale<In> : 0);
    to.visit([&]<class S>(S* stored) {
      backend_.template for_each<T>({samples.size(), frame.height, frame.width, 1},
                                    WriteAugmentedInputs<T, In, S>{plans, means_.data(), input_pixels_, noise, channels,
                                                                   stage.template value_scaler<In>(), stored});
    });
  }

 private:
  static constexpr Role target_role = std::is_integral_v<Stored> ? Role::mask : Role::target_image;

  bool changes_contrast() const {
    return chain_->augment_options() != nullptr && chain_->augment_options()->contrast > 0;
  }

  void add_plan(const ReadContext& context, std::size_t first_index) {
    const StoredSample stored = samples_->find(host_plans_.size(), context);
    DeviceChain::Planned planned = chain_->plan(context, stored.input_shape, stored.target_shape);
    if (host_plans_.empty()) {
      input_ = planned.input;
      target_ = planned.target;
    } else if (planned.input != input_ || planned.target != target_) {
      fail<DataError>("its input and target are ", planned.input, " and ", planned.target, ", but those of ",
                      data_.name(first_index), " in the same batch are ", input_, " and ", target_,
                      "; bring them to one size, as with resize or random_crop, or use a batch size of 1");
    }
    for (std::size_t k = 0; k <= most_cuts; ++k) {
      if (((planned.fills_used & ~fills_checked_) >> k & 1U) != 0) check_fill(k, planned.plan.target_scale > 0);
    }
    fills_checked_ |= planned.fills_used;
    planned.plan.input = stored.input;
    planned.plan.target = stored.target;
    host_plans_.push_back(planned.plan);
  }

  /// Gives the warnings and the errors that the CPU gives for a border, once a sample may show it.
  void check_fill(std::size_t k, bool target_moves) {
    fill_for<In>(chain_->fills()[k], Role::input);
    if (!target_moves) return;
    fill_for<Stored>(chain_->fills()[k], target_role);
    try {
      check_->check({&target_pixels_.fills[k], {1}, &element_info<Stored>});
    } catch (const TargetError& error) {
      fail<DataError>("its border ", error.cause());
    }
  }

  Stored in_model_classes(Stored label) const {
    Tensor<Stored> one({1}, label);
    classes_->apply(one);
    return one[0];
  }

  void measure_means(const SamplePlan* plans, Index count, Index channels) const {
    constexpr Index most_threads = 1 << 14;  // for each sample
    const Frame frame = Frame::of(input_);
    const auto columns = static_cast<Coordinate>(std::min(frame.width, most_threads));
    const auto rows = static_cast<Coordinate>(std::min(frame.height, most_threads / columns));
    const auto sum = [&](Index first) {
      return SumBrightness<T, In>{plans + first, input_pixels_, channels, rows, columns};
    };
    if constexpr (ReducesEachSample<B>) {
      backend_.template reduce_each_sample<T>({count, rows, columns, 1}, sum(0), StoreMeans{plans, means_.data()});
    } else {
      for (Index i = 0; i < count; ++i)
        backend_.template reduce<T>({1, rows, columns, 1}, sum(i), StoreMeans{plans + i, means_.data() + i});
    }
  }

  B backend_;
  const AnyIndexed& data_;
  std::shared_ptr<const DeviceChain> chain_;
  std::unique_ptr<StoredSamples> samples_;
  std::optional<TargetCheck> check_;
  std::optional<ClassMap> classes_;
  PlannedPixels<In> input_pixels_{};
  PlannedPixels<Stored> target_pixels_{};
  unsigned fills_checked_ = 0;

  // The batch that was prepared last. The two shapes are those of one sample.
  Shape input_;
  Shape target_;
  std::vector<SamplePlan> host_plans_;
  Buffer<SamplePlan, B> plans_;
  Buffer<double, B> means_;
  Buffer<Target, B> targets_;
};

}  // namespace millrace::detail
