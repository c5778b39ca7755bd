#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <millrace/report/html.hpp>
#include <string>
#include <vector>

namespace millrace::detail::html {

struct Point {
  double x;
  double y;
};

struct Series {
  std::string name;
  std::vector<Point> points{};
  bool dots = false;
  bool line = true;
};

/// Maps values to positions from 0 to 1 along an axis, and chooses round numbers for the ticks.
class Axis {
 public:
  Axis(double low, double high, bool may_be_logarithmic)
      : logarithmic_(may_be_logarithmic && low > 0 && high > 30 * low) {
    low_ = logarithmic_ ? std::log10(low) : low;
    high_ = logarithmic_ ? std::log10(high) : high;
    if (high_ - low_ <= 1e-9 * std::abs(high_)) {
      const double margin = high_ != 0 ? std::abs(high_) / 10 : 1;
      low_ -= margin;
      high_ += margin;
    }
    const double rough = (high_ - low_) / 5;
    step_ = std::pow(10, std::floor(std::log10(rough)));
    for (const double factor : {2.0, 2.5, 2.0}) step_ *= step_ < rough ? factor : 1;
    if (logarithmic_) step_ = std::ceil(step_);
  }

  double share(double value) const { return ((logarithmic_ ? std::log10(value) : value) - low_) / (high_ - low_); }

  std::vector<double> marks() const {
    std::vector<double> all;
    const double first = std::ceil(low_ / step_ - 1e-9);
    for (int i = 0; i < 12 && (first + i) * step_ <= high_ + 1e-9 * step_; ++i) {
      const double mark = (first + i) * step_;
      all.push_back(logarithmic_ ? std::pow(10, mark) : mark);
    }
    return all;
  }

 private:
  bool logarithmic_;
  double low_;
  double high_;
  double step_;
};

inline std::string key(std::size_t colour, std::string_view name) {
  return text(R"(<span class=key><i style="background:var(--c)", colour % 6, ")\"></i>", escaped(name), "</span>");
}

/// Draws lines or dots as SVG, with a legend. The result is empty if there is no finite point.
inline std::string chart(const std::vector<Series>& all, std::string_view x_name, bool may_be_logarithmic = false,
                         bool from_zero = false) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  Point low{infinity, from_zero ? 0 : infinity};
  Point high{-infinity, -infinity};
  for (const Series& series : all) {
    for (const auto& [x, y] : series.points) {
      if (!std::isfinite(x + y)) continue;
      low = {std::min(low.x, x), std::min(low.y, y)};
      high = {std::max(high.x, x), std::max(high.y, y)};
    }
  }
  if (low.x > high.x) return {};
  const Axis across(low.x, high.x, false);
  const Axis up(low.y, high.y, may_be_logarithmic);
  const auto x_of = [&](double x) { return fixed(56 + 484 * across.share(x), 1); };
  const auto y_of = [&](double y) { return fixed(206 - 196 * up.share(y), 1); };

  std::string out = R"(<svg viewBox="0 0 560 244" role=img>)";
  for (const double y : up.marks()) {
    out += text("<line x1=56 x2=540 y1=", y_of(y), " y2=", y_of(y), " /><text x=50 dy=4 text-anchor=end y=", y_of(y),
                '>', significant(y, 6), "</text>");
  }
  for (const double x : across.marks())
    out += text("<text y=224 text-anchor=middle x=", x_of(x), '>', significant(x, 9), "</text>");
  out += text("<text x=298 y=241 text-anchor=middle>", escaped(x_name), "</text>");
  std::string keys;
  for (std::size_t i = 0; i < all.size(); ++i) {
    std::string places;
    out += text(R"(<g style="color:var(--c)", i % 6, ")\" fill=currentColor>");
    for (const auto& [x, y] : all[i].points) {
      if (!std::isfinite(x + y)) continue;
      places += text(x_of(x), ',', y_of(y), ' ');
      if (!all[i].dots && all[i].points.size() > 1) continue;
      out += text("<circle r=", all[i].line ? "3" : "1.5", " cx=", x_of(x), " cy=", y_of(y), "><title>",
                  significant(x, 9), ": ", significant(y, 5), "</title></circle>");
    }
    out += text(R"(<polyline stroke=currentColor points=")", all[i].line ? places : "", "\"/></g>");
    if (!all[i].points.empty()) keys += key(i, all[i].name);
  }
  return text(out, "</svg>", keys);
}

}  // namespace millrace::detail::html
