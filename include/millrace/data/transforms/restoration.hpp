#pragma once

#include <algorithm>
#include <cstddef>
#include <millrace/data/transforms/resize.hpp>
#include <millrace/data/transforms/values.hpp>
#include <string>
#include <utility>
#include <vector>

// Pairs of a degraded image and the clean image, both as floats from 0 to 1. The sources are images, or samples'
// inputs.
namespace millrace {

/// A degraded image as the input, and the clean image as the target.
using ImagePair = Sample<Tensor<float>, Tensor<float>>;

namespace detail {

template <class Item>
Tensor<float> clean_image(Item item) {
  if constexpr (is_sample<Item>) {
    return clean_image(std::move(item.input));
  } else {
    using T = typename Item::value_type;
    if constexpr (std::is_integral_v<T> && sizeof(T) > 2) {
      warn("image-levels", "restoration pairs divide ", type_name<T>, " images by that type's maximum, which leaves ",
           "most of them black; read them as float, and set window to the values of black and white");
    }
    return std::move(item) | cast<float>(1.0 / full_scale<T>);
  }
}

struct Denoising {
  static constexpr const char* name = "denoising_pairs";
  static constexpr bool draws = true;

  Range deviation;

  template <class Item>
  ImagePair operator()(Item item, const ReadContext& context) const {
    ImagePair pair{{}, clean_image(std::move(item))};
    pair.input = pair.target;
    Random random = context.random();
    const double level = random.uniform(deviation.low, deviation.high);
    for (float& value : pair.input) value += static_cast<float>(random.normal(0, level));
    return pair;
  }
};

}  // namespace detail

/// An image, cropped to a multiple of `scale`, as the target. The input is the target, shrunk and enlarged
/// again by MATLAB's bicubic, with no rounding in between.
template <class T>
ImagePair super_resolution_pair(const Tensor<T>& image, Extent scale) {
  const Shape& shape = image.shape();
  detail::check_option(scale > 0, "the scale", scale, "positive");
  if (shape.rank() != 3 || shape[0] < scale || shape[1] < scale)
    detail::fail<ShapeError>("cannot shrink an image of ", shape, " by ", scale);
  const Index height = shape[0] / scale;
  const Index width = shape[1] / scale;
  Tensor<float> clean =
      detail::clean_image(detail::pixels_of(image).cropped({0, 0, height * scale, width * scale}).copied(nullptr));
  const ResizeOptions bicubic{Interpolation::bicubic};
  Tensor<float> blurred = clean | resize(height, width, bicubic) | resize(height * scale, width * scale, bicubic);
  return {std::move(blurred), std::move(clean)};
}

namespace detail {

/// See `super_resolution_pairs`.
template <Indexed D>
class SuperResolutionPairs {
 public:
  SuperResolutionPairs(Held<D> source, std::vector<Extent> scales)
      : source_(std::move(source)), scales_(std::move(scales)) {}

  std::size_t size() const { return static_cast<std::size_t>(source_->size()) * scales_.size(); }

  template <class... Context>
    requires(sizeof...(Context) == 1 || requires(const D data) { data.read(0); })
  ImagePair read(std::size_t index, const Context&... context) const {
    return super_resolution_pair(clean_image(read_item(*source_, index / scales_.size(), context...)),
                                 scales_[index % scales_.size()]);
  }

  std::size_t group(std::size_t index) const { return sample_group(*source_, index / scales_.size()); }
  std::string name(std::size_t index) const { return sample_name(*source_, index / scales_.size()); }

 private:
  Held<D> source_;
  std::vector<Extent> scales_;
};

}  // namespace detail

/// A `super_resolution_pair` of each image at each of the scales.
inline auto super_resolution_pairs(std::vector<Extent> scales) {
  if (scales.empty()) detail::fail("super_resolution_pairs needs at least one scale");
  return Adaptor{[scales = std::move(scales)]<class Data>(Data&& data) {
    using D = detail::Store<Data>;
    if constexpr (detail::require_indexed<D>())
      return detail::SuperResolutionPairs<D>(detail::hold(std::forward<Data>(data)), scales);
  }};
}

/// Gaussian noise on the input, not clipped, with a deviation drawn from a range of shares of the full scale.
/// This step is cheapest after the patches are cut.
inline auto denoising_pairs(const Range& deviation) {
  detail::check_option(deviation.low >= 0 && deviation.low <= deviation.high && deviation.high <= 1e30,
                       "the noise's deviation", detail::text(deviation.low, " to ", deviation.high),
                       "a range from 0 or more, such as {0.1, 0.1}");
  return transform(detail::Denoising{deviation});
}

}  // namespace millrace
