#pragma once

#include <cmath>
#include <millrace/evaluation/evaluation_sums.hpp>

namespace millrace::detail {

MILLRACE_HOT_API void EvaluationSums::measure(const std::vector<Metric>& wanted, const AnyView& outputs,
                                              const AnyView& targets, std::size_t count) {
  const auto widened = [](const AnyView& view) {
    std::vector<double> values(to_size(view.shape.elements()));
    view.element->widen(view.data, std::ssize(values), values.data());
    return values;
  };
  const std::vector<double> all_outputs = widened(outputs);
  const std::vector<double> all_targets = widened(targets);
  const auto of = [&](Metric::Values all, std::size_t sample) {
    return all.subspan(sample * (all.size() / count), all.size() / count);
  };
  for (std::size_t i = 0; i < wanted.size() * count; ++i) {
    const double value = wanted[i / count].of_sample(of(all_outputs, i % count), of(all_targets, i % count));
    if (!std::isnan(value)) metrics[i / count] += {value, 1};
  }
}

MILLRACE_API void EvaluationSums::add(const EvaluationSums& other) {
  samples += other.samples;
  loss += other.loss;
  if (confusion.classes() == 0) confusion = ConfusionMatrix(other.confusion.classes(), other.confusion.class_names());
  for (const auto& [actual, predicted, count] : other.confusion.counts()) confusion.add(actual, predicted, count);
  metrics.resize(std::max(metrics.size(), other.metrics.size()));
  for (std::size_t i = 0; i < other.metrics.size(); ++i) metrics[i] += other.metrics[i];
}

MILLRACE_API Evaluation EvaluationSums::result(const std::vector<Metric>& wanted) const {
  Evaluation all{samples, loss.mean(), std::nullopt, confusion};
  if (confusion.total() > 0) all.accuracy = confusion.accuracy();
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const double mean = metrics[i].sum / metrics[i].weight;
    all.metrics.push_back({wanted[i].name, wanted[i].finish ? wanted[i].finish(mean) : mean});
  }
  return all;
}

}  // namespace millrace::detail
