#pragma once

#include <millrace/core/index.hpp>

namespace millrace::detail {

/// The other replicas of a model, as its training passes see them.
class Peers {
 public:
  Peers() = default;
  Peers(const Peers&) = delete;
  Peers& operator=(const Peers&) = delete;
  virtual ~Peers() = default;

  /// Reports that the backward pass has finished writing this range of the gradients.
  virtual void gradients_done(Interval range) = 0;

  /// Room in the backend's memory for `count` sums over this replica's samples. Null unless norms are synchronised.
  virtual double* batch_sums(Index count) = 0;

  /// Replaces the sums in `batch_sums` by their totals over all the replicas.
  virtual void all_reduce_batch_sums() = 0;

  /// Replaces some numbers in the backend's memory by their totals over all the replicas.
  virtual void all_reduce(double* values, Index count) = 0;
};

}  // namespace millrace::detail
