#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/evaluation/evaluation_sums.hpp>

namespace millrace::detail {

MILLRACE_API void OutputSums::add(const OutputSums& other) {
  loss += other.loss;
  if (confusion.classes() == 0) confusion = ConfusionMatrix(other.confusion.classes(), other.confusion.class_names());
  for (const auto& [actual, predicted, count] : other.confusion.counts()) confusion.add(actual, predicted, count);
  for (std::size_t i = 0; i < other.labels.size(); ++i) {
    if (i == labels.size()) labels.push_back({other.labels[i].name});
    labels[i].true_positives += other.labels[i].true_positives;
    labels[i].false_positives += other.labels[i].false_positives;
    labels[i].false_negatives += other.labels[i].false_negatives;
  }
  width = std::max(width, other.width);
  outputs.insert(outputs.end(), other.outputs.begin(), other.outputs.end());
  targets.insert(targets.end(), other.targets.begin(), other.targets.end());
}

MILLRACE_HOT_API void EvaluationSums::measure(const std::vector<Metric>& wanted, std::size_t part,
                                              const AnyView& outputs, const AnyView& targets) {
  const auto widened = [](const AnyView& view) {
    std::vector<double> values(to_size(view.shape.elements()));
    view.element->widen(view.data, std::ssize(values), values.data());
    return values;
  };
  const OutputSums batch{.width = outputs.shape.back(), .outputs = widened(outputs), .targets = widened(targets)};
  const std::size_t count = to_size(outputs.shape[0]);
  const auto of = [&](Metric::Values all, std::size_t sample) {
    return all.subspan(sample * (all.size() / count), all.size() / count);
  };
  bool keeps_values = false;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i].output != part) continue;
    keeps_values = keeps_values || wanted[i].of_all;
    for (std::size_t sample = 0; sample < count && !wanted[i].of_all; ++sample) {
      const double value = wanted[i].of_sample(of(batch.outputs, sample), of(batch.targets, sample));
      if (!std::isnan(value)) metrics[i] += {value, 1};
    }
  }
  if (keeps_values) parts[part].add(batch);
}

MILLRACE_API void EvaluationSums::add(const EvaluationSums& other) {
  samples += other.samples;
  parts.resize(std::max(parts.size(), other.parts.size()));
  for (std::size_t k = 0; k < other.parts.size(); ++k) parts[k].add(other.parts[k]);
  metrics.resize(std::max(metrics.size(), other.metrics.size()));
  for (std::size_t i = 0; i < other.metrics.size(); ++i) metrics[i] += other.metrics[i];
}

MILLRACE_API Evaluation EvaluationSums::result(const std::vector<Metric>& wanted) const {
  Evaluation all{samples};
  for (std::size_t k = 0; k < parts.size(); ++k) {
    const OutputSums& part = parts[k];
    all.loss += part.loss.mean();
    if (parts.size() > 1) all.metrics.push_back({text("loss_", k), part.loss.mean()});
    if (part.confusion.classes() == 0) continue;
    if (parts.size() > 1) {
      all.metrics.push_back({text("accuracy_", k), part.confusion.accuracy()});
      all.metrics.push_back({text("f1_", k), part.confusion.mean_f1()});
    }
    if (all.confusion.classes() > 0) continue;
    all.confusion = part.confusion;
    all.labels = part.labels;
    if (part.confusion.total() > 0) all.accuracy = part.confusion.accuracy();
  }
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const Metric& metric = wanted[i];
    const OutputSums& part = parts[metric.output];
    const double value =
        metric.of_all ? metric.of_all(part.outputs, part.targets, part.width) : metrics[i].sum / metrics[i].weight;
    all.metrics.push_back(
        {part_name(metric.name, metric.output, parts.size()), metric.finish ? metric.finish(value) : value});
  }
  return all;
}

MILLRACE_API void check_metrics(const std::vector<Metric>& metrics, std::size_t losses) {
  for (const Metric& metric : metrics) {
    if (!metric.of_sample && !metric.of_all) fail("the metric \"", metric.name, "\" has neither of_sample nor of_all");
    if (metric.output >= losses)
      fail("the metric \"", metric.name, "\" is on output ", metric.output, ", but there are ", losses,
           " loss(es), counted from 0");
  }
}

}  // namespace millrace::detail
