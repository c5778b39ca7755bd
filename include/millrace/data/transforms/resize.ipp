#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/core/linkage.hpp>
#include <millrace/data/transforms/resize.hpp>

namespace millrace::detail {

MILLRACE_HOT_API Resizing Resize::plan(const Frame& frame, Random& /*random*/) const {
  size.check_like(frame);
  const Index shorter = std::min(frame.height, frame.width);
  const auto scaled = [&](Index side) { return (side * size.width + shorter / 2) / shorter; };
  return {{0, 0, frame.height, frame.width},
          keeps_aspect ? Frame{scaled(frame.height), scaled(frame.width)} : size,
          options};
}

MILLRACE_HOT_API Resizing ResampleSpacing::plan(const Frame& frame, Random& /*random*/) const {
  Frame::volume(1, 1, 1).check_like(frame);
  const auto side = [&](std::size_t axis, Index voxels) {
    const double count = std::max(std::round(static_cast<double>(voxels) * from[axis] / to[axis]), 1.0);
    if (count > static_cast<double>(longest_side)) {
      fail<ShapeError>("resampling ", voxels, " voxels from a spacing of ", from[axis], " to ", to[axis],
                       " would give more than 2^30; give both spacings in the same unit");
    }
    return static_cast<Index>(count);
  };
  return {{0, 0, frame.height, frame.width},
          Frame::volume(side(0, frame.depth), side(1, frame.height), side(2, frame.width)),
          options};
}

MILLRACE_HOT_API Resizing RandomResizedCrop::plan(const Frame& frame, Random& random) const {
  size.check_like(frame);
  const auto rounded = [](double side) { return std::max<Index>(std::lround(side), 1); };
  const auto height = static_cast<double>(frame.height);
  const auto width = static_cast<double>(frame.width);
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = height * width * random.uniform(options.area.low, options.area.high);
    const double aspect =
        frame.is_signal ? area : std::exp(random.uniform(std::log(options.aspect.low), std::log(options.aspect.high)));
    const Index rows = rounded(std::sqrt(area / aspect));
    const Index columns = rounded(std::sqrt(area * aspect));
    if (rows > frame.height || columns > frame.width) continue;
    return {{random.integer(0, frame.height - rows), random.integer(0, frame.width - columns), rows, columns},
            size,
            options.resize};
  }
  // The image is too long or too tall for the draws: take the largest middle part of an allowed aspect.
  const double aspect = std::clamp(width / height, options.aspect.low, options.aspect.high);
  const Index rows = rounded(std::min(height, width / aspect));
  const Index columns = rounded(std::min(width, height * aspect));
  return {{(frame.height - rows) / 2, (frame.width - columns) / 2, rows, columns}, size, options.resize};
}

MILLRACE_API void check_crop_options(const ResizedCropOptions& options) {
  const auto& [area, aspect, resize] = options;
  check_option(area.low > 0 && area.low <= area.high && area.high <= 1, "a crop's area",
               text(area.low, " to ", area.high), "a range above 0 and up to 1");
  check_option(aspect.low >= 1e-6 && aspect.low <= aspect.high && aspect.high <= 1e6, "a crop's aspect",
               text(aspect.low, " to ", aspect.high), "a positive range, within a factor of a million of 1");
}

}  // namespace millrace::detail
