#pragma once

#include <millrace/train/checkpoint/archive.hpp>
#include <millrace/train/run.hpp>
#include <optional>
#include <string>

namespace millrace {

/// A measure of the validations, and what counts as an improvement in it.
struct Watch {
  std::string measure = "loss";            ///< see `Evaluation::measure`
  double min_change = 0;                   ///< a smaller gain is none
  std::optional<bool> higher_is_better{};  ///< by default, as the measure or its `Metric` states
};

namespace detail {

/// The best validation so far.
class BestValidation {
 public:
  explicit BestValidation(Watch watch);

  /// Forgets the earlier runs. Before the first step, the run checks the measure and looks up its direction. If
  /// `needed_by` names a callback, a run without validations is an error.
  void start(RunState& run, const char* needed_by);

  /// Takes in the latest validation, and says whether it is a new best.
  bool update(const History& history);

  void serialize(Archive& archive, const std::string& owner);

  const std::string& measure() const { return watch_.measure; }

  double best = 0;
  Index step = 0;    // 0 while there is none
  Index waited = 0;  // the validations since the best one

 private:
  void find_direction(const std::vector<MeasureInfo>& measures);

  Watch watch_;
  bool higher_is_better_;
};

}  // namespace detail

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/train/callbacks/watch.ipp>
#endif
