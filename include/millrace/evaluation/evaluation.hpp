#pragma once

#include <millrace/core/error.hpp>
#include <millrace/core/index.hpp>
#include <millrace/evaluation/confusion_matrix.hpp>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace millrace {

/// One measure of an `Evaluation`.
struct NamedValue {
  std::string name;  ///< as `Evaluation::measure` and `Watch` take it, such as "accuracy"
  double value = 0;  ///< over all the samples
};

/// The decisions on one label of a multi-label model, at a probability of 0.5. A measure is NaN where it would divide
/// by 0.
struct LabelMeasures {
  std::string name{};         ///< the label's, from the class names
  Index true_positives = 0;   ///< the samples that have the label, and were given it
  Index false_positives = 0;  ///< the samples that lack the label, but were given it
  Index false_negatives = 0;  ///< the samples that have the label, but were not given it

  /// The number of samples that have the label.
  Index count() const { return true_positives + false_negatives; }

  /// Of the samples that were given the label, the share that have it.
  double precision() const {
    return static_cast<double>(true_positives) / static_cast<double>(true_positives + false_positives);
  }

  /// Of the samples that have the label, the share that were given it.
  double recall() const { return static_cast<double>(true_positives) / static_cast<double>(count()); }

  /// The harmonic mean of the precision and the recall.
  double f1() const {
    return 2 * static_cast<double>(true_positives) / static_cast<double>(count() + true_positives + false_positives);
  }
};

/// How a model did on a datastore. It prints as a line, and a table if there are up to 32 classes.
///
/// With several losses, `loss` is their sum, and `accuracy`, `confusion` and `labels` are those of the first that has
/// classes. `metrics` then starts with "loss_0", "accuracy_0", "f1_0", "loss_1" and so on.
struct Evaluation {
  Index samples = 0;                    ///< how many the model was run on
  double loss = 0;                      ///< the mean over all samples, whatever the batch size
  std::optional<double> accuracy{};     ///< set if the targets are classes
  ConfusionMatrix confusion{};          ///< empty unless the targets are classes
  std::vector<NamedValue> metrics{};    ///< the metrics that were asked for
  std::string loss_name{};              ///< set where `evaluate` chose the loss
  std::vector<LabelMeasures> labels{};  ///< for a multi-label model with a flat output

  /// Lists "loss" first. If the targets are classes, "accuracy" follows, and then "precision", "recall", "f1" and
  /// "iou", which are means over the classes. The metrics come last.
  std::vector<NamedValue> measures() const;

  /// Whether one of the `measures` has this name.
  bool has(std::string_view name) const;

  /// One of the `measures`.
  double measure(std::string_view name) const;
};

/// Prints the measures, and for up to 32 classes a table.
std::ostream& operator<<(std::ostream& out, const Evaluation& result);

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/evaluation/evaluation.ipp>
#endif
