#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <millrace/data/transforms/resample.hpp>

// Any image, mask or signal as an 8-bit RGB picture.
namespace millrace {

/// Red, green and blue, from 0 to 255.
using Color = std::array<std::uint8_t, 3>;

/// A colour for each class, with neighbouring labels far apart in hue. A negative label is grey.
Color class_color(Index label);

namespace detail {

using Picture = Tensor<std::uint8_t>;

/// The values that are shown as black and as white: 0 and 255 for bytes, 0 and 1 if the values lie about in that range,
/// and otherwise the lowest and the highest value.
template <class T>
std::array<double, 2> shown_range(const Tensor<T>& values) {
  if (std::is_same_v<T, std::uint8_t>) return {0, 255};
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  for (const T stored : values) {
    const auto value = static_cast<double>(stored);
    if (!std::isfinite(value)) continue;
    low = std::min(low, value);
    high = std::max(high, value);
  }
  if (low >= -0.25 && high <= 1.25) return {0, 1};
  return {low, high > low ? high : low + 1};
}

/// Of more than four channels, the first three are shown.
template <class T>
Picture picture_of_image(const Tensor<T>& image) {
  const auto [low, high] = shown_range(image);
  const Index channels = image.shape().rank() == 3 ? image.shape()[2] : 1;
  Picture picture({image.shape()[0], image.shape()[1], 3});
  for (Index i = 0; i < to_index(picture.size()); ++i) {
    const auto value = static_cast<double>(image[i / 3 * channels + (channels < 3 ? 0 : i % 3)]);
    picture[i] = saturated<std::uint8_t>((value - low) / (high - low) * 255);
  }
  return picture;
}

template <std::integral T>
Picture picture_of_mask(const Tensor<T>& mask) {
  Picture picture({mask.shape()[0], mask.shape()[1], 3});
  for (std::size_t i = 0; i < picture.size() / 3; ++i)
    std::copy_n(class_color(static_cast<Index>(mask[i])).begin(), 3, &picture[3 * i]);
  return picture;
}

/// Plots up to eight channels, one above another. A column spans all the values that fall in it, so no spike is lost.
template <class T>
Picture picture_of_signal(const Tensor<T>& signal, Index height, Index width) {
  const auto [low, high] = shown_range(signal);
  const Index length = signal.shape()[0];
  const Index channels = to_index(signal.size()) / length;
  const Index lanes = std::min<Index>(channels, 8);
  const Index lane_height = height / lanes;
  Picture picture({height, width, 3});
  for (Index lane = 0; lane < lanes; ++lane) {
    const Color colour = class_color(lane);
    const auto row_at = [&, bottom = low, span = high - low](Index place) {
      const double share = (static_cast<double>(signal[std::min(place, length - 1) * channels + lane]) - bottom) / span;
      return (lane + 1) * lane_height - 1 -
             std::min<Index>(saturated<std::uint16_t>(share * static_cast<double>(lane_height - 1)), lane_height - 1);
    };
    for (Index x = 0; x < width; ++x) {
      Interval rows{height, 0};
      for (Index place = x * length / width; place <= (x + 1) * length / width; ++place) {
        rows = {std::min(rows.begin, row_at(place)), std::max(rows.end, row_at(place) + 1)};
      }
      for (Index y = rows.begin; y < rows.end; ++y) std::copy_n(colour.begin(), 3, &picture(y, x, 0));
    }
  }
  return picture;
}

#if defined(MILLRACE_COMPILED)
extern template Picture picture_of_image(const Tensor<std::uint8_t>&);
extern template Picture picture_of_image(const Tensor<float>&);
#endif

/// Resizes a picture so that its longer side is `size`, keeping its proportions. Enlarged pixels stay sharp.
Picture fitted(const Picture& picture, Index size);

void paste(Picture& onto, Index top, Index left, const Picture& picture);

}  // namespace detail

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/pictures/display.ipp>
#endif
