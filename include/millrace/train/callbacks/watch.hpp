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
  std::optional<bool> higher_is_better{};  ///< by default it is, unless the name has "loss", "error", "mse" or "mae"
};

namespace detail {

/// The best validation so far.
class BestValidation {
 public:
  explicit BestValidation(Watch watch);

  void reset();

  /// Takes in the latest validation, and says whether it is a new best.
  bool update(const History& history);

  void serialize(Archive& archive, const std::string& owner);

  const std::string& measure() const { return watch_.measure; }

  double best = 0;
  Index step = 0;    // 0 while there is none
  Index waited = 0;  // the validations since the best one

 private:
  Watch watch_;
};

void check_validated(const RunState& run, const char* callback);

}  // namespace detail

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/train/callbacks/watch.ipp>
#endif
