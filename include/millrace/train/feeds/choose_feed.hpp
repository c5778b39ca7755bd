#pragma once

#include <algorithm>
#include <memory>
#include <millrace/core/warning.hpp>
#include <millrace/data/on_device/movable_views.hpp>
#include <millrace/evaluation/evaluate.hpp>
#include <millrace/train/feeds/augmenting.hpp>
#include <millrace/train/feeds/resident.hpp>
#include <millrace/train/run.hpp>
#include <utility>
#include <vector>

// Turns `keep_on_device` and `augment_on_device` into a feed for a chain.
namespace millrace::detail {

/// Refuses a chain that a device could not take. The CPU refuses it too, so that a program behaves alike on both.
template <class D>
void check_feed(const TrainOptions& options) {
  constexpr Obstacle to_keeping = ChainSplit<D, Handover::random_steps>::obstacle;
  constexpr Obstacle to_augmenting = ChainSplit<D, Handover::augment>::obstacle;
  if (options.keep_on_device && to_keeping.step != nullptr) {
    fail<DataError>(
        "keep_on_device reads each sample once, so it cannot take a stream or a random view that a GPU cannot "
        "redo: ",
        to_keeping.step, ' ', to_keeping.reason,
        to_augmenting.step == nullptr ? ". augment_on_device would still move the closing augment" : "");
  }
  if (!options.keep_on_device && options.augment_on_device && to_augmenting.step != nullptr)
    fail<DataError>("augment_on_device needs a chain that ends in augment, and cannot move the end of this one: ",
                    to_augmenting.step, ' ', to_augmenting.reason);
}

/// Whether a chain's type shows no random step that changes a sample. A step may still pick samples at random.
template <class D>
inline constexpr bool repeats_samples = ChainSplit<D, Handover::random_steps>::obstacle.step == nullptr &&
                                        !ChainSplit<D, Handover::random_steps>::has_steps;

struct SampleProbe {
  std::size_t bytes;
  bool changes_between_epochs;
  Shape input;
};

/// Reads a sample in two epochs, because a datastore can draw random numbers although its type does not show that.
template <class Stored>
SampleProbe probe_sample(const Stored& stored, std::size_t index) {
  const auto same = [](const AnyView& a, const AnyView& b) {
    return a.shape == b.shape && std::equal(a.address_of(0), a.address_of(0) + a.bytes(), b.address_of(0));
  };
  const auto first = read_named(stored, index, {.epoch = 0, .position = index});
  const auto second = read_named(stored, index, {.epoch = 1, .position = index});
  SampleProbe probe{0, false, leading_shape(first.input)};
  const auto compare = [&](const AnyViews& then, const AnyViews& now) {
    for (const AnyView& part : then) probe.bytes += part.bytes();
    probe.changes_between_epochs |= !std::equal(then.begin(), then.end(), now.begin(), same);
  };
  compare(views_of(first.input), views_of(second.input));
  compare(views_of(first.target), views_of(second.target));
  return probe;
}

template <class Model, class Loss, Handover What, class D>
std::unique_ptr<DeviceFeed<typename Model::Scalar, typename Model::BackendType>> make_feed(const Model& model,
                                                                                           const D& data,
                                                                                           const AnyIndexed& erased) {
  using T = typename Model::Scalar;
  using B = typename Model::BackendType;
  using Split = ChainSplit<D, What>;
  using Stored = typename Split::Stored;
  std::vector<ChainStep> steps;
  const Stored& stored = Split::split(data, steps);
  if (Split::has_steps && stored.size() > 0) {
    const Shape input = leading_shape(read_named(stored, 0, {}).input);
    if (const char* obstacle = DeviceChain(steps).obstacle_for(input)) {
      warn("host-only", What == Handover::augment ? "augment_on_device" : "keep_on_device", " has no effect, because ",
           obstacle, "; leave it off");
      return nullptr;
    }
  }
  if (What == Handover::random_steps && stored.size() > 0 && probe_sample(stored, 0).changes_between_epochs) {
    warn("frozen-draws", sample_name(stored, 0),
         " differs each time that it is read, but keep_on_device reads it only once, so every epoch gets the same one");
  }
  if constexpr (!Split::has_steps) {
    return std::make_unique<ResidentFeed<T, B>>(
        model.backend(), erased, std::make_unique<ErasedIndexed<Stored>>(stored), DeviceChain(std::move(steps)),
        Model::template scalers_for<InputElementOf<D>>(), part_count<TargetElementOf<D>>);
  } else {
    const auto chain = std::make_shared<const DeviceChain>(std::move(steps));
    std::unique_ptr<StoredSamples> samples;
    if constexpr (What == Handover::random_steps) {
      samples = std::make_unique<ResidentSamples<B>>(model.backend(), erased,
                                                     std::make_unique<ErasedIndexed<Stored>>(stored), chain);
    } else {
      using Source = Undistorted<D, Stored>;
      samples = std::make_unique<UploadedSamples<B, Source>>(model.backend(), Source{data, stored, *chain});
    }
    using Feed = AugmentingFeed<T, B, InputElementOf<D>, TargetElementOf<D>, typename Criterion<Model, Loss>::Target>;
    return std::make_unique<Feed>(model.backend(), erased, chain, std::move(samples));
  }
}

/// Null if the loader is to deliver whole batches, as it always does on the CPU. `erased` is the same as `data`.
template <class Loss, class Model, class D>
std::unique_ptr<DeviceFeed<typename Model::Scalar, typename Model::BackendType>> feed_for(
    [[maybe_unused]] const Model& model, [[maybe_unused]] const D& data, [[maybe_unused]] const AnyDatastore& erased,
    const TrainOptions& options) {
  check_feed<D>(options);
  if constexpr (!Model::BackendType::shares_host_memory) {
    if constexpr (ChainSplit<D, Handover::random_steps>::obstacle.step == nullptr) {
      if (options.keep_on_device)
        return make_feed<Model, Loss, Handover::random_steps>(model, data, static_cast<const AnyIndexed&>(erased));
    }
    if constexpr (ChainSplit<D, Handover::augment>::obstacle.step == nullptr) {
      if (options.augment_on_device)
        return make_feed<Model, Loss, Handover::augment>(model, data, static_cast<const AnyIndexed&>(erased));
    }
  }
  return nullptr;
}

/// What a device could take over from the loader. The data's size is estimated from one sample.
template <class D>
LoadingTimes::DeviceRoom device_room_for(const D& data) {
  using Split = ChainSplit<D, Handover::random_steps>;
  LoadingTimes::DeviceRoom room{.can_augment = ChainSplit<D, Handover::augment>::obstacle.step == nullptr};
  if constexpr (Split::obstacle.step != nullptr) {
    room.obstacle = text(Split::obstacle.step, ' ', Split::obstacle.reason);
  } else {
    std::vector<ChainStep> steps;
    const auto& stored = Split::split(data, steps);
    try {
      const DeviceChain chain(std::move(steps));
      const SampleProbe sample = probe_sample(stored, chain.origin_of({}).index);
      if (const char* obstacle = chain.obstacle_for(sample.input)) room.obstacle = obstacle;
      room.can_augment = room.can_augment && sample.input.rank() < 4;
      if (sample.changes_between_epochs) room.obstacle = "a sample differs each time that it is read";
      room.data_bytes = static_cast<std::size_t>(stored.size()) * sample.bytes;
    } catch (const Error& error) {  // A short run may never have come to that sample, and advice must not end the run.
      room.obstacle = text("a sample cannot be read (", error.what(), ')');
    }
  }
  return room;
}

}  // namespace millrace::detail
