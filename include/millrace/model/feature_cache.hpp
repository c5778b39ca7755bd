#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <millrace/core/any_view.hpp>
#include <millrace/core/function_ref.hpp>
#include <millrace/core/host_memory.hpp>
#include <millrace/engine/network.hpp>
#include <unordered_map>
#include <utility>
#include <vector>

namespace millrace::detail {

/// Keeps what a frozen backbone gives for each sample, so that later epochs run only the head.
///
/// A sample is recognised by a hash of its values. So a datastore that draws random numbers of its own only misses the
/// cache, and validation can share the cache. The backbone always runs on the same number of samples, padded if need
/// be, so a sample's features do not depend on when they were worked out, and a resumed run repeats to the byte.
class FeatureCache {
 public:
  static constexpr std::size_t memory_limit = std::size_t{1} << 30U;

  /// Runs the backbone on `inputs`, and copies each of its outputs to host memory.
  using Backbone = FunctionRef<void(const AnyViews& inputs, const Parts<std::byte*>& features)>;

  /// `samples` is the size of the training data, `chunk` is the number of samples that the backbone runs on, and
  /// `scalar` is the model's scalar type.
  FeatureCache(std::size_t samples, Index chunk, const ElementInfo& scalar)
      : samples_(samples), chunk_(chunk), scalar_(&scalar) {}

  /// Whether the network has a backbone that is worth skipping, and all the training data's features fit.
  bool suits(Network& network) const;

  /// The memory for the features, and for the passes of both segments.
  std::size_t planned_bytes(Network& network, Index batch_size) const;

  /// The features of a batch in host memory, which last until the next call. `version` is that of the parameters.
  AnyViews features_of(Network& network, const AnyViews& batch, std::uint64_t version, bool training,
                       Backbone backbone);

  void clear();

 private:
  void compute_missing(const AnyViews& batch, const AnyViews& features, bool training, Backbone backbone);

  std::size_t samples_;
  Index chunk_;
  const ElementInfo* scalar_;
  std::uint64_t version_ = 0;
  std::unordered_map<std::uint64_t, std::vector<std::byte>> kept_;  // a sample's features, one after another
  std::size_t bytes_ = 0;
  std::size_t kept_in_training_ = 0;

  // The rest serves one batch.
  std::vector<std::pair<Index, std::uint64_t>> missing_;  // each sample's place in the batch, and its hash
  std::array<HostMemory, most_parts> batch_features_;
  std::array<HostMemory, most_parts> chunk_inputs_;
  std::array<HostMemory, most_parts> chunk_features_;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/model/feature_cache.ipp>
#endif
