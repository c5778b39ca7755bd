#pragma once

#include <millrace/train/run.hpp>
#include <vector>

namespace millrace {

/// How replicas divide each batch among them.
struct ReplicaOptions {
  /// Of each batch, in proportion, one for each replica. By default they are equal, or for `replicas_with` measured.
  std::vector<double> shares{};
  /// Batch norms measure the whole batch, at the cost of a wait in each. Otherwise each replica's measure its share.
  bool synchronize_norms = false;
};

namespace detail {

inline void check_replicas(const ReplicaOptions& replicas, int count, const TrainOptions& options, bool is_stream) {
  check_option(options.batch_size > 0, "the batch size", options.batch_size, "positive");
  check_shard({0, count, replicas.shares});
  if (is_stream && !replicas.shares.empty()) fail("a stream makes its own partitions, so its replicas take no shares");
  if (replicas.synchronize_norms && options.accumulation > 1)
    fail("synchronize_norms needs the whole batch at once, so it cannot be used with accumulation");
}

}  // namespace detail
}  // namespace millrace
