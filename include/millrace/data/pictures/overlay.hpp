#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <millrace/data/pictures/slices.hpp>
#include <vector>

namespace millrace {

/// The `orthogonal_slices` of a volume, under its mask or under a heat map. Class 0 is left untinted.
template <class T, class Over>
Tensor<std::uint8_t> overlay(const Tensor<T>& volume, const Tensor<Over>& over, const SliceOptions& options);

/// An image as RGB, tinted with the `class_color` of each pixel's label. Pixels with no label stay as they are. Of a
/// volume, it shows three orthogonal slices through the mask's foreground.
template <class T, std::integral Label>
Tensor<std::uint8_t> overlay(const Tensor<T>& image, const Tensor<Label>& mask, double opacity = 0.4) {
  const Shape& shape = image.shape();
  if (shape.rank() == 4) return overlay(image, mask, SliceOptions{.opacity = opacity});
  if (shape.rank() != 3 || mask.shape().squeezed() != Shape{shape[0], shape[1]}.squeezed()) {
    detail::fail<ShapeError>("cannot lay a mask of ", mask.shape(), " over an image of ", shape);
  }
  detail::check_option(opacity >= 0 && opacity <= 1, "the opacity", opacity, "from 0 to 1");
  detail::Picture picture = detail::picture_of_image(image);
  std::vector<Color> colours;
  for (std::size_t i = 0; i < mask.size(); ++i) {
    if (std::cmp_less(mask[i], 0)) continue;
    const std::size_t label = static_cast<std::size_t>(mask[i]) % 65536;
    while (colours.size() <= label) colours.push_back(class_color(detail::to_index(colours.size())));
    for (std::size_t c = 0; c < 3; ++c)
      picture[3 * i + c] =
          detail::saturated<std::uint8_t>((1 - opacity) * picture[3 * i + c] + opacity * colours[label][c]);
  }
  return picture;
}

/// An image as RGB under a heat map, which runs from blue at 0 or less to red at its peak. The map is height x width,
/// as `grad_cam` gives. One with channels, as `input_gradient` gives, shows each pixel's largest magnitude.
template <class T, std::floating_point Heat>
Tensor<std::uint8_t> overlay(const Tensor<T>& image, const Tensor<Heat>& map, double opacity = 0.5) {
  const Shape& shape = image.shape();
  if (shape.rank() == 4) return overlay(image, map, SliceOptions{.opacity = opacity});
  const Index rank = map.shape().rank();
  if (shape.rank() != 3 || rank < 2 || rank > 3 || map.shape()[0] != shape[0] || map.shape()[1] != shape[1] ||
      map.empty())
    detail::fail<ShapeError>("cannot lay a map of ", map.shape(), " over an image of ", shape);
  detail::check_option(opacity >= 0 && opacity <= 1, "the opacity", opacity, "from 0 to 1");
  std::vector<double> heat(detail::to_size(shape[0] * shape[1]));
  const std::size_t channels = map.size() / heat.size();
  for (std::size_t i = 0; i < map.size(); ++i)
    heat[i / channels] = std::max<double>(heat[i / channels], rank == 3 ? std::abs(map[i]) : map[i]);
  const double peak = *std::max_element(heat.begin(), heat.end());
  detail::Picture picture = detail::picture_of_image(image);
  for (std::size_t i = 0; i < picture.size(); ++i) {
    const double share = peak > 0 ? heat[i / 3] / peak : 0;
    const double colour = std::clamp(1.5 - std::abs(4 * share - 3 + static_cast<double>(i % 3)), 0.0, 1.0);
    picture[i] = detail::saturated<std::uint8_t>((1 - opacity) * picture[i] + opacity * 255 * colour);
  }
  return picture;
}

template <class T, class Over>
Tensor<std::uint8_t> overlay(const Tensor<T>& volume, const Tensor<Over>& over, const SliceOptions& options) {
  const Shape& shape = volume.shape();
  const Index rank = over.shape().rank();
  if (shape.rank() != 4 || rank < 3 || rank > 4 ||
      !std::equal(shape.begin(), shape.begin() + 3, over.shape().begin()) || over.empty() ||
      (std::integral<Over> && rank == 4 && over.shape()[3] != 1))
    detail::fail<ShapeError>("cannot lay a mask or map of ", over.shape(), " over a volume of ", shape);
  if constexpr (std::integral<Over>) {
    const detail::SliceLayout layout(shape, options, detail::foreground_center(over, shape));
    return overlay(layout.cut_image(volume), layout.cut_mask(over, Over{1}), options.opacity);
  } else {
    const auto is_cooler = [&](Over a, Over b) { return rank == 4 ? std::abs(a) < std::abs(b) : a < b; };
    const Index peak = std::max_element(over.begin(), over.end(), is_cooler) - over.begin();
    const detail::SliceLayout layout(shape, options,
                                     detail::voxel_at(rank == 4 ? peak / over.shape()[3] : peak, shape));
    Tensor<Over> map = layout.cut(over, Over{0});
    if (rank == 3) map.reshape({map.shape()[0], map.shape()[1]});
    return overlay(layout.cut_image(volume), map, options.opacity);
  }
}

/// Images of any sizes and types from left to right, as one RGB picture.
template <class... T>
Tensor<std::uint8_t> side_by_side(const Tensor<T>&... images) {
  constexpr Index gap = 8;
  for (const Shape& shape : {images.shape()...}) {
    if (shape.rank() != 3 || shape.elements() == 0)
      detail::fail<ShapeError>("an image is height x width x channels, but one of these is ", shape);
  }
  detail::Picture all({std::max({images.shape()[0]...}), (-gap + ... + (images.shape()[1] + gap)), 3}, 255);
  Index left = 0;
  ((detail::paste(all, 0, left, detail::picture_of_image(images)), left += images.shape()[1] + gap), ...);
  return all;
}

}  // namespace millrace
