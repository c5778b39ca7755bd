#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace workloads {

/// The median time of `step`, over at least `budget` seconds after a warm-up.
double median_seconds(double budget, const auto& step) {
  for (int warm_up = 0; warm_up < 4; ++warm_up) step();
  std::vector<double> times;
  double spent = 0;
  while (times.size() < 5 || spent < budget) {
    const auto start = std::chrono::steady_clock::now();
    step();
    times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    spent += times.back();
  }
  std::sort(times.begin(), times.end());
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

}  // namespace workloads
