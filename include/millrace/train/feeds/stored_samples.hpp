#pragma once

#include <cstddef>
#include <memory>
#include <millrace/data/erased_datastore.hpp>
#include <millrace/data/on_device/device_chain.hpp>
#include <millrace/evaluation/diagnosis.hpp>
#include <millrace/train/feeds/device_feed.hpp>
#include <millrace/train/feeds/sample_store.hpp>
#include <optional>
#include <utility>
#include <vector>

// The two ways in which undistorted samples get to a device: all at the start, or with each batch.
namespace millrace::detail {

/// Checks the values of targets that are not yet cut to the network's output.
class TargetCheck {
 public:
  TargetCheck(const TargetRules& rules, Index classes) : rules_(rules), classes_(classes) {}

  /// Throws a `TargetError` for a batch with a value that the loss refuses.
  void check(AnyView targets) {
    if (!rules_.takes_labels && !rules_.has_range) return;
    targets.shape = {targets.shape[0], targets.shape.unstacked().elements()};
    convert_targets(rules_, {targets.shape[0], targets.shape[1], rules_.takes_labels ? classes_ : 1}, targets, memory_);
  }

  std::optional<double> ignored_label() const { return rules_.takes_labels ? rules_.ignore_label : std::nullopt; }

 private:
  TargetRules rules_;
  Index classes_;
  HostMemory memory_;
};

/// A sample in a device's memory, in its stored types.
struct StoredSample {
  const void* input;
  const void* target;
  Shape input_shape;
  Shape target_shape;
};

class StoredSamples {
 public:
  StoredSamples() = default;
  StoredSamples(const StoredSamples&) = delete;
  StoredSamples& operator=(const StoredSamples&) = delete;
  virtual ~StoredSamples() = default;

  /// These three are as in `DeviceFeed`.
  virtual const AnyDatastore& loaded() const = 0;
  virtual bool are_resident() const = 0;
  virtual void start(TargetCheck& /*check*/, const LoaderOptions& /*loading*/) {}

  /// Takes the loader's next batch.
  virtual void receive(const AnyBatch& /*batch*/, TargetCheck& /*check*/) {}

  /// The sample at a place in that batch, which the chain reads with `context`.
  virtual StoredSample find(std::size_t place, const ReadContext& context) const = 0;
};

/// Reads each sample of `stored` once. The samples may differ in size.
template <Backend B>
class ResidentSamples final : public StoredSamples {
 public:
  ResidentSamples(const B& backend, const AnyIndexed& data, std::unique_ptr<AnyIndexed> stored,
                  std::shared_ptr<const DeviceChain> chain)
      : indices_(data), stored_(std::move(stored)), chain_(std::move(chain)), inputs_(backend), targets_(backend) {}

  const AnyDatastore& loaded() const override { return indices_; }
  bool are_resident() const override { return true; }

  void start(TargetCheck& check, const LoaderOptions& loading) override {
    BatchSource reader(
        *stored_,
        {.batch_size = 1, .shuffle = Shuffle::never, .threads = loading.threads, .class_names = loading.class_names});
    reader.start_epoch(0);
    while (const AnyBatch* read = reader.next()) {
      const AnyView input = read->inputs()[0];
      const AnyView target = read->targets()[0];
      naming_samples(*stored_, *read, [&] { check.check(target); });
      const std::size_t remaining = *stored_->size() - samples_.size();
      samples_.push_back({inputs_.add(input, remaining), targets_.add(target, remaining), input.shape.unstacked(),
                          target.shape.unstacked()});
    }
    inputs_.flush();
    targets_.flush();
  }

  StoredSample find(std::size_t /*place*/, const ReadContext& context) const override {
    return samples_[chain_->origin_of(context).index];
  }

 private:
  BareIndices indices_;
  std::unique_ptr<AnyIndexed> stored_;
  std::shared_ptr<const DeviceChain> chain_;
  SampleStore<B> inputs_;
  SampleStore<B> targets_;
  std::vector<StoredSample> samples_;
};

/// Uploads each batch that the loader reads from `Source`, which is an `Undistorted`.
template <Backend B, class Source>
class UploadedSamples final : public StoredSamples {
 public:
  UploadedSamples(const B& backend, const Source& source)
      : source_(source), input_memory_(backend), target_memory_(backend) {}

  const AnyDatastore& loaded() const override { return erased_; }
  bool are_resident() const override { return false; }

  void receive(const AnyBatch& batch, TargetCheck& check) override {
    naming_samples(erased_, batch, [&] {
      if (is_padded(batch.inputs()) || is_padded(batch.targets())) {
        fail<ShapeError>(
            "augment_on_device needs samples of one shape, but these are sequences of different lengths; crop them, or "
            "leave it out");
      }
      check.check(batch.targets()[0]);
    });
    inputs_ = upload(batch.inputs()[0], input_memory_);
    targets_ = upload(batch.targets()[0], target_memory_);
  }

  StoredSample find(std::size_t place, const ReadContext& /*context*/) const override {
    const Interval one{to_index(place), to_index(place) + 1};
    return {inputs_.samples(one).data, targets_.samples(one).data, inputs_.shape.unstacked(),
            targets_.shape.unstacked()};
  }

 private:
  static AnyView upload(const AnyView& host, Buffer<std::byte, B>& memory) {
    return {memory.assign({host.address_of(0), host.bytes()}), host.shape, host.element, true};
  }

  Source source_;
  ErasedIndexed<Source> erased_{source_};
  Buffer<std::byte, B> input_memory_;
  Buffer<std::byte, B> target_memory_;
  AnyView inputs_;
  AnyView targets_;
};

}  // namespace millrace::detail
