#pragma once

#include <algorithm>
#include <cstdint>
#include <millrace/data/transforms/operation.hpp>

namespace millrace {

struct CropOptions {
  bool pad = false;  ///< a sample that is smaller than the crop is padded, and is not an error
  Border fill{};
};

namespace detail {

/// Copies a region out of an image. Any part of the region that lies beyond the image is filled.
struct Cutting {
  Region region;
  Border fill;

  template <class T>
  Tensor<T> operator()(const Tensor<T>& image, Role role, const ReadContext& context) const {
    return cut(pixels_of(image), role, context);
  }

  template <class T>
  Tensor<T> cut(const Pixels<T>& all, Role role, const ReadContext& context) const;
};

template <class T>
Tensor<T> Cutting::cut(const Pixels<T>& all, Role role, const ReadContext& context) const {
  const Index top = std::max<Index>(region.top, 0);
  const Index left = std::max<Index>(region.left, 0);
  const Region inside{top, left, std::min(region.top + region.height, all.height) - top,
                      std::min(region.left + region.width, all.width) - left};
  check_result_size({region.height, region.width, all.channels});
  Tensor<T> result = context.tensor<T>({region.height, region.width, all.channels});
  if (inside != region) std::fill(result.begin(), result.end(), fill_for<T>(fill, role));
  if (inside.height > 0 && inside.width > 0) {
    all.cropped(inside).copy_to(&result[((top - region.top) * region.width + left - region.left) * all.channels],
                                region.width * all.channels);
  }
  return result;
}

#if defined(MILLRACE_COMPILED)
extern template Tensor<std::uint8_t> Cutting::cut(const Pixels<std::uint8_t>&, Role, const ReadContext&) const;
extern template Tensor<float> Cutting::cut(const Pixels<float>&, Role, const ReadContext&) const;
#endif

template <bool AtRandom>
struct Crop {
  static constexpr const char* name = "cropping";
  static constexpr bool draws = AtRandom;

  Frame size;
  CropOptions options;

  void check_room(const Frame& frame) const {
    size.check_like(frame);
    if (!options.pad && (size.height > frame.height || size.width > frame.width)) {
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
            options.fill};
  }
};

struct Pad {
  static constexpr const char* name = "padding";
  static constexpr bool draws = false;

  Index border;
  Border fill;

  Cutting plan(const Frame& frame, Random& /*random*/) const {
    const Index rows = frame.is_signal ? 0 : border;
    return {{-rows, -border, frame.height + 2 * rows, frame.width + 2 * border}, fill};
  }
};

}  // namespace detail

/// The middle of an image. With `pad`, it brings images of any size to this one.
inline auto center_crop(Extent height, Extent width, const CropOptions& options = {}) {
  return detail::moving(detail::Crop<false>{detail::Frame::image(height, width), options});
}

/// The middle of a signal.
inline auto center_crop(Extent length, const CropOptions& options = {}) {
  return detail::moving(detail::Crop<false>{detail::Frame::signal(length), options});
}

/// A part of an image, at a uniformly random position.
inline auto random_crop(Extent height, Extent width, const CropOptions& options = {}) {
  return detail::moving(detail::Crop<true>{detail::Frame::image(height, width), options});
}

/// A part of a signal.
inline auto random_crop(Extent length, const CropOptions& options = {}) {
  return detail::moving(detail::Crop<true>{detail::Frame::signal(length), options});
}

/// Adds `border` pixels on each side of an image, or at both ends of a signal.
inline auto pad(Extent border, const Border& fill = {}) {
  detail::check_option(border >= 0, "the padding", border, "at least 0");
  detail::check_option(border <= detail::longest_side, "the padding", border, "at most 2^30");
  return detail::moving(detail::Pad{border, fill});
}

}  // namespace millrace
