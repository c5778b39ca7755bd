#pragma once

#include <algorithm>
#include <millrace/evaluation/evaluation.hpp>
#include <millrace/evaluation/metrics.hpp>
#include <millrace/nn/losses/loss.hpp>
#include <span>
#include <vector>

namespace millrace::detail {

/// An evaluation as sums and counts, which add up exactly over batches and over replicas.
struct EvaluationSums {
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

  /// Adds each metric of each of `count` samples.
  void measure(const std::vector<Metric>& wanted, const AnyView& outputs, const AnyView& targets, std::size_t count);

  void add(const EvaluationSums& other);

  Evaluation result(const std::vector<Metric>& wanted) const;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/evaluation/evaluation_sums.ipp>
#endif
