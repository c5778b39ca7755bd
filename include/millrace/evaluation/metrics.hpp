#pragma once

#include <cstddef>
#include <functional>
#include <millrace/core/any_integer.hpp>
#include <millrace/core/error.hpp>
#include <millrace/core/linkage.hpp>
#include <optional>
#include <span>
#include <string>

namespace millrace {

/// A measure that is a mean over the samples, or else a function of all of them.
struct Metric {
  /// Outputs or targets in row-major order. They last for one call.
  using Values = std::span<const double>;

  std::string name;  ///< for printing, and for `Evaluation::measure` and `Watch`
  /// Computes the metric from one sample's output and target. Labels use the model's class numbers, and an ignored
  /// label is negative. Return NaN to leave the sample out.
  std::function<double(Values output, Values target)> of_sample{};
  std::function<double(double mean)> finish{};  ///< optional: applied to the mean
  std::optional<bool> higher_is_better{};  ///< for early stopping and the like, which otherwise guess, with a warning
  /// In place of `of_sample`: computes the metric from all the samples' outputs and targets, which the evaluation then
  /// has to hold. `width` is the output's last axis.
  std::function<double(Values outputs, Values targets, Index width)> of_all{};
  /// Which of several outputs it measures, counted as the losses are. Its name then ends in "_0", "_1" and so on.
  std::size_t output = 0;
};

/// A metric for one of several outputs.
inline Metric on_output(std::size_t output, Metric metric) {
  metric.output = output;
  return metric;
}

/// The share of labels that are among the `k` highest scores. It is named "top_5" and so on.
Metric top_k(Extent k);

/// The root of the mean squared error, named "rmse". A target that is NaN is left out.
Metric rmse();

/// The mean absolute error, named "mae". A target that is NaN is left out.
Metric mae();

/// The coefficient of determination, named "r2": its mean over the output's last axis. A target that is NaN is left
/// out, and so is a column whose targets are all equal.
Metric r_squared();

/// The area of `roc_curve`, named "roc_auc". With two classes, it is that of class 1. Otherwise it is the mean over the
/// classes or labels that have a curve, each against the rest.
Metric roc_auc();

/// The area of `precision_recall_curve`, named "average_precision". It treats the classes as `roc_auc` does.
Metric average_precision();

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/evaluation/metrics.ipp>
#endif
