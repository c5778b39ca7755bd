#pragma once

#include <functional>
#include <millrace/core/any_integer.hpp>
#include <millrace/core/error.hpp>
#include <millrace/core/linkage.hpp>
#include <optional>
#include <span>
#include <string>

namespace millrace {

/// A measure that is a mean over the samples.
struct Metric {
  using Values = std::span<const double>;

  std::string name;
  /// Computes the metric from one sample's output and target. Labels use the model's class numbers, and an ignored
  /// label is negative. Return NaN to leave the sample out.
  std::function<double(Values output, Values target)> of_sample;
  std::function<double(double mean)> finish{};  ///< optional: applied to the mean
  std::optional<bool> higher_is_better{};  ///< for early stopping and the like, which otherwise guess, with a warning
};

/// The share of labels that are among the `k` highest scores. It is named "top_5" and so on.
Metric top_k(Extent k);

/// The root of the mean squared error, named "rmse". A target that is NaN is left out.
Metric rmse();

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/evaluation/metrics.ipp>
#endif
