#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/core/linkage.hpp>
#include <millrace/data/views/pixel_counts.hpp>

namespace millrace {

MILLRACE_API std::vector<double> class_weights(const std::vector<LabelCount>& counts, double power) {
  std::vector<double> present;
  for (const LabelCount& label : counts) {
    if (label.count > 0) present.push_back(static_cast<double>(label.count));
  }
  if (present.empty()) detail::fail<DataError>("no class has any samples or pixels to weigh");
  std::sort(present.begin(), present.end());
  const double median = (present[(present.size() - 1) / 2] + present[present.size() / 2]) / 2;
  std::vector<double> weights;
  weights.reserve(counts.size());
  for (const LabelCount& label : counts)
    weights.push_back(label.count > 0 ? std::pow(median / static_cast<double>(label.count), power) : 0);
  return weights;
}

}  // namespace millrace
