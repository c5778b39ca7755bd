#pragma once

#include <algorithm>
#include <array>
#include <millrace/backend/operations.hpp>
#include <millrace/core/linkage.hpp>
#include <millrace/nn/shape_rule.hpp>
#include <millrace/nn/tags.hpp>
#include <string>

namespace millrace::detail {

/// Whether a shape is that of a signal, an image or a volume.
constexpr bool is_spatial(const Shape& shape) { return shape.rank() >= 2 && shape.rank() <= 4; }

/// A shape with so many spatial axes and the channels, all of them dynamic.
constexpr Shape any_shape(Index axes) {
  Shape shape{dynamic};
  for (; axes > 0; --axes) shape.push_back(dynamic);
  return shape;
}

inline constexpr Inferred not_spatial = Inferred::refuse(any_shape(2), Misfit::needs_image_or_signal);

/// The refusal of a layer that takes exactly so many spatial axes.
constexpr Inferred needs_axes(Index axes) {
  constexpr std::array why{Misfit::needs_signal, Misfit::needs_image, Misfit::needs_volume};
  return Inferred::refuse(any_shape(axes), why[to_size(axes - 1)]);
}

/// A volume's extents. An image counts as a volume with one slice, and a signal as an image with one row.
struct SpatialExtents {
  constexpr explicit SpatialExtents(const Shape& shape)
      : depth(shape.rank() > 3 ? shape[shape.rank() - 4] : 1),
        height(shape.rank() > 2 ? shape[shape.rank() - 3] : 1),
        width(shape[shape.rank() - 2]),
        channels(shape.back()) {}

  /// A grid has two spatial axes, so each slice of each sample counts as one of its samples.
  Grid grid(Index batch) const { return {batch * depth, height, width, channels}; }

  /// The sample and the slice of a site of that grid. The test spares images a division.
  MILLRACE_PORTABLE Index sample_of(const Site& site) const { return depth == 1 ? site.sample : site.sample / depth; }
  MILLRACE_PORTABLE Index slice_of(const Site& site) const { return site.sample - sample_of(site) * depth; }

  /// The number of a pixel within a batch.
  MILLRACE_PORTABLE Index pixel(Index sample, Index z, Index y, Index x) const {
    return ((sample * depth + z) * height + y) * width + x;
  }

  Index depth;
  Index height;
  Index width;
  Index channels;
};

/// The windows of a convolution or a pooling. An image does not use the axial window, and a signal uses only the
/// horizontal one.
struct Windows {
  Window vertical;
  Window horizontal;
  Window axial{};

  static constexpr Windows of(TagValue size, TagValue stride, TagValue padding, TagValue dilation = {1, 1}) {
    return {{size.y, stride.y, padding.y, dilation.y},
            {size.x, stride.x, padding.x, dilation.x},
            {size.z, stride.z, padding.z, dilation.z}};
  }

  /// Without the windows that an input with so many spatial axes does not use.
  constexpr Windows for_axes(Index axes) const {
    return {axes > 1 ? vertical : Window{}, horizontal, axes > 2 ? axial : Window{}};
  }

  /// The window along one of so many spatial axes.
  constexpr const Window& along(Index axis, Index axes) const {
    if (axis == axes - 1) return horizontal;
    return axis == axes - 2 ? vertical : axial;
  }

  MILLRACE_PORTABLE constexpr Index taps() const { return axial.size * vertical.size * horizontal.size; }

  /// The greatest distance between an output's position and an input that it reads, along any axis.
  constexpr Index reach() const {
    Index most = 0;
    for (const Window& window : {axial, vertical, horizontal})
      most = std::max({most, window.padding, window.reach() - 1 - window.padding});
    return most;
  }

  /// The output for a spatial input, with `channels` channels.
  constexpr Inferred slide(const Shape& input, Index channels) const {
    Shape output = input;
    Shape needed = input;
    for (Index axis = 0; axis < input.rank() - 1; ++axis) {
      const Window& window = along(axis, input.rank() - 1);
      if (input[axis] == dynamic) continue;
      output[axis] = window.places(input[axis]);
      if (output[axis] == 0) needed[axis] = window.reach() - 2 * window.padding;
    }
    output[input.rank() - 1] = channels;
    return needed == input ? output : Inferred::refuse(needed, Misfit::too_small);
  }

  /// Such as "3x3, stride 2", leaving out what equals `usual`.
  std::string describe(const Windows& usual, Index axes) const;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/nn/layers/windows.ipp>
#endif
