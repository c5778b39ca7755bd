#pragma once

#include <cstddef>
#include <memory>
#include <millrace/data/any_datastore.hpp>
#include <millrace/model/model_core.hpp>
#include <millrace/nn/losses/criterion_core.hpp>
#include <string>
#include <vector>

namespace millrace::detail {

template <class T, Backend B>
class DeviceFeed;

/// A batch of any element types.
template <class T, Backend B>
struct StepBatch {
  InputBatch<T, B> inputs;
  AnyViews targets;
  const DeviceFeed<T, B>* feed = nullptr;  // If this is set, `inputs` has no data, and `targets` is not written yet.

  /// Call this once, inside the step.
  void write_targets() const {
    if (feed != nullptr) feed->write_targets();
  }

  /// Runs a training pass over all the samples.
  DeviceViews<T> forward(ModelCore<T, B>& model) const {
    return feed == nullptr ? model.run_forward(inputs, Mode::training) : forward(model, {0, inputs.size()});
  }

  DeviceViews<T> forward(ModelCore<T, B>& model, Interval samples) const {
    if (feed == nullptr) return model.run_forward(inputs.samples(samples), Mode::training);
    const auto write = [&](std::size_t input, const InputStage<T, B>& stage, GivenValue<T, B> to) {
      feed->write_inputs(input, stage, samples, to);
    };
    AnyViews described = inputs.values;
    for (AnyView& part : described)
      part = {nullptr, part.shape.unstacked().stacked(samples.size()), part.element, true};
    return model.run_forward_on(described, write, Mode::training);
  }
};

/// Makes a step's batch on the device, inside the step's graph. The loader then reads something less than whole
/// batches.
template <class T, Backend B>
class DeviceFeed {
 public:
  DeviceFeed() = default;
  DeviceFeed(const DeviceFeed&) = delete;
  DeviceFeed& operator=(const DeviceFeed&) = delete;
  virtual ~DeviceFeed() = default;

  /// What the loader reads in place of the datastore.
  virtual const AnyDatastore& loaded() const = 0;

  /// Whether that is only the indices, so that the loader needs no threads.
  virtual bool holds_samples() const = 0;

  /// Checks and uploads whatever stays on the device. The model is built.
  virtual void start(const ModelCore<T, B>& model, AnyCriterion<T, B>& criterion, const LoaderOptions& loading) = 0;

  /// Uploads what the next step needs to know, given the loader's batch, and the loader's seed and epoch in `context`.
  virtual StepBatch<T, B> prepare(const AnyBatch& batch, const ReadContext& context) = 0;

  /// These two launch the kernels for the batch that was prepared last. They are the same calls for any two batches of
  /// the same shapes.
  virtual void write_targets() const = 0;
  virtual void write_inputs(std::size_t input, const InputStage<T, B>& stage, Interval samples,
                            GivenValue<T, B> to) const = 0;
};

/// Stands for a datastore in a loader, which then deals out the datastore's indices in the usual order.
class BareIndices final : public AnyIndexed {
 public:
  explicit BareIndices(const AnyIndexed& data) : data_(data) {}

  std::optional<std::size_t> size() const override { return data_.size(); }
  std::optional<Locality> locality() const override { return data_.locality(); }
  std::string name(std::size_t index) const override { return data_.name(index); }
  std::vector<std::string> class_names() const override { return {}; }
  std::unique_ptr<AnyBatch> make_batch() const override { return std::make_unique<ErasedBatch<Batch<bool, bool>>>(); }

  void read(std::size_t /*index*/, const ReadContext& /*context*/, SampleSink sink) const override {
    Sample<bool, bool> nothing{};
    sink(SampleRef(nothing));
  }

  bool reads_batches() const override { return false; }
  void read_batch(const std::vector<std::size_t>& /*indices*/, const BatchSink& /*sink*/) const override {}

 private:
  const AnyIndexed& data_;
};

}  // namespace millrace::detail
