#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <millrace/evaluation/predictions.hpp>
#include <millrace/report/fit_plots.hpp>
#include <string>
#include <utility>
#include <vector>

// Plots of a model's predictions against their targets, in any order of the samples.
namespace millrace::detail::html {

/// The end of a card's title.
inline std::string of_output(std::size_t output, std::size_t outputs) {
  return outputs > 1 ? text(" at output ", output) : "";
}

/// Leaves out the points that lie too close to the one before to be seen.
inline Series series_of(const Curve& curve, const std::string& name) {
  Series series{text(name, ": area ", fixed(curve.area, 3))};
  for (const Curve::Point& point : curve.points) {
    const bool is_seen =
        series.points.empty() ||
        std::abs(point.x - series.points.back().x) + std::abs(point.y - series.points.back().y) > 0.004;
    if (is_seen || &point == &curve.points.back()) series.points.push_back({point.x, point.y});
  }
  return series;
}

/// Of two classes it shows the second. Of more than six, it shows those with the least area under the ROC curve.
inline std::string curve_plots(const OutputPredictions& output, const std::string& of) {
  constexpr std::size_t most_curves = 6;
  const Index width = std::ssize(output.names);
  std::vector<std::pair<double, Index>> areas;
  for (Index column = output.kind == PredictionKind::classes && width == 2 ? 1 : 0; column < width; ++column) {
    if (const double area = output.roc_curve(column).area; !std::isnan(area)) areas.emplace_back(area, column);
  }
  const std::string note = areas.size() > most_curves
                               ? text("<p>These are the ", most_curves, " worst of ", areas.size(), " curves.</p>")
                               : "";
  std::sort(areas.begin(), areas.end());
  areas.resize(std::min(areas.size(), most_curves));
  std::vector<Series> roc;
  std::vector<Series> precision;
  for (const auto& [area, column] : areas) {
    roc.push_back(series_of(output.roc_curve(column), output.names[to_size(column)]));
    precision.push_back(series_of(output.precision_recall_curve(column), output.names[to_size(column)]));
  }
  return card("ROC curve" + of, chart(roc, "false positive rate", false, true) + note) +
         card("Precision against recall" + of, chart(precision, "recall", false, true) + note);
}

/// Each of the first four columns of values, against its targets.
inline std::string scatter_plots(const OutputPredictions& output, const std::string& of) {
  const Index width = output.values.shape()[1];
  std::string cards;
  for (Index column = 0; column < std::min<Index>(width, 4); ++column) {
    std::vector<Point> fit(to_size(output.values.shape()[0]));
    for (std::size_t row = 0; row < fit.size(); ++row)
      fit[row] = {output.targets(row, column), output.values(row, column)};
    cards += regression_plot(fit, text(width > 1 ? text(" of column ", column) : "", of));
  }
  return cards;
}

}  // namespace millrace::detail::html
