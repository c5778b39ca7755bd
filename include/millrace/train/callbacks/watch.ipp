#pragma once

#include <cmath>
#include <millrace/train/callbacks/watch.hpp>
#include <utility>

namespace millrace::detail {

MILLRACE_API BestValidation::BestValidation(Watch watch) : watch_(std::move(watch)) {
  check_option(watch_.min_change >= 0, "min_change", watch_.min_change, "at least 0");
}

MILLRACE_API void BestValidation::reset() { *this = BestValidation(watch_); }

MILLRACE_API bool BestValidation::update(const History& history) {
  const auto has = [&](const char* part) { return lower_case(watch_.measure).find(part) != std::string::npos; };
  const bool rises = watch_.higher_is_better.value_or(!has("loss") && !has("error") && !has("mse") && !has("mae"));
  const double value = history.validations.back().result.measure(watch_.measure);
  const bool better = !std::isnan(value) && (step == 0 || (rises ? value - best : best - value) > watch_.min_change);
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

MILLRACE_HOT_API void check_validated(const RunState& run, const char* callback) {
  if (!run.validates) fail(callback, " goes by the validations, so train needs validate_on too");
}

}  // namespace millrace::detail
