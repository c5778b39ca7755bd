#pragma once

#include <algorithm>
#include <cstdint>
#include <millrace/data/transforms/operation.hpp>

namespace millrace {

/// What a crop does with a sample that is too small.
struct CropOptions {
  bool pad = false;  ///< a sample that is smaller than the crop is padded, and is not an error
  Border fill{};     ///< what the padding holds
};

namespace detail {

/// Copies a region out of an image, or out of some slices of a volume. Any part that lies beyond the source is filled.
struct Cutting {
  Region region;
  Border fill;
  Index front = 0;  // the first slice
  Index depth = 1;

  template <class T>
  Tensor<T> operator()(const Tensor<T>& image, Role role, const ReadContext& context) const {
    return cut(voxels_of(image), role, context);
  }

  /// Gives depth x height x width x channels.
  template <class T>
  Tensor<T> cut(const Voxels<T>& all, Role role, const ReadContext& context) const;
};

template <class T>
Tensor<T> Cutting::cut(const Voxels<T>& all, Role role, const ReadContext& context) const {
  const Index top = std::max<Index>(region.top, 0);
  const Index left = std::max<Index>(region.left, 0);
  const Region inside{top, left, std::min(region.top + region.height, all.front.height) - top,
                      std::min(region.left + region.width, all.front.width) - left};
  const Interval slices{std::max<Index>(front, 0), std::min(front + depth, all.depth)};
  const Index channels = all.front.channels;
  const Shape slice{region.height, region.width, channels};
  check_result_size(depth == 1 ? slice : slice.stacked(depth));
  Tensor<T> result = context.tensor<T>(slice.stacked(depth));
  if (inside != region || slices.size() != depth) std::fill(result.begin(), result.end(), fill_for<T>(fill, role));
  if (inside.height <= 0 || inside.width <= 0) return result;
  for (Index z = slices.begin; z < slices.end; ++z) {
    const Index corner = ((z - front) * region.height + top - region.top) * region.width + left - region.left;
    all.slice(z).cropped(inside).copy_to(&result[corner * channels], region.width * channels);
  }
  return result;
}

#if defined(MILLRACE_COMPILED)
extern template Tensor<std::uint8_t> Cutting::cut(const Voxels<std::uint8_t>&, Role, const ReadContext&) const;
extern template Tensor<float> Cutting::cut(const Voxels<float>&, Role, const ReadContext&) const;
#endif

template <bool AtRandom>
struct Crop {
  static constexpr const char* name = "cropping";
  static constexpr bool draws = AtRandom;

  Frame size;
  CropOptions options;

  void check_room(const Frame& frame) const {
    size.check_like(frame);
    if (!options.pad && (size.depth > frame.depth || size.height > frame.height || size.width > frame.width)) {
      fail<ShapeError>("it is ", frame.shape(), ", which is smaller than the crop of ", size.shape(),
                       "; resize it, or set pad");
    }
  }

  Cutting plan(const Frame& frame, Random& random) const {
    check_room(frame);
    const auto offset = [&](Index room) {
      return AtRandom ? random.integer(std::min<Index>(room, 0), std::max<Index>(room, 0)) : room / 2;
    };
    return {{offset(frame.height - size.height), offset(frame.width - size.width), size.height, size.width},
            options.fill,
            frame.is_volume ? offset(frame.depth - size.depth) : 0,
            size.depth};
  }

  /// The crop whose centre is nearest to a voxel, among those that `plan` can give.
  Cutting plan_around(const Frame& frame, Index z, Index y, Index x) const {
    check_room(frame);
    const auto offset = [](Index centre, Index whole, Index part) {
      return std::clamp(centre - part / 2, std::min<Index>(whole - part, 0), std::max<Index>(whole - part, 0));
    };
    return {{offset(y, frame.height, size.height), offset(x, frame.width, size.width), size.height, size.width},
            options.fill,
            offset(z, frame.depth, size.depth),
            size.depth};
  }
};

struct Pad {
  static constexpr const char* name = "padding";
  static constexpr bool draws = false;

  Index border;
  Border fill;

  Cutting plan(const Frame& frame, Random& /*random*/) const {
    const Index rows = frame.is_signal ? 0 : border;
    const Index slices = frame.is_volume ? border : 0;
    return {
        {-rows, -border, frame.height + 2 * rows, frame.width + 2 * border}, fill, -slices, frame.depth + 2 * slices};
  }
};

}  // namespace detail

/// The middle of a volume. With `pad`, it brings volumes of any size to this one.
auto center_crop(Extent depth, Extent height, detail::ThirdSize auto width, const CropOptions& options = {}) {
  return detail::moving(detail::Crop<false>{detail::Frame::volume(depth, height, width), options});
}

/// The middle of an image. With `pad`, it brings images of any size to this one.
inline auto center_crop(Extent height, Extent width, const CropOptions& options = {}) {
  return detail::moving(detail::Crop<false>{detail::Frame::image(height, width), options});
}

/// The middle of a signal.
inline auto center_crop(Extent length, const CropOptions& options = {}) {
  return detail::moving(detail::Crop<false>{detail::Frame::signal(length), options});
}

/// A part of a volume, at a uniformly random position.
auto random_crop(Extent depth, Extent height, detail::ThirdSize auto width, const CropOptions& options = {}) {
  return detail::moving(detail::Crop<true>{detail::Frame::volume(depth, height, width), options});
}

/// A part of an image, at a uniformly random position.
inline auto random_crop(Extent height, Extent width, const CropOptions& options = {}) {
  return detail::moving(detail::Crop<true>{detail::Frame::image(height, width), options});
}

/// A part of a signal.
inline auto random_crop(Extent length, const CropOptions& options = {}) {
  return detail::moving(detail::Crop<true>{detail::Frame::signal(length), options});
}

/// Adds `border` pixels on each side of an image or a volume, or at both ends of a signal.
inline auto pad(Extent border, const Border& fill = {}) {
  detail::check_option(border >= 0, "the padding", border, "at least 0");
  detail::check_option(border <= detail::longest_side, "the padding", border, "at most 2^30");
  return detail::moving(detail::Pad{border, fill});
}

}  // namespace millrace
