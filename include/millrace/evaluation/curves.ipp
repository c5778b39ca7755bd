#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <millrace/core/error.hpp>
#include <millrace/evaluation/curves.hpp>
#include <utility>

namespace millrace {
namespace detail {

/// For each distinct score from the highest down, the negatives (x) and the positives (y) that reach it.
inline std::vector<Curve::Point> counts_by_threshold(std::span<const double> scores, std::span<const double> truth) {
  if (scores.size() != truth.size())
    fail<ShapeError>("there are ", scores.size(), " scores for ", truth.size(), " targets");
  std::vector<std::pair<double, bool>> ranked;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    if (std::isnan(scores[i])) fail<DataError>("score ", i, " is NaN; look for a NaN in the input");
    if (!std::isnan(truth[i])) ranked.emplace_back(scores[i], truth[i] > 0.5);
  }
  std::sort(ranked.begin(), ranked.end(), std::greater<>());
  std::vector<Curve::Point> counts{{std::numeric_limits<double>::infinity(), 0, 0}};
  for (const auto& [score, is_positive] : ranked) {
    if (counts.size() == 1 || score != counts.back().threshold)
      counts.push_back({score, counts.back().x, counts.back().y});
    ++(is_positive ? counts.back().y : counts.back().x);
  }
  return counts;
}

}  // namespace detail

MILLRACE_API Curve roc_curve(std::span<const double> scores, std::span<const double> truth) {
  Curve curve{detail::counts_by_threshold(scores, truth)};
  const Curve::Point all = curve.points.back();
  if (all.x == 0 || all.y == 0) return {{}, std::numeric_limits<double>::quiet_NaN()};
  Curve::Point before = curve.points[0];
  for (Curve::Point& point : curve.points) {
    point = {point.threshold, point.x / all.x, point.y / all.y};
    curve.area += (point.x - before.x) * (point.y + before.y) / 2;
    before = point;
  }
  return curve;
}

MILLRACE_API Curve precision_recall_curve(std::span<const double> scores, std::span<const double> truth) {
  Curve curve{detail::counts_by_threshold(scores, truth)};
  const double positives = curve.points.back().y;
  if (positives == 0) return {{}, std::numeric_limits<double>::quiet_NaN()};
  double recall_before = 0;
  for (Curve::Point& point : curve.points) {
    point = {point.threshold, point.y / positives, point.x + point.y > 0 ? point.y / (point.x + point.y) : 1};
    curve.area += (point.x - std::exchange(recall_before, point.x)) * point.y;
  }
  return curve;
}

}  // namespace millrace
