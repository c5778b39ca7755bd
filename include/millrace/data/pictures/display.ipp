#pragma once

#include <millrace/core/linkage.hpp>
#include <millrace/data/pictures/display.hpp>

namespace millrace {

MILLRACE_HOT_API Color class_color(Index label) {
  if (label < 0) return {128, 128, 128};
  Color colour{};
  for (std::size_t c = 0; c < 3; ++c) {
    const double turn = 2.399963 * static_cast<double>(label) - 2.094395 * static_cast<double>(c);  // the golden angle
    colour[c] = detail::saturated<std::uint8_t>(140 + (label % 2 == 0 ? 115 : 95) * std::cos(turn));
  }
  return colour;
}

}  // namespace millrace

namespace millrace::detail {

MILLRACE_API Picture fitted(const Picture& picture, Index size) {
  const Pixels pixels = pixels_of(picture);
  const Index longer = std::max(pixels.height, pixels.width);
  return resampled(pixels, std::max<Index>(pixels.height * size / longer, 1),
                   std::max<Index>(pixels.width * size / longer, 1),
                   size > longer ? Interpolation::nearest : Interpolation::bilinear, true, nullptr);
}

MILLRACE_API void paste(Picture& onto, Index top, Index left, const Picture& picture) {
  pixels_of(picture).copy_to(&onto(top, left, 0), onto.shape()[1] * 3);
}

}  // namespace millrace::detail
