#pragma once

#include <millrace/train/run.hpp>
#include <optional>
#include <string>

namespace millrace::detail {

/// What the loop drives: a source of batches, and whatever learns from them.
class Stepper {
 public:
  Stepper() = default;
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;
  virtual ~Stepper() = default;

  /// Unknown for a stream.
  virtual std::optional<Index> steps_per_epoch() const = 0;

  /// Before the callbacks hear of the run.
  virtual void attach(RunState& /*run*/) {}

  /// Adds what it knows by now.
  virtual void describe(Resources& resources) const = 0;

  virtual void start_epoch(Index epoch, Index first_step) = 0;

  /// Moves on to the next batch, and gives its size: 0 at the end of the epoch.
  virtual Index next() = 0;

  /// Starts a step on that batch, and gives its learning rate.
  virtual double submit(double rate_factor) = 0;

  /// As `Trainer`'s.
  virtual std::optional<LossTotal> collect(bool wait) = 0;
  virtual std::optional<DeviceUsage> usage() const { return std::nullopt; }

  /// As `Loader`'s.
  virtual double seconds_waited() const { return 0; }
  virtual LoadingTimes loading_times() const { return {}; }

  /// Which samples a step diverged on.
  virtual std::string blame(Index /*epoch*/, Index /*step*/, bool /*is_latest*/) const { return {}; }

  /// See `RunState::share_out`.
  virtual Tally share_out(FunctionRef<Tally(const Shard&)> own) { return own({}); }

  /// What it keeps in a checkpoint beside the learner's state.
  virtual void exchange(Archive& /*archive*/, RunState& /*run*/) {}
};

}  // namespace millrace::detail
