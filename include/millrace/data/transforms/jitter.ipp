#pragma once

#include <array>
#include <cmath>
#include <millrace/core/linkage.hpp>
#include <millrace/data/transforms/jitter.hpp>

namespace millrace::detail {

MILLRACE_HOT_API ColourMatrix ColourChange::matrix(double gain, double offset) const {
  constexpr std::array luma{0.299, 0.587, 0.114};
  const double level = (1 - std::cos(hue)) / 3;
  const double twist = std::sin(hue) * std::numbers::inv_sqrt3;
  const std::array turn{level + std::cos(hue), level - twist, level + twist};
  ColourMatrix m{};
  for (std::size_t column = 0; column < 3; ++column) {
    double grey = 0;
    for (std::size_t row = 0; row < 3; ++row) grey += luma[row] * turn[(column + 3 - row) % 3];
    for (std::size_t row = 0; row < 3; ++row)
      m[row][column] = gain * (saturation * turn[(column + 3 - row) % 3] + (1 - saturation) * grey);
    m[column][3] = offset;
  }
  return m;
}

}  // namespace millrace::detail
