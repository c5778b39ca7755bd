#pragma once

#include <millrace/core/error.hpp>
#include <millrace/core/index.hpp>
#include <millrace/evaluation/confusion_matrix.hpp>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace millrace {

struct NamedValue {
  std::string name;
  double value = 0;
};

/// How a model did on a datastore. It prints as a line, and a table if there are up to 32 classes.
struct Evaluation {
  Index samples = 0;
  double loss = 0;                    ///< the mean over all samples, whatever the batch size
  std::optional<double> accuracy{};   ///< set if the targets are classes
  ConfusionMatrix confusion{};        ///< empty unless the targets are classes
  std::vector<NamedValue> metrics{};  ///< the metrics that were asked for
  std::string loss_name{};            ///< set where `evaluate` chose the loss

  /// Lists "loss" first. If the targets are classes, "accuracy" follows, and then "precision", "recall", "f1" and
  /// "iou", which are means over the classes. The metrics come last.
  std::vector<NamedValue> measures() const;

  bool has(std::string_view name) const;

  /// One of the `measures`.
  double measure(std::string_view name) const;
};

std::ostream& operator<<(std::ostream& out, const Evaluation& result);

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/evaluation/evaluation.ipp>
#endif
