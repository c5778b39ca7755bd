#pragma once

#include <millrace/train/callbacks/watch.hpp>
#include <vector>

namespace millrace {

/// When `stop_early` ends a run, and which weights the model is left with.
struct EarlyStopOptions {
  Extent patience = 5;       ///< validations with no improvement; 0 never stops
  Watch watch{};             ///< the measure that must improve; by default the loss
  bool restore_best = true;  ///< the model ends as it was at its best validation
};

namespace detail {

/// The callback that `stop_early` and `restore_best` make.
class EarlyStop {
 public:
  /// A checkpoint keeps the callback's state under `name`.
  explicit EarlyStop(const EarlyStopOptions& options, std::string name = "early stopping",
                     bool needs_validation = true);

  void on_start(RunState& run);
  void on_validation(RunState& run);
  void on_checkpoint(RunState& run, Archive& archive);
  void on_finish(const RunState& run) const;

 private:
  void stop_if_stale(RunState& run) const;

  EarlyStopOptions options_;
  std::string name_;
  bool needs_validation_;
  BestValidation best_;
  std::vector<Tensor<double>> best_weights_;
};

}  // namespace detail

/// Stops when the validations no longer improve, and gives back the best model.
inline detail::EarlyStop stop_early(const EarlyStopOptions& options = {}) { return detail::EarlyStop(options); }

/// Trains to the end, and gives back the best model.
inline detail::EarlyStop restore_best(const Watch& watch = {}) { return detail::EarlyStop({0, watch}); }

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/train/callbacks/early_stop.ipp>
#endif
