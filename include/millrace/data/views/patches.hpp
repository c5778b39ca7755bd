#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <millrace/data/read_all.hpp>
#include <millrace/data/transforms/crop.hpp>
#include <millrace/data/views/recent_items.hpp>
#include <string>
#include <utility>
#include <vector>

// Patches of images, or of pairs of an image and its mask or target. Each image's patches are one `group`.
namespace millrace {

struct RandomPatchOptions {
  Extent per_image = 32;                             ///< random patches in an epoch
  std::size_t memory_limit = std::size_t{2} << 30U;  ///< for the images that are being cut
  bool pad = false;                                  ///< an image smaller than the patch is padded, and is not an error
  Border fill{};
};

struct GridPatchOptions {
  Extent stride = 0;  ///< by default, the patch's size
  std::size_t memory_limit = std::size_t{2} << 30U;
  bool pad = false;
  Border fill{};
};

namespace detail {

inline Frame patch_frame(const Shape& image) {
  if (image.rank() != 3) fail<ShapeError>("patches are cut from height x width x channels, but this is ", image);
  return Frame::of(image);
}

template <class Item>
Frame frame_of(const Item& item) {
  return patch_frame(leading_shape(input_in(item)));
}

/// How many times as large as the input a target is along each side, or 0 if the target is not an image.
inline Index patch_scale(const Shape& target, const Frame& frame) {
  if (target.rank() < 2) return 0;
  const Index scale = target[0] / frame.height;
  if (target.rank() > 3 || scale == 0 || target[0] != scale * frame.height || target[1] != scale * frame.width)
    fail<ShapeError>("its input is ", frame.shape(), " and its target is ", target, ", so they cannot be cut together");
  return scale;
}

/// A part may be a whole number of times as large as `frame`. A part that is not an image is copied to each patch.
template <class Part>
Part cut_part(const Part& part, [[maybe_unused]] bool is_input, [[maybe_unused]] const Frame& frame,
              [[maybe_unused]] const Cutting& cutting, [[maybe_unused]] const ReadContext& context) {
  if constexpr (is_tensor<Part>) {
    const Shape& shape = part.shape();
    const bool is_signal = is_input && shape.rank() == 2 && shape != frame.shape();
    const Index scale = is_signal ? 0 : patch_scale(shape, frame);
    if (scale == 0) return part;
    const auto [top, left, height, width] = cutting.region;
    using T = ElementOf<Part>;
    constexpr Role of_target = std::is_integral_v<T> ? Role::mask : Role::target_image;
    Part patch = Cutting{{top * scale, left * scale, height * scale, width * scale}, cutting.fill}.cut(
        Voxels<T>{{part.data(), shape[0], shape[1], shape.rank() == 3 ? shape[2] : 1}},
        is_input ? Role::input : of_target, context);
    reshape_from_image(patch.storage(), frame, shape.rank() == 3);
    return patch;
  } else {
    return part;
  }
}

template <class Item>
Item cut_patch(const Item& item, const Cutting& cutting, const ReadContext& context) {
  const Frame frame = frame_of(item);
  const auto cut = [&](const auto& side, bool is_input) {
    return map_parts(side, [&](const auto& part) { return cut_part(part, is_input, frame, cutting, context); });
  };
  if constexpr (is_sample<Item>) {
    return {cut(item.input, true), cut(item.target, false)};
  } else {
    return cut(item, true);
  }
}

template <Indexed D>
class PatchSource {
  static_assert(
      requires(const D data) { data.read(0); },
      "millrace: patches keep their images in memory, which would freeze this view's random draws; put the random "
      "steps after them");

 public:
  PatchSource(Held<D> source, std::size_t memory)
      : images_(std::make_shared<RecentItems<D>>(std::move(source), memory)) {}

  std::vector<std::string> class_names() const { return class_names_of(source()); }

  const D& source() const { return images_->source(); }

 protected:
  auto image(std::size_t index) const { return images_->get(index); }

 private:
  std::shared_ptr<RecentItems<D>> images_;
};

/// See `random_patches`.
template <Indexed D>
class RandomPatches : public PatchSource<D> {
 public:
  RandomPatches(Held<D> source, const Frame& size, const RandomPatchOptions& options)
      : PatchSource<D>(std::move(source), options.memory_limit),
        crop_{size, {options.pad, options.fill}},
        locality_{to_size(options.per_image), 1} {
    if (this->source().size() == 0) return;
    try {  // two windows' images are in use as the loader passes from one to the next
      locality_.runs_mixed = std::max<std::size_t>(options.memory_limit / 2 / bytes_held_by(*this->image(0)), 2);
    } catch (...) {
      rethrow_about(sample_name(this->source(), 0));
    }
  }

  std::size_t size() const { return static_cast<std::size_t>(this->source().size()) * locality_.run; }

  ItemOf<D> read(std::size_t index, const ReadContext& context) const {
    const auto whole = this->image(image_of(index));
    Random random = context.random();
    return cut_patch(*whole, crop_.plan(frame_of(*whole), random), context);
  }

  Locality locality() const { return locality_; }
  Index label(std::size_t index) const { return sample_label(this->source(), image_of(index)); }
  std::size_t group(std::size_t index) const { return sample_group(this->source(), image_of(index)); }
  std::string name(std::size_t index) const { return "a patch of " + sample_name(this->source(), image_of(index)); }

  const Crop<true>& crop() const { return crop_; }

  std::size_t image_of(std::size_t index) const {
    check_index(index, size());
    return index / locality_.run;
  }

 private:
  Crop<true> crop_;
  Locality locality_;
};

/// See `grid_patches`.
template <Indexed D>
class GridPatches : public PatchSource<D> {
 public:
  /// Which image a patch is from, and where the patch lies in that image.
  struct Place {
    std::size_t image;
    Region region;
  };

  GridPatches(Held<D> source, const Frame& size, const GridPatchOptions& options)
      : PatchSource<D>(std::move(source), options.memory_limit), fill_(options.fill) {
    const auto starts = [&](Index whole, Index part) {
      std::vector<Index> all{0};
      while (all.back() + part < whole)
        all.push_back(std::min(all.back() + (options.stride > 0 ? options.stride.value : part), whole - part));
      return all;
    };
    std::vector<Place> places;
    read_all(this->source(), [&](std::size_t index, const ItemOf<D>& item) {
      try {
        const Frame frame = frame_of(item);
        Crop<false>{size, {options.pad}}.check_room(frame);
        for (const Index top : starts(frame.height, size.height)) {
          for (const Index left : starts(frame.width, size.width))
            places.push_back({index, {top, left, size.height, size.width}});
        }
      } catch (const ShapeError&) {
        rethrow_about(sample_name(this->source(), index));
      }
    });
    places_ = std::make_shared<const std::vector<Place>>(std::move(places));
  }

  std::size_t size() const { return places_->size(); }

  ItemOf<D> read(std::size_t index, const ReadContext& context = {}) const {
    return cut_patch(*this->image(place(index).image), {place(index).region, fill_}, context);
  }

  const Place& place(std::size_t index) const {
    check_index(index, size());
    return (*places_)[index];
  }

  Index label(std::size_t index) const { return sample_label(this->source(), place(index).image); }
  std::size_t group(std::size_t index) const { return sample_group(this->source(), place(index).image); }
  std::string name(std::size_t index) const { return "a patch of " + sample_name(this->source(), place(index).image); }

 private:
  Border fill_;
  std::shared_ptr<const std::vector<Place>> places_;
};

}  // namespace detail

/// `per_image` patches of each image, at new random places in each epoch. Batches mix as many images as fit
/// in `memory_limit`, and each image is decoded about once an epoch, or only once if all the images fit. Split before
/// this step.
inline auto random_patches(Extent height, Extent width, const RandomPatchOptions& options = {}) {
  detail::check_option(options.per_image > 0, "per_image", options.per_image, "positive");
  return Adaptor{[options, size = detail::Frame::image(height, width)]<class Data>(Data&& data) {
    using D = detail::Store<Data>;
    if constexpr (detail::require_indexed<D>())
      return detail::RandomPatches<D>(detail::hold(std::forward<Data>(data)), size, options);
  }};
}

/// Patches in rows and columns. The last row and the last column are moved back to end at the edge, so that every
/// pixel is covered. Each image is read once here, to find its size.
inline auto grid_patches(Extent height, Extent width, const GridPatchOptions& options = {}) {
  detail::check_option(options.stride >= 0, "the stride", options.stride, "positive");
  return Adaptor{[options, size = detail::Frame::image(height, width)]<class Data>(Data&& data) {
    using D = detail::Store<Data>;
    if constexpr (detail::require_indexed<D>())
      return detail::GridPatches<D>(detail::hold(std::forward<Data>(data)), size, options);
  }};
}

}  // namespace millrace
