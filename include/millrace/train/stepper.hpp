#pragma once

#include <millrace/core/function_ref.hpp>
#include <millrace/data/loader_options.hpp>
#include <millrace/data/stage_clock.hpp>
#include <millrace/evaluation/evaluation_sums.hpp>
#include <millrace/train/resources.hpp>
#include <optional>
#include <string>

namespace millrace {

class Archive;
struct RunState;

namespace detail {

/// The one interface that the loop sees: a source of batches, and whatever learns from them. Gradient descent, the
/// solvers and rank 0 of some replicas each implement it.
class Stepper {
 public:
  Stepper() = default;
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;
  virtual ~Stepper() = default;

  /// Unknown for a stream.
  virtual std::optional<Index> steps_per_epoch() const = 0;

  /// The loop calls this once, before any callback.
  virtual void attach(RunState& /*run*/) {}

  /// Adds what the stepper knows by now about the memory, the threads and the replicas.
  virtual void describe(Resources& resources) const = 0;

  virtual void start_epoch(Index epoch, Index first_step) = 0;

  /// Moves on to the next batch, and gives its size: 0 at the end of the epoch.
  virtual Index next() = 0;

  /// Starts a step on that batch, and gives its learning rate.
  virtual double submit(double rate_factor) = 0;

  /// These two are as in `Trainer`.
  virtual std::optional<LossTotal> collect(bool wait) = 0;
  virtual std::optional<DeviceUsage> usage() const { return std::nullopt; }

  /// These two are as in `Loader`.
  virtual double seconds_waited() const { return 0; }
  virtual LoadingTimes loading_times() const { return {}; }

  /// Says which samples a step diverged on.
  virtual std::string blame(Index /*epoch*/, Index /*step*/, bool /*is_latest*/) const { return {}; }

  /// Sums a validation over all the replicas. `own` evaluates this replica's shard.
  virtual EvaluationSums all_reduce_validation(FunctionRef<EvaluationSums(const Shard&)> own) { return own({}); }

  /// The update rule or the solver, with its options. A checkpoint notices a change in this text.
  virtual std::string optimiser() const = 0;

  /// Saves, checks or restores the stepper's state, such as the optimiser's moments.
  virtual void serialize(Archive& archive, RunState& run) = 0;
};

}  // namespace detail
}  // namespace millrace
