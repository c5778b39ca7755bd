#pragma once

#include <cstddef>
#include <millrace/core/warning.hpp>
#include <millrace/data/stage_clock.hpp>
#include <millrace/evaluation/evaluation.hpp>
#include <millrace/nn/losses/loss.hpp>
#include <millrace/train/resources.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

/// One epoch, or as much of it as has run.
struct EpochRecord {
  Index steps = 0;                         ///< the batches that have been trained on in it
  Index samples = 0;                       ///< in those batches
  double loss = 0;                         ///< the mean over those samples, each at the weights of its own step
  double learning_rate = 0;                ///< of the last step
  double seconds = 0;                      ///< without the callbacks' time
  double seconds_waiting = 0;              ///< the part of that spent waiting for data
  std::optional<double> seconds_busy{};    ///< the part that a GPU spent on steps
  std::optional<Evaluation> validation{};  ///< the last one within it
};

/// One evaluation by `validate_on`.
struct ValidationRecord {
  Index step = 0;       ///< the steps before it
  Evaluation result{};  ///< with the run's loss
};

/// Some steps in a row.
struct CurvePoint {
  Index step = 0;            ///< the steps up to its end
  Index samples = 0;         ///< in its steps
  LossTotal loss{};          ///< of those samples; `loss.mean()` is the curve's height
  double learning_rate = 0;  ///< of its last step
  /// These two are as in `EpochRecord`.
  double seconds = 0;
  double seconds_waiting = 0;
};

/// A run so far, the part before a resumed checkpoint included.
struct History {
  Resources resources{};                        ///< the device, the threads and the replicas
  std::vector<EpochRecord> epochs{};            ///< The last may have been cut short.
  std::vector<ValidationRecord> validations{};  ///< only the last keeps its whole confusion matrix, and its `labels`
  std::vector<CurvePoint> curve{};              ///< up to 512 points, each of `steps_per_point` steps but for the last
  Index steps_per_point = 1;                    ///< It doubles whenever the curve is full.
  Index steps = 0;                              ///< over all the epochs. For a solver, they are its iterations.
  std::string stop_reason{};                    ///< why the run ended, in words
  bool interrupted = false;                     ///< by a signal, so that the training is not done
  LoadingTimes loading{};                       ///< as of the end of the last epoch
  /// The warnings of the run, and those since the previous run ended, such as the ones from opening the data.
  std::vector<Warning> warnings{};
};

namespace detail {

inline constexpr std::size_t most_curve_points = 512;

/// Adds a validation to the last epoch. The previous validation is condensed, or else a long run would fill its memory
/// with confusion matrices. For the same reason, old validations of many classes lose their recalls.
void add_validation(History& history, Evaluation result);

/// The point that a step, counted from 1, belongs to. When the curve is full, neighbours are merged.
CurvePoint& curve_point_of(History& history, Index step);

}  // namespace detail

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/train/history.ipp>
#endif
