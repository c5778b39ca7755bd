#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <millrace/core/axes.hpp>
#include <millrace/data/transforms/operation.hpp>
#include <utility>

// Transforms of an input's type, axes and colours. They leave the target alone.
namespace millrace {

/// How `cast` treats values that the new type cannot hold.
struct CastOptions {
  bool clip = false;  ///< values beyond the new type's range are meant to be clipped, so they give no warning
};

/// Each value times `factor`, as the nearest `T` within its range.
template <Element T>
auto cast(double factor = 1, const CastOptions& options = {}) {
  detail::check_option(std::isfinite(factor), "cast's factor", factor, "finite");
  return detail::on_values([factor, options]<class From>(Tensor<From> from, const ReadContext& context) {
    Tensor<T> to = context.tensor<T>(from.shape());
    const auto scaled = [factor](From value) { return static_cast<double>(value) * factor; };
    if (!options.clip &&
        std::any_of(from.begin(), from.end(), [&](From v) { return detail::is_clipped<T>(scaled(v)); })) {
      detail::warn("transform-clipped", "cast from ", detail::type_name<From>, " with the factor ", factor,
                   " clips values that ", detail::type_name<T>,
                   " cannot hold; choose another type or factor, or set clip if that is meant");
    }
    std::transform(from.begin(), from.end(), to.begin(),
                   [&](From value) { return detail::saturated<T>(scaled(value)); });
    context.recycle(from);
    return to;
  });
}

/// The same values in another shape. One extent may be `dynamic`, and takes what is left.
inline auto reshape(const Shape& shape) {
  detail::check_option(std::count_if(shape.begin(), shape.end(), [](Index extent) { return extent <= 0; }) <= 1,
                       "the new shape", shape, "positive, but for one dynamic extent");
  detail::check_result_size(shape);
  return detail::on_values([shape]<class T>(Tensor<T> tensor, const ReadContext& /*context*/) {
    Shape full = shape;
    if (const Index axis = std::find(shape.begin(), shape.end(), dynamic) - shape.begin(); axis < shape.rank()) {
      full[axis] = 1;
      full[axis] = detail::to_index(tensor.size()) / full.elements();
    }
    tensor.reshape(full);
    return tensor;
  });
}

/// Axis i becomes what axis `order[i]` was: `transpose({1, 2, 0})` puts channels last. With no order, the first two
/// axes are swapped.
inline auto transpose(const Shape& order = {}) {
  return detail::on_values([order]<class T>(Tensor<T> tensor, const ReadContext& context) {
    Shape axes = order.rank() > 0 ? order : Shape{1, 0};
    while (order.rank() == 0 && axes.rank() < tensor.shape().rank()) axes.push_back(axes.rank());
    Tensor<T> turned = detail::with_axes(tensor, axes, context.recycler);
    context.recycle(tensor);
    return turned;
  });
}

namespace detail {

inline auto to_channels(Index count) {
  return on_values([count]<class T>(Tensor<T> image, const ReadContext& context) {
    return with_channels(std::move(image), count, context.recycler);
  });
}

/// Three rows of three factors and an offset, which is a share of the full scale.
using ColourMatrix = std::array<std::array<double, 4>, 3>;

/// Multiplies the first three channels of each pixel by the matrix.
template <class T>
void mix_colours(Tensor<T>& image, const ColourMatrix& matrix) {
  using Real = RealFor<T>;
  std::array<Real, 12> m{};
  for (std::size_t i = 0; i < 12; ++i)
    m[i] = static_cast<Real>(matrix[i / 4][i % 4]) * (i % 4 == 3 ? full_scale<T> : 1);
  const Index channels = image.shape()[2];
  for (T *pixel = image.begin(), *end = image.end(); pixel != end; pixel += channels) {
    const std::array<Real, 3> old{static_cast<Real>(pixel[0]), static_cast<Real>(pixel[1]),
                                  static_cast<Real>(pixel[2])};
    for (std::size_t c = 0; c < 3; ++c)
      pixel[c] = saturated<T>(m[4 * c] * old[0] + m[4 * c + 1] * old[1] + m[4 * c + 2] * old[2] + m[4 * c + 3]);
  }
}

#if defined(MILLRACE_COMPILED)
extern template void mix_colours(Tensor<std::uint8_t>&, const ColourMatrix&);
extern template void mix_colours(Tensor<float>&, const ColourMatrix&);
#endif

inline auto mixing(const ColourMatrix& matrix) {
  return on_values([matrix]<class T>(Tensor<T> image, const ReadContext& context) {
    image = with_channels(std::move(image), 3, context.recycler);
    mix_colours(image, matrix);
    return image;
  });
}

}  // namespace detail

/// One channel, with BT.601's weights. Alpha is dropped.
inline auto to_gray() { return detail::to_channels(1); }

/// Three channels. Grey is repeated, and alpha is dropped.
inline auto to_rgb() { return detail::to_channels(3); }

/// BT.601 as video and MATLAB have it: of 255, luma runs from 16 to 235. A real image runs from 0 to 1.
inline auto to_ycbcr() {
  constexpr double y = 219.0 / 255;
  constexpr double b = 112.0 / 255 / 0.886;
  constexpr double r = 112.0 / 255 / 0.701;
  return detail::mixing({{{0.299 * y, 0.587 * y, 0.114 * y, 16.0 / 255},
                          {-0.299 * b, -0.587 * b, 0.886 * b, 128.0 / 255},
                          {0.701 * r, -0.587 * r, -0.114 * r, 128.0 / 255}}});
}

/// One channel: the luma of `to_ycbcr`. A grey image is its own luma.
inline auto to_luma() {
  return detail::on_values([]<class T>(Tensor<T> image, const ReadContext& context) {
    if (image.shape().rank() != 3 || image.shape()[2] < 3)
      return detail::with_channels(std::move(image), 1, context.recycler);
    if (image.shape()[2] > 4) {
      detail::warn("image-bands", "to_luma takes the first three of ", image.shape()[2],
                   " channels for RGB; pick the bands first, with transform_input");
    }
    Tensor<T> luma = context.tensor<T>({image.shape()[0], image.shape()[1], 1});
    for (Index i = 0; i < detail::to_index(luma.size()); ++i) {
      luma[i] = detail::saturated<T>(
          (16.0 * detail::full_scale<T> + 219.0 * detail::luma_of(&image[i * image.shape()[2]])) / 255);
    }
    context.recycle(image);
    return luma;
  });
}

/// The inverse of `to_ycbcr`.
inline auto from_ycbcr() {
  constexpr double y = 255.0 / 219;
  constexpr double b = 255.0 / 112 * 0.886;
  constexpr double r = 255.0 / 112 * 0.701;
  detail::ColourMatrix matrix{{{y, 0, r}, {y, -b * 0.114 / 0.587, -r * 0.299 / 0.587}, {y, b, 0}}};
  for (auto& row : matrix) row[3] = -(16 * row[0] + 128 * row[1] + 128 * row[2]) / 255;
  return detail::mixing(matrix);
}

}  // namespace millrace
