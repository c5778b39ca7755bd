#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <millrace/evaluation/curves.hpp>
#include <millrace/evaluation/metrics.hpp>
#include <vector>

namespace millrace {

MILLRACE_API Metric top_k(Extent k) {
  detail::check_option(k > 0, "top_k's k", k, "positive");
  return {detail::text("top_", k),
          [k](Metric::Values output, Metric::Values labels) {
            const std::size_t classes = output.size() / labels.size();
            double hits = 0;
            double counted = 0;
            for (std::size_t row = 0; row < labels.size(); ++row) {
              if (labels[row] < 0) continue;
              const Metric::Values scores = output.subspan(row * classes, classes);
              const auto label = static_cast<std::size_t>(labels[row]);
              if (classes < 2 || label >= classes)
                detail::fail("top_k needs a score for each class, and labels as targets");
              int ahead = 0;  // of equal scores the first wins, as it does for the accuracy
              for (std::size_t i = 0; i < classes; ++i) {
                const bool behind = i < label ? scores[i] < scores[label] : scores[i] <= scores[label];
                ahead += behind ? 0 : 1;
              }
              hits += ahead < k ? 1 : 0;
              ++counted;
            }
            return hits / counted;
          },
          {},
          true};
}

namespace detail {

/// The mean of `cost(error)` over one sample's targets.
inline double mean_error(const char* metric, Metric::Values output, Metric::Values target, double (*cost)(double)) {
  if (output.size() != target.size()) fail(metric, " needs a target for each output");
  double sum = 0;
  double count = 0;
  for (std::size_t i = 0; i < output.size(); ++i) {
    if (std::isnan(target[i])) continue;
    sum += std::isnan(output[i]) ? HUGE_VAL : cost(output[i] - target[i]);
    ++count;
  }
  return sum / count;
}

using ColumnMeasure = double (*)(Metric::Values outputs, Metric::Values targets);

/// The mean of a measure over the columns from `first` on, leaving out those for which it is NaN.
inline double mean_over_columns(Metric::Values outputs, Metric::Values targets, std::size_t width, std::size_t first,
                                ColumnMeasure measure) {
  const auto column_of = [&](Metric::Values table, std::size_t column) {
    std::vector<double> values;
    for (std::size_t i = column; i < table.size(); i += width) values.push_back(table[i]);
    return values;
  };
  double sum = 0;
  double count = 0;
  for (std::size_t column = first; column < width; ++column) {
    const double value = measure(column_of(outputs, column), column_of(targets, column));
    sum += std::isnan(value) ? 0 : value;
    count += std::isnan(value) ? 0 : 1;
  }
  return sum / count;
}

inline double determination(Metric::Values outputs, Metric::Values targets) {
  double mean = 0;
  double count = 0;
  for (const double target : targets) mean += std::isnan(target) ? 0 : (target - mean) / ++count;
  double errors = 0;
  double spread = 0;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (std::isnan(targets[i])) continue;
    errors += std::isnan(outputs[i]) ? HUGE_VAL : (outputs[i] - targets[i]) * (outputs[i] - targets[i]);
    spread += (targets[i] - mean) * (targets[i] - mean);
  }
  return spread > 0 ? 1 - errors / spread : std::numeric_limits<double>::quiet_NaN();
}

/// Scores against labels become log-probabilities against a column of 0 and 1 for each class.
inline double mean_area(Metric::Values outputs, Metric::Values targets, std::size_t width, ColumnMeasure area) {
  if (outputs.size() == targets.size()) {
    const auto stray =
        std::find_if(targets.begin(), targets.end(), [](double target) { return target < 0 || target > 1; });
    if (stray != targets.end())
      fail("the area under a curve needs classes or targets from 0 to 1, but this output has the target ", *stray);
    return mean_over_columns(outputs, targets, width, 0, area);
  }
  if (outputs.size() != targets.size() * width)
    fail("the area under a curve needs a target for each output or for each row of scores");
  std::vector<double> scores;
  std::vector<double> truth;
  for (std::size_t row = 0; row < targets.size(); ++row) {
    if (targets[row] < 0) continue;
    const Metric::Values own = outputs.subspan(row * width, width);
    const auto best = std::max_element(own.begin(), own.end());
    double others = 0;
    for (auto score = own.begin(); score != own.end(); ++score) others += score != best ? std::exp(*score - *best) : 0;
    for (std::size_t i = 0; i < width; ++i) {
      scores.push_back(own[i] - *best - std::log1p(others));
      truth.push_back(static_cast<double>(i) == targets[row] ? 1 : 0);
    }
  }
  return mean_over_columns(scores, truth, width, width == 2 ? 1 : 0, area);
}

inline Metric area_metric(const char* name, ColumnMeasure area) {
  return {.name = name,
          .higher_is_better = true,
          .of_all = [area](Metric::Values outputs, Metric::Values targets, Index width) {
            return mean_area(outputs, targets, to_size(width), area);
          }};
}

}  // namespace detail

MILLRACE_API Metric rmse() {
  return {"rmse",
          [](Metric::Values output, Metric::Values target) {
            return detail::mean_error("rmse", output, target, [](double error) { return error * error; });
          },
          [](double mean) { return std::sqrt(mean); }, false};
}

MILLRACE_API Metric mae() {
  return {"mae",
          [](Metric::Values output, Metric::Values target) {
            return detail::mean_error("mae", output, target, [](double error) { return std::abs(error); });
          },
          {},
          false};
}

MILLRACE_API Metric r_squared() {
  return {.name = "r2",
          .higher_is_better = true,
          .of_all = [](Metric::Values outputs, Metric::Values targets, Index width) {
            if (outputs.size() != targets.size()) detail::fail("r_squared needs a target for each output");
            return detail::mean_over_columns(outputs, targets, detail::to_size(width), 0, detail::determination);
          }};
}

MILLRACE_API Metric roc_auc() {
  return detail::area_metric("roc_auc",
                             [](Metric::Values scores, Metric::Values truth) { return roc_curve(scores, truth).area; });
}

MILLRACE_API Metric average_precision() {
  return detail::area_metric("average_precision", [](Metric::Values scores, Metric::Values truth) {
    return precision_recall_curve(scores, truth).area;
  });
}

}  // namespace millrace
