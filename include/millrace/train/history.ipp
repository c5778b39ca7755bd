#pragma once

#include <algorithm>
#include <millrace/train/history.hpp>

namespace millrace::detail {

/// Drops the recalls of all but the latest `kept` validations, and of their copies in the epochs.
inline void drop_old_recalls(History& history, std::size_t kept) {
  const std::size_t first_kept = history.validations.size() - kept;
  for (std::size_t i = first_kept; i > 0 && history.validations[i - 1].result.confusion.has_recalls(); --i)
    history.validations[i - 1].result.confusion.drop_recalls();
  Index end = history.steps;
  for (auto epoch = history.epochs.rbegin(); epoch != history.epochs.rend(); end -= epoch++->steps) {
    if (!epoch->validation || end >= history.validations[first_kept].step) continue;
    if (!epoch->validation->confusion.has_recalls()) break;
    epoch->validation->confusion.drop_recalls();
  }
}

MILLRACE_API void add_validation(History& history, Evaluation result) {
  const auto condense = [](Evaluation& earlier) {
    earlier.confusion.condense();
    earlier.labels = std::vector<LabelMeasures>();
  };
  if (!history.validations.empty()) condense(history.validations.back().result);
  for (std::size_t i = history.epochs.size(); i-- > 0;) {
    std::optional<Evaluation>& earlier = history.epochs[i].validation;
    if (!earlier) continue;
    condense(*earlier);
    break;
  }
  history.epochs.back().validation = result;
  history.validations.push_back({history.steps, std::move(result)});

  constexpr Index recalls_to_keep = 65'536;
  const Index classes = history.validations.back().result.confusion.classes();
  const std::size_t kept = to_size(divide_up(recalls_to_keep, std::max<Index>(classes, 1)));
  if (history.validations.size() % kept == 0) drop_old_recalls(history, kept);
}

MILLRACE_HOT_API CurvePoint& curve_point_of(History& history, Index step) {
  std::vector<CurvePoint>& curve = history.curve;
  if (to_size((step - 1) / history.steps_per_point) == most_curve_points) {
    for (std::size_t i = 0; i < most_curve_points / 2; ++i) {
      const CurvePoint first = curve[2 * i];
      CurvePoint& merged = curve[i] = curve[2 * i + 1];
      merged.samples += first.samples;
      merged.loss += first.loss;
      merged.seconds += first.seconds;
      merged.seconds_waiting += first.seconds_waiting;
    }
    curve.resize(most_curve_points / 2);
    history.steps_per_point *= 2;
  }
  const std::size_t place = to_size((step - 1) / history.steps_per_point);
  if (place == curve.size()) curve.emplace_back();
  return curve[place];
}

}  // namespace millrace::detail
