#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <millrace/model/any_model.hpp>
#include <millrace/parallel/communicator.hpp>
#include <millrace/train/stepper.hpp>
#include <numeric>
#include <utility>
#include <vector>

namespace millrace::detail {

/// Where this rank's samples lie among those of all the ranks, and the number of them all. `counts` has room for a
/// number from each rank.
inline std::pair<Interval, Index> place_among_ranks(AnyCommunicator& ranks, Index own, std::vector<double>& counts) {
  std::fill(counts.begin(), counts.end(), 0);
  counts[to_size(ranks.rank())] = static_cast<double>(own);
  ranks.sum({counts.data(), std::ssize(counts)});
  const auto before = [&](int rank) {
    return static_cast<Index>(std::accumulate(counts.begin(), counts.begin() + rank, 0.0));
  };
  return {{before(ranks.rank()), before(ranks.rank()) + own}, before(ranks.size())};
}

/// One copy of the model that trains on a shard of each batch, whatever its backend.
class Replica {
 public:
  /// `owned` is the replica's model, or null if that belongs to the caller of `train`.
  explicit Replica(std::unique_ptr<AnyModel> owned) : owned_(std::move(owned)) {}
  Replica(const Replica&) = delete;
  Replica& operator=(const Replica&) = delete;
  virtual ~Replica() = default;

  virtual Stepper& stepper() = 0;
  virtual const AnyModel& model() const = 0;

  /// Connects to the other ranks. All ranks call this and the two broadcasts together.
  virtual void join(AnyCommunicator& ranks, const Shard& shard) = 0;

  /// Broadcasts rank 0's parameters and statistics.
  virtual void broadcast_parameters() = 0;

  /// Broadcasts rank 0's optimiser state, and its position in the random numbers.
  virtual void broadcast_progress() = 0;

  /// Says where this replica's samples lie in the whole batch.
  virtual void place_batch(Interval own, Index whole) = 0;

  /// This replica's part of a validation.
  virtual EvaluationSums evaluate_shard(const Shard& shard) = 0;

  /// A number that changes when something other than the optimiser changes the parameters.
  virtual std::uint64_t version() const = 0;

 private:
  std::unique_ptr<AnyModel> owned_;
};

}  // namespace millrace::detail
