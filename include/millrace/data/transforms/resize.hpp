#pragma once

#include <array>
#include <millrace/core/function_ref.hpp>
#include <millrace/data/transforms/operation.hpp>
#include <millrace/data/transforms/resample.hpp>

namespace millrace {

/// How `resize` and the like work out the new pixels.
struct ResizeOptions {
  Interpolation interpolation = Interpolation::bilinear;  ///< a mask always takes the nearest value
  bool antialias = true;                                  ///< when shrinking, average over all that a new pixel covers
};

/// The ranges from which `random_resized_crop` draws its part.
struct ResizedCropOptions {
  Range area{0.08, 1};             ///< the crop's share of the image, or of a signal's length
  Range aspect{3.0 / 4, 4.0 / 3};  ///< the crop's width divided by its height
  ResizeOptions resize{};          ///< how the part is brought to the wanted size
};

namespace detail {

struct Resizing {
  Region from;  // of each slice
  Frame to;
  ResizeOptions options;

  /// Whether a sample of this size stays as it is.
  bool keeps(const Frame& frame) const {
    return from == Region{0, 0, frame.height, frame.width} && to.shape() == frame.shape();
  }

  template <class T>
  Tensor<T> operator()(const Tensor<T>& image, Role role, const ReadContext& context) const {
    Voxels<T> source = voxels_of(image);
    source.front = source.front.cropped(from);
    Shape shape{to.height, to.width, source.front.channels};
    if (to.is_volume) shape = shape.stacked(to.depth);
    check_result_size(shape);
    Tensor<T> result = resampled(source, to.depth, to.height, to.width,
                                 role == Role::mask ? Interpolation::nearest : options.interpolation, options.antialias,
                                 context.recycler);
    result.reshape(shape);
    return result;
  }
};

struct Resize {
  static constexpr const char* name = "resize";
  static constexpr bool draws = false;

  Frame size;
  ResizeOptions options;
  bool keeps_aspect = false;

  Resizing plan(const Frame& frame, Random& random) const;
};

struct ResampleSpacing {
  static constexpr const char* name = "resample_spacing";
  static constexpr bool draws = false;

  std::array<double, 3> from;
  std::array<double, 3> to;
  ResizeOptions options;

  Resizing plan(const Frame& frame, Random& random) const;
};

struct RandomResizedCrop {
  static constexpr const char* name = "random_resized_crop";
  static constexpr bool draws = true;

  Frame size;
  ResizedCropOptions options;

  Resizing plan(const Frame& frame, Random& random) const;

  /// A source that can read a region is asked for the crop alone. The result is the same.
  auto read_from(const auto& source, std::size_t index, const ReadContext& below, const ReadContext& context) const
    requires requires(FunctionRef<Region(Index, Index)> choose) { source.read_region(index, below, choose); }
  {
    Random random = context.random();
    const auto choose = [&](Index height, Index width) { return plan({height, width}, random).from; };
    auto sample = source.read_region(index, below, FunctionRef<Region(Index, Index)>(choose));
    context.finished("reading");
    auto crop = std::move(sample.input);
    sample.input = Resizing{{0, 0, crop.shape()[0], crop.shape()[1]}, size, options.resize}(crop, Role::input, context);
    context.recycle(crop);
    context.finished(name);
    return sample;
  }
};

void check_crop_options(const ResizedCropOptions& options);

inline auto resized_crop(const Frame& size, const ResizedCropOptions& options) {
  check_crop_options(options);
  return moving(RandomResizedCrop{size, options});
}

}  // namespace detail

/// A volume at another size. `bilinear` and `bicubic` work along all three axes.
auto resize(Extent depth, Extent height, detail::ThirdSize auto width, const ResizeOptions& options = {}) {
  return detail::moving(detail::Resize{detail::Frame::volume(depth, height, width), options});
}

/// A volume whose voxels have the spacing `from`, resized so that they have the spacing `to`. Both are in the order
/// depth, height, width. Each side is rounded to whole voxels, and the volume covers the same space as before.
inline auto resample_spacing(const std::array<double, 3>& from, const std::array<double, 3>& to,
                             const ResizeOptions& options = {}) {
  detail::check_spacing("the spacing to resample from", from);
  detail::check_spacing("the spacing to resample to", to);
  return detail::moving(detail::ResampleSpacing{from, to, options});
}

/// An image at another size.
inline auto resize(Extent height, Extent width, const ResizeOptions& options = {}) {
  return detail::moving(detail::Resize{detail::Frame::image(height, width), options});
}

/// A signal at another length.
inline auto resize(Extent length, const ResizeOptions& options = {}) {
  return detail::moving(detail::Resize{detail::Frame::signal(length), options});
}

/// An image in its own proportions, with its shorter side at `size`.
inline auto resize_shorter_side(Extent size, const ResizeOptions& options = {}) {
  return detail::moving(detail::Resize{detail::Frame::image(size, size), options, true});
}

/// A random part of an image, resized. Straight after `image_folder` or a split of one, only that part of a JPEG is
/// decoded.
inline auto random_resized_crop(Extent height, Extent width, const ResizedCropOptions& options = {}) {
  return detail::resized_crop(detail::Frame::image(height, width), options);
}

/// A random part of a signal, resized.
inline auto random_resized_crop(Extent length, const ResizedCropOptions& options = {}) {
  return detail::resized_crop(detail::Frame::signal(length), options);
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/transforms/resize.ipp>
#endif
