#pragma once

#include <millrace/core/linkage.hpp>
#include <millrace/data/pictures/slices.hpp>

namespace millrace::detail {

/// The pixels that each axis takes.
MILLRACE_API Voxel drawn_extents(const Shape& grid, const SliceOptions& options) {
  check_option(options.size >= 0 && options.size <= 4096, "the slices' size", options.size, "from 0 to 4096");
  std::array<double, 3> lengths{};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    lengths[axis] = options.spacing[axis] * static_cast<double>(grid[axis]);
    check_option(std::isnormal(lengths[axis]) && lengths[axis] > 0, "a spacing", options.spacing[axis],
                 "finite and above 0");
  }
  const double longest = *std::max_element(lengths.begin(), lengths.end());
  const double finest = *std::min_element(options.spacing.begin(), options.spacing.end());
  const double size = options.size > 0 ? static_cast<double>(options.size.value) : std::min(longest / finest, 2048.0);
  Voxel drawn{};
  for (std::size_t axis = 0; axis < 3; ++axis)
    drawn[axis] = std::max<Index>(std::lround(lengths[axis] / longest * size), 1);
  return drawn;
}

MILLRACE_API SliceLayout::SliceLayout(const Shape& volume, const SliceOptions& options,
                                      const std::optional<Voxel>& focus) {
  if (volume.rank() < 3 || volume.rank() > 4 || volume.elements() == 0)
    fail<ShapeError>("a volume is depth x height x width x channels, but this is ", volume);
  grid_ = {volume[0], volume[1], volume[2]};
  const Voxel through = options.through.value_or(focus.value_or(Voxel{grid_[0] / 2, grid_[1] / 2, grid_[2] / 2}));
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (through[axis] < 0 || through[axis] >= grid_[axis])
      fail<ShapeError>("the voxel (", joined(through), ") is outside a volume of ", grid_);
  }
  const Voxel drawn = drawn_extents(grid_, options);
  voxels_ = Tensor<Index>({std::max(drawn[0], drawn[1]), 2 * drawn[2] + drawn[1] + 2 * gap}, -1);

  Index left = 0;
  for (std::size_t across = 0; across < 3; ++across) {
    const std::size_t down = across == 0 ? 1 : 0;
    const std::size_t right = across == 2 ? 1 : 2;
    Voxel at = through;
    for (Index y = 0; y < drawn[down]; ++y) {
      at[down] = (2 * y + 1) * grid_[down] / (2 * drawn[down]);
      for (Index x = 0; x < drawn[right]; ++x) {
        at[right] = (2 * x + 1) * grid_[right] / (2 * drawn[right]);
        voxels_[y * voxels_.shape()[1] + left + x] = (at[0] * grid_[1] + at[1]) * grid_[2] + at[2];
      }
    }
    left += drawn[right] + gap;
  }
}

}  // namespace millrace::detail
