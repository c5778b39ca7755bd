#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/report/chart.hpp>
#include <numeric>
#include <string>
#include <vector>

// How one output of a regression compares with its targets, over consecutive samples.
namespace millrace::detail::html {

inline std::string error_histogram(const std::vector<double>& errors) {
  constexpr std::size_t bins = 30;
  const auto [lowest, highest] = std::minmax_element(errors.begin(), errors.end());
  const double width = (*highest - *lowest) / bins;
  std::vector<double> counts(bins);
  for (const double error : errors)
    ++counts[width > 0 ? std::min(static_cast<std::size_t>((error - *lowest) / width), bins - 1) : 0];
  Series outline{"samples"};
  for (std::size_t bin = 0; bin < bins; ++bin) {
    const double left = *lowest + width * static_cast<double>(bin);
    outline.points.insert(outline.points.end(),
                          {{left, 0}, {left, counts[bin]}, {left + width, counts[bin]}, {left + width, 0}});
  }
  return chart({outline}, "target less output", false, true);
}

/// Plots the errors' autocorrelation, with the 95% confidence band of white noise. Correlations outside the band show
/// dynamics that the model has missed.
inline std::string error_autocorrelation(const std::vector<Point>& fit, double mean, double count) {
  const auto covariance = [&](std::size_t lag) {
    double sum = 0;
    for (std::size_t i = lag; i < fit.size(); ++i) {
      const double product = (fit[i].x - fit[i].y - mean) * (fit[i - lag].x - fit[i - lag].y - mean);
      sum += std::isfinite(product) ? product : 0;
    }
    return sum;
  };
  Series correlation{"correlation", {}, true};
  for (std::size_t lag = 0; lag < std::min<std::size_t>(fit.size(), 31); ++lag)
    correlation.points.push_back({static_cast<double>(lag), covariance(lag) / covariance(0)});
  const double last = correlation.points.back().x;
  const double limit = 1.96 / std::sqrt(count);
  return chart({correlation, {"95% of white noise", {{0, limit}, {last, limit}, {last, -limit}, {0, -limit}}}}, "lag");
}

// In these two, each point is a target and the output for it. A missing target is NaN.

/// A card with the outputs against the targets, and their correlation.
inline std::string regression_plot(const std::vector<Point>& fit, const std::string& of) {
  Series pairs{"samples", {}, true, false};
  Point mean{0, 0};
  for (const Point& point : fit) {
    if (!std::isfinite(point.x - point.y)) continue;
    pairs.points.push_back(point);
    mean = {mean.x + point.x, mean.y + point.y};
  }
  if (pairs.points.empty()) return {};
  const auto count = static_cast<double>(pairs.points.size());
  mean = {mean.x / count, mean.y / count};
  Point squares{0, 0};
  double product = 0;
  Point range{mean.x, mean.x};
  for (const auto& [x, y] : pairs.points) {
    squares = {squares.x + (x - mean.x) * (x - mean.x), squares.y + (y - mean.y) * (y - mean.y)};
    product += (x - mean.x) * (y - mean.y);
    range = {std::min(range.x, x), std::max(range.y, x)};
  }
  const double correlation = product / std::sqrt(squares.x * squares.y);
  const Series ideal{"output = target", {{range.x, range.x}, {range.y, range.y}}};
  return card(text("Regression", of, std::isfinite(correlation) ? ": R = " + fixed(correlation, 6) : ""),
              chart({pairs, ideal}, "target"));
}

inline std::string fit_plots(const std::vector<Point>& fit, const std::string& of) {
  std::vector<Series> response{{"target"}, {"output"}};
  std::vector<double> errors;
  for (std::size_t i = 0; i < fit.size(); ++i) {
    response[0].points.push_back({static_cast<double>(i), fit[i].x});
    response[1].points.push_back({static_cast<double>(i), fit[i].y});
    if (std::isfinite(fit[i].x - fit[i].y)) errors.push_back(fit[i].x - fit[i].y);
  }
  if (errors.empty()) return {};
  const auto count = static_cast<double>(errors.size());
  const double mean_error = std::accumulate(errors.begin(), errors.end(), 0.0) / count;
  return card("Response" + of, chart(response, "sample")) + regression_plot(fit, of) +
         card("Error histogram" + of, error_histogram(errors)) +
         card("Error autocorrelation" + of, error_autocorrelation(fit, mean_error, count));
}

}  // namespace millrace::detail::html
