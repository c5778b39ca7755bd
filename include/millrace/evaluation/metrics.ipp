#pragma once

#include <cmath>
#include <cstddef>
#include <millrace/evaluation/metrics.hpp>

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

MILLRACE_API Metric rmse() {
  return {"rmse",
          [](Metric::Values output, Metric::Values target) {
            if (output.size() != target.size()) detail::fail("rmse needs a target for each output");
            double sum = 0;
            double count = 0;
            for (std::size_t i = 0; i < output.size(); ++i) {
              if (std::isnan(target[i])) continue;
              sum += std::isnan(output[i]) ? HUGE_VAL : (output[i] - target[i]) * (output[i] - target[i]);
              ++count;
            }
            return sum / count;
          },
          [](double mean) { return std::sqrt(mean); }, false};
}

}  // namespace millrace
