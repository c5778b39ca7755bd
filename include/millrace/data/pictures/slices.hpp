#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <millrace/data/pictures/display.hpp>
#include <optional>

// A volume as one flat image of three orthogonal slices, which the code for images can then show.
namespace millrace {

/// Where `orthogonal_slices` and `overlay` cut a volume, and how they draw the slices.
struct SliceOptions {
  std::array<double, 3> spacing{1, 1, 1};  ///< along the depth, the height and the width, to draw the slices to scale
  /// The voxel that all three slices pass through. By default it is the mask's foreground voxel that is nearest to the
  /// foreground's centre, a map's peak, or else the middle.
  std::optional<std::array<Index, 3>> through{};
  Extent size = 0;       ///< the pixels along the longest axis. With 0, the finest spacing gets one, up to 2048 in all.
  double opacity = 0.4;  ///< of a mask or a map
};

namespace detail {

using Voxel = std::array<Index, 3>;

inline Voxel voxel_at(Index position, const Shape& shape) {
  return {position / shape[2] / shape[1], position / shape[2] % shape[1], position % shape[2]};
}

/// The centre of two organs may lie between them, so this gives the voxel with a label above 0 that is nearest to it.
template <class Label>
std::optional<Voxel> foreground_center(const Tensor<Label>& mask, const Shape& shape) {
  const auto each_voxel = [&](const auto& visit) {
    for (Index i = 0; i < to_index(mask.size()); ++i) {
      if (mask[i] > Label{0}) visit(voxel_at(i, shape));
    }
  };
  Voxel sum{};
  double count = 0;
  each_voxel([&](const Voxel& at) {
    sum = {sum[0] + at[0], sum[1] + at[1], sum[2] + at[2]};
    ++count;
  });
  std::optional<Voxel> nearest;
  double least = std::numeric_limits<double>::infinity();
  each_voxel([&](const Voxel& at) {
    const auto off = [&](std::size_t axis) {
      return static_cast<double>(at[axis]) - static_cast<double>(sum[axis]) / count;
    };
    const double distance = off(0) * off(0) + off(1) * off(1) + off(2) * off(2);
    if (distance < least) nearest = at;
    least = std::min(least, distance);
  });
  return nearest;
}

/// Which voxel each pixel shows. From left to right, the slices lie across the depth, the height and the width.
class SliceLayout {
 public:
  static constexpr Index gap = 4;

  /// `focus` counts if the options name no voxel.
  SliceLayout(const Shape& volume, const SliceOptions& options, const std::optional<Voxel>& focus = {});

  /// The slices of a volume, mask or map on this grid, as height x width x channels with `fill` around them.
  template <class T>
  Tensor<T> cut(const Tensor<T>& values, T fill) const {
    const Index channels = to_index(values.size()) / grid_.elements();
    Tensor<T> flat({voxels_.shape()[0], voxels_.shape()[1], channels}, fill);
    for (Index i = 0; i < to_index(voxels_.size()); ++i) {
      if (voxels_[i] >= 0) std::copy_n(&values[voxels_[i] * channels], channels, &flat[i * channels]);
    }
    return flat;
  }

  /// The slices of a volume, with black around them.
  template <class T>
  Tensor<T> cut_image(const Tensor<T>& volume) const {
    return cut(volume, saturated<T>(shown_range(volume)[0]));
  }

  /// The slices of a mask, with no label around them or in place of a label below `lowest`.
  template <class Label>
  Tensor<Index> cut_mask(const Tensor<Label>& mask, Label lowest = 0) const {
    Tensor<Index> flat({voxels_.shape()[0], voxels_.shape()[1]}, no_label);
    for (Index i = 0; i < to_index(voxels_.size()); ++i) {
      if (voxels_[i] >= 0 && mask[voxels_[i]] >= lowest) flat[i] = static_cast<Index>(+mask[voxels_[i]]);
    }
    return flat;
  }

 private:
  Shape grid_;
  Tensor<Index> voxels_;  // for each pixel, the voxel's row-major position, or -1
};

}  // namespace detail

/// The voxel with a label above 0 that is nearest to the centre of all those, if the mask has any.
template <class Label>
std::optional<std::array<Index, 3>> foreground_center(const Tensor<Label>& mask) {
  return detail::foreground_center(mask, mask.shape());
}

/// Three orthogonal slices of a volume from left to right, as one RGB picture: height x width, depth x width and depth
/// x height.
template <class T>
Tensor<std::uint8_t> orthogonal_slices(const Tensor<T>& volume, const SliceOptions& options = {}) {
  return detail::picture_of_image(detail::SliceLayout(volume.shape(), options).cut_image(volume));
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/pictures/slices.ipp>
#endif
