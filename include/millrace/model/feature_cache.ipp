#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <millrace/core/random.hpp>
#include <millrace/model/feature_cache.hpp>
#include <string_view>

namespace millrace::detail {

inline AnyView sample_in(const AnyView& batch, Index place) { return batch.samples({place, place + 1}); }

inline std::uint64_t hash_of_sample(const AnyViews& batch, Index place) {
  std::uint64_t hash = 0;
  for (const AnyView& part : batch) {
    const AnyView own = sample_in(part, place);
    for (const Index extent : own.shape) hash = derive_key(hash, static_cast<std::uint64_t>(extent));
    hash = derive_key(hash, own.element->code);
    hash = derive_key(hash, std::hash<std::string_view>()({static_cast<const char*>(own.data), own.bytes()}));
  }
  return hash;
}

/// The memory of a view that this file made.
inline std::byte* writable(const AnyView& view) { return static_cast<std::byte*>(const_cast<void*>(view.data)); }

/// Views of `memory`, for `count` samples like those of `views`.
inline AnyViews batch_like(AnyViews views, Index count, std::array<HostMemory, most_parts>& memory) {
  for (std::size_t k = 0; k < views.size(); ++k) {
    views[k].shape[0] = count;
    memory[k].reserve(views[k].bytes());
    views[k].data = memory[k].data();
  }
  return views;
}

inline Index features_per_sample(const Graph& backbone) {
  Index size = 0;
  for (const ValueId feature : backbone.outputs) size += backbone.values[feature].shape.elements();
  return size;
}

MILLRACE_API std::size_t FeatureCache::planned_bytes(Network& network, Index batch_size) const {
  const std::size_t backbone = network.plan(chunk_, false, Segment::backbone).bytes;
  const std::size_t features = samples_ * to_size(features_per_sample(network.graph(false, Segment::backbone)));
  return features * scalar_->size + std::max(backbone, network.plan(batch_size, true, Segment::head).bytes);
}

MILLRACE_HOT_API bool FeatureCache::suits(Network& network) const {
  const Graph& backbone = network.graph(false, Segment::backbone);
  bool has_frozen_layer = false;
  double flops = 0;
  for (const Operation& operation : backbone.forward) {
    has_frozen_layer = has_frozen_layer || backbone.layers[operation.layer].frozen;
    flops += network.layers()[operation.layer].flops;
  }
  const Index size = features_per_sample(backbone);
  constexpr double flops_per_copy = 100;  // With less, working out a feature again costs about as much as copying it.
  const bool saves_time =
      size <= total_elements(network.blueprint().inputs) || flops >= flops_per_copy * static_cast<double>(size);
  return has_frozen_layer && saves_time && backbone.outputs.size() <= most_parts &&
         samples_ <= memory_limit / (to_size(size) * scalar_->size);
}

MILLRACE_HOT_API AnyViews FeatureCache::features_of(Network& network, const AnyViews& batch, std::uint64_t version,
                                                    bool training, Backbone backbone) {
  if (std::exchange(version_, version) != version) clear();
  const Graph& graph = network.graph(false, Segment::backbone);
  AnyViews features;
  for (const ValueId feature : graph.outputs)
    features.push_back({nullptr, graph.values[feature].shape.stacked(0), scalar_});
  features = batch_like(features, batch[0].shape[0], batch_features_);

  missing_.clear();
  for (Index place = 0; place < batch[0].shape[0]; ++place) {
    const std::uint64_t hash = hash_of_sample(batch, place);
    const auto found = kept_.find(hash);
    if (found == kept_.end()) {
      missing_.emplace_back(place, hash);
      continue;
    }

    const std::byte* from = found->second.data();
    for (const AnyView& feature : features) {
      const AnyView to = sample_in(feature, place);
      std::memcpy(writable(to), std::exchange(from, from + to.bytes()), to.bytes());
    }
  }
  compute_missing(batch, features, training, backbone);
  return features;
}

MILLRACE_HOT_API void FeatureCache::compute_missing(const AnyViews& batch, const AnyViews& features, bool training,
                                                    Backbone backbone) {
  const auto copy_sample = [](const AnyViews& from, Index source, const AnyViews& to, Index destination) {
    for (std::size_t k = 0; k < from.size(); ++k)
      std::memcpy(writable(sample_in(to[k], destination)), sample_in(from[k], source).data,
                  sample_in(from[k], source).bytes());
  };
  const AnyViews inputs = batch_like(batch, chunk_, chunk_inputs_);
  const AnyViews results = batch_like(features, chunk_, chunk_features_);
  Parts<std::byte*> addresses;
  for (const AnyView& result : results) addresses.push_back(writable(result));

  for (Index first = 0; first < std::ssize(missing_); first += chunk_) {
    const Index count = std::min(chunk_, std::ssize(missing_) - first);
    for (Index i = 0; i < chunk_; ++i) copy_sample(batch, missing_[to_size(first + i % count)].first, inputs, i);
    backbone(inputs, addresses);
    for (Index i = 0; i < count; ++i) {
      const auto [place, hash] = missing_[to_size(first + i)];
      copy_sample(results, i, features, place);
      if (bytes_ >= memory_limit || (training && kept_in_training_ >= samples_) || kept_.contains(hash)) continue;
      std::vector<std::byte>& kept = kept_[hash];
      for (const AnyView& own : samples_of(results, {i, i + 1}))
        kept.insert(kept.end(), own.address_of(0), own.address_of(0) + own.bytes());
      bytes_ += kept.size();
      kept_in_training_ += training ? 1 : 0;
    }
  }
}

MILLRACE_API void FeatureCache::clear() {
  kept_.clear();
  bytes_ = kept_in_training_ = 0;
}

}  // namespace millrace::detail
