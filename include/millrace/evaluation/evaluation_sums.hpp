#pragma once

#include <algorithm>
#include <cstddef>
#include <millrace/evaluation/evaluation.hpp>
#include <millrace/evaluation/metrics.hpp>
#include <millrace/nn/losses/loss.hpp>
#include <span>
#include <vector>

namespace millrace::detail {

/// What an evaluation has counted for one loss.
struct OutputSums {
  LossTotal loss{};
  ConfusionMatrix confusion{};
  std::vector<LabelMeasures> labels{};

  // All the samples' values, if a metric needs them.
  Index width = 0;
  std::vector<double> outputs{};
  std::vector<double> targets{};

  /// Counts the class with the highest score in each row. An ignored label is negative.
  template <class T>
  void count_classes(const Tensor<T>& scores, std::span<const Label> wanted) {
    const Index classes = scores.shape().back();
    const T* row = scores.data();
    for (const Label label : wanted) {
      if (label >= 0) confusion.add(label, std::max_element(row, row + classes) - row);
      row += classes;
    }
  }

  /// Counts each score as a decision of its own, between the classes 0 and 1.
  template <class T>
  void count_classes(const Tensor<T>& scores, std::span<const T> wanted) {
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const bool is_true = wanted[i] > T(0.5);
      const bool is_predicted = scores[i] > 0;
      confusion.add(is_true ? 1 : 0, is_predicted ? 1 : 0);
      if (labels.empty()) continue;
      LabelMeasures& label = labels[i % labels.size()];
      if (is_predicted) ++(is_true ? label.true_positives : label.false_positives);
      if (is_true && !is_predicted) ++label.false_negatives;
    }
  }

  void add(const OutputSums& other);
};

/// An evaluation as sums and counts, which add up exactly over batches and over replicas.
struct EvaluationSums {
  Index samples = 0;
  std::vector<OutputSums> parts{};  // one for each loss
  std::vector<LossTotal> metrics{};

  /// Adds a batch to each metric of one loss.
  void measure(const std::vector<Metric>& wanted, std::size_t part, const AnyView& outputs, const AnyView& targets);

  void add(const EvaluationSums& other);
  Evaluation result(const std::vector<Metric>& wanted) const;
};

/// Refuses a metric that has no function, or is for a loss beyond the last.
void check_metrics(const std::vector<Metric>& metrics, std::size_t losses);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/evaluation/evaluation_sums.ipp>
#endif
