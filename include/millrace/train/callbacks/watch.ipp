#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/core/warning.hpp>
#include <millrace/train/callbacks/watch.hpp>
#include <utility>
#include <vector>

namespace millrace::detail {

inline bool sounds_like_a_score(const std::string& measure) {
  const std::string name = lower_case(measure);
  const auto costs = {"loss", "error", "mse", "mae", "mape", "perplexity"};
  return std::none_of(costs.begin(), costs.end(),
                      [&](const char* cost) { return name.find(cost) != std::string::npos; });
}

MILLRACE_API BestValidation::BestValidation(Watch watch)
    : watch_(std::move(watch)), higher_is_better_(watch_.higher_is_better.value_or(sounds_like_a_score(measure()))) {
  check_option(std::isfinite(watch_.min_change) && watch_.min_change >= 0, "min_change", watch_.min_change,
               "finite and not negative");
}

MILLRACE_API void BestValidation::start(RunState& run, const char* needed_by) {
  *this = BestValidation(watch_);
  run.parts.checks.emplace_back([this, &run, needed_by] {
    if (run.parts.validation) return find_direction(run.parts.validation->measures);
    if (needed_by != nullptr) fail(needed_by, " goes by the validations, so train needs validate_on too");
  });
}

MILLRACE_API void BestValidation::find_direction(const std::vector<MeasureInfo>& measures) {
  std::vector<std::string> others;
  for (const MeasureInfo& known : measures) {
    if (known.name != measure()) {
      others.push_back(known.name);
    } else if (known.higher_is_better || watch_.higher_is_better) {
      if (!watch_.higher_is_better) higher_is_better_ = *known.higher_is_better;
      return;
    } else {
      return warn("metric-direction", "the metric \"", measure(), "\" does not say which way is better, so ",
                  higher_is_better_ ? "higher" : "lower", " is guessed from its name; set its .higher_is_better");
    }
  }
  fail("there is no measure named \"", measure(), "\"; there are ", joined(others));
}

MILLRACE_API bool BestValidation::update(const History& history) {
  const double value = history.validations.back().result.measure(watch_.measure);
  const bool better =
      !std::isnan(value) && (step == 0 || (higher_is_better_ ? value - best : best - value) > watch_.min_change);
  waited = better ? 0 : waited + 1;
  if (!better) return false;
  best = value;
  step = history.steps;
  return true;
}

MILLRACE_API void BestValidation::serialize(Archive& archive, const std::string& owner) {
  archive.require(text("the measure for ", owner), text(watch_.measure, " by ", watch_.min_change));
  archive(owner + "/best", best);
  archive(owner + "/step", step);
  archive(owner + "/waited", waited);
}

}  // namespace millrace::detail
