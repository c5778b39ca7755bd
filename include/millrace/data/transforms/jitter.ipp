#pragma once

#include <array>
#include <cmath>
#include <millrace/core/linkage.hpp>
#include <millrace/data/transforms/jitter.hpp>

namespace millrace::detail {

MILLRACE_HOT_API std::size_t ColourChange::bands_among(std::size_t channels) const {
  if (channels > 4 && (saturation != 1 || hue != 0)) {
    warn("augment-bands", "augment's saturation and hue need RGB, so they do nothing to an image of ", channels,
         " channels; leave them at 0");
  }
  if (channels != 2 && channels != 4) return channels;
  if (!alpha && (brightness != 1 || contrast != 1)) {
    warn("augment-bands", "augment takes the last of ", channels, " channels for alpha, and leaves its brightness and ",
         "contrast alone; set alpha to false if it is a band such as infrared, or to true");
  }
  return alpha.value_or(true) ? channels - 1 : channels;
}

MILLRACE_HOT_API ColourPlan ColourChange::plan(Index channels, bool is_signal) const {
  if (changes_nothing()) return {};
  ColourPlan planned{has_rgb(to_size(channels), is_signal) ? 3 : 0,
                     static_cast<std::int32_t>(is_signal ? to_size(channels) : bands_among(to_size(channels))),
                     static_cast<float>(brightness * contrast), static_cast<float>(brightness * (1 - contrast))};
  if (planned.mixed == 0) return planned;
  const ColourMatrix mix = matrix(brightness * contrast, 0);
  for (std::size_t i = 0; i < 9; ++i) planned.mix[i / 3][i % 3] = static_cast<float>(mix[i / 3][i % 3]);
  return planned;
}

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
