#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/nn/losses/loss.hpp>
#include <millrace/train/evaluation.hpp>
#include <millrace/train/metrics.hpp>
#include <span>
#include <vector>

namespace millrace::detail {

/// An evaluation as sums and counts, which add up exactly over batches and over replicas.
struct Tally {
  Index samples = 0;
  LossTotal loss{};
  ConfusionMatrix confusion{};
  std::vector<LossTotal> metrics{};

  /// Counts the class with the highest score in each row. An ignored label is negative.
  template <class T>
  void count_classes(const Tensor<T>& scores, std::span<const Label> labels) {
    const Index width = scores.shape().back();
    const T* row = scores.data();
    for (const Label label : labels) {
      if (label >= 0) confusion.add(label, std::max_element(row, row + width) - row);
      row += width;
    }
  }

  /// Counts each score as a decision of its own, between the classes 0 and 1.
  template <class T>
  void count_classes(const Tensor<T>& scores, std::span<const T> targets) {
    for (std::size_t i = 0; i < targets.size(); ++i) confusion.add(targets[i] > T(0.5) ? 1 : 0, scores[i] > 0 ? 1 : 0);
  }

  void measure(const std::vector<Metric>& wanted, const std::vector<double>& outputs,
               const std::vector<double>& targets, std::size_t count) {
    const auto of = [&](Metric::Values all, std::size_t sample) {
      return all.subspan(sample * (all.size() / count), all.size() / count);
    };
    for (std::size_t i = 0; i < wanted.size() * count; ++i) {
      const double value = wanted[i / count].of_sample(of(outputs, i % count), of(targets, i % count));
      if (!std::isnan(value)) metrics[i / count] += {value, 1};
    }
  }

  [[gnu::cold]] void add(const Tally& other) {
    samples += other.samples;
    loss += other.loss;
    if (confusion.classes() == 0) confusion = ConfusionMatrix(other.confusion.classes(), other.confusion.class_names());
    for (const auto& [actual, predicted, count] : other.confusion.counts()) confusion.add(actual, predicted, count);
    metrics.resize(std::max(metrics.size(), other.metrics.size()));
    for (std::size_t i = 0; i < other.metrics.size(); ++i) metrics[i] += other.metrics[i];
  }

  [[gnu::cold]] Evaluation result(const std::vector<Metric>& wanted) const {
    Evaluation all{samples, loss.mean(), std::nullopt, confusion};
    if (confusion.total() > 0) all.accuracy = confusion.accuracy();
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const double mean = metrics[i].sum / metrics[i].weight;
      all.metrics.push_back({wanted[i].name, wanted[i].finish ? wanted[i].finish(mean) : mean});
    }
    return all;
  }
};

}  // namespace millrace::detail
