#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <millrace/data/read_all.hpp>
#include <millrace/data/views/cut_patch.hpp>
#include <millrace/data/views/recent_items.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// Patches of images or volumes, alone or with their masks or targets. Each image's patches are one `group`.
namespace millrace {

/// How many patches `random_patches` cuts, and where.
struct RandomPatchOptions {
  Extent per_image = 32;                             ///< random patches in an epoch
  std::size_t memory_limit = std::size_t{2} << 30U;  ///< for the images that are being cut
  bool pad = false;                                  ///< an image smaller than the patch is padded, and is not an error
  Border fill{};                                     ///< what the padding holds

  /// The share of the patches that are centred on a label above 0, as nearly as the edges allow. The classes in a mask
  /// are equally likely. `fill.label` is not a class.
  double foreground = 0;
};

/// How closely `grid_patches` sets its patches.
struct GridPatchOptions {
  Extent stride = 0;  ///< by default the patch's size, and along an axis of a volume never more
  /// These three are as in `RandomPatchOptions`.
  std::size_t memory_limit = std::size_t{2} << 30U;
  bool pad = false;
  Border fill{};
};

namespace detail {

template <Indexed D>
class PatchSource {
  static_assert(
      requires(const D data) { data.read(0); },
      "millrace: patches keep their images in memory, which would freeze this view's random draws; put the random "
      "steps after them");

 public:
  PatchSource(Held<D> source, std::size_t memory) : images_(std::make_shared<Images>(std::move(source), memory)) {}

  std::vector<std::string> class_names() const { return class_names_of(source()); }

  const D& source() const { return images_->source(); }

 protected:
  auto image(std::size_t index) const { return images_->get(index); }

  /// An image and its `ForegroundIndex`.
  auto indexed_image(std::size_t index, std::optional<int> ignored) const {
    return images_->get(index, [&](const ItemOf<D>& item) { return foreground_of(item, ignored); });
  }

 private:
  using Images = RecentItems<D, ForegroundIndex>;

  std::shared_ptr<Images> images_;
};

/// See `random_patches`.
template <Indexed D>
class RandomPatches : public PatchSource<D> {
 public:
  RandomPatches(Held<D> source, const Frame& size, const RandomPatchOptions& options)
      : PatchSource<D>(std::move(source), options.memory_limit),
        crop_{size, {options.pad, options.fill}},
        locality_{to_size(options.per_image), 1},
        foreground_(options.foreground) {
    if (this->source().size() == 0) return;
    try {  // two windows' images are in use as the loader passes from one to the next
      locality_.runs_mixed = std::max<std::size_t>(options.memory_limit / 2 / bytes_held_by(*this->image(0)), 2);
      if (favours_foreground()) this->indexed_image(0, options.fill.label);  // which fails now if there is no mask
    } catch (...) {
      rethrow_about(sample_name(this->source(), 0));
    }
  }

  std::size_t size() const { return static_cast<std::size_t>(this->source().size()) * locality_.run; }

  ItemOf<D> read(std::size_t index, const ReadContext& context) const {
    Random random = context.random();
    if (Random own = random.branch("foreground"); own.chance(foreground_)) {
      const auto [whole, foreground] = this->indexed_image(image_of(index), crop_.options.fill.label);
      if (!foreground->empty()) return cut_patch(*whole, plan_on_foreground(*whole, *foreground, crop_, own), context);
    }
    const auto whole = this->image(image_of(index));
    return cut_patch(*whole, crop_.plan(frame_of(*whole), random), context);
  }

  Locality locality() const { return locality_; }
  Index label(std::size_t index) const { return sample_label(this->source(), image_of(index)); }
  std::size_t group(std::size_t index) const { return sample_group(this->source(), image_of(index)); }
  std::string name(std::size_t index) const { return "a patch of " + sample_name(this->source(), image_of(index)); }

  const Crop<true>& crop() const { return crop_; }
  bool favours_foreground() const { return foreground_ > 0; }

  std::size_t image_of(std::size_t index) const {
    check_index(index, size());
    return index / locality_.run;
  }

 private:
  Crop<true> crop_;
  Locality locality_;
  double foreground_;
};

/// See `grid_patches`.
template <Indexed D>
class GridPatches : public PatchSource<D> {
 public:
  /// Which image a patch is from, and where the patch lies in that image.
  struct Place {
    std::size_t image;
    Region region;
    Index front = 0;  ///< in a volume, the patch's first slice
    Index depth = 1;
  };

  GridPatches(Held<D> source, const Frame& size, const GridPatchOptions& options)
      : PatchSource<D>(std::move(source), options.memory_limit), fill_(options.fill) {
    const auto starts = [&](Index whole, Index part) {
      const Index stride = options.stride > 0 ? options.stride.value : part;
      const Index step = size.is_volume ? std::min(stride, part) : stride;
      std::vector<Index> all{0};
      while (all.back() + part < whole) all.push_back(std::min(all.back() + step, whole - part));
      return all;
    };
    std::vector<Place> places;
    read_all(this->source(), [&](std::size_t index, const ItemOf<D>& item) {
      try {
        const Frame frame = frame_of(item);
        Crop<false>{size, {options.pad}}.check_room(frame);
        for (const Index front : starts(frame.depth, size.depth)) {
          for (const Index top : starts(frame.height, size.height)) {
            for (const Index left : starts(frame.width, size.width))
              places.push_back({index, {top, left, size.height, size.width}, front, size.depth});
          }
        }
      } catch (const ShapeError&) {
        rethrow_about(sample_name(this->source(), index));
      }
    });
    places_ = std::make_shared<const std::vector<Place>>(std::move(places));
  }

  std::size_t size() const { return places_->size(); }

  ItemOf<D> read(std::size_t index, const ReadContext& context = {}) const {
    const Place& at = place(index);
    return cut_patch(*this->image(at.image), {at.region, fill_, at.front, at.depth}, context);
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

inline auto random_patches_of(const Frame& size, const RandomPatchOptions& options) {
  check_option(options.per_image > 0, "per_image", options.per_image, "positive");
  check_option(options.foreground >= 0 && options.foreground <= 1, "foreground", options.foreground,
               "a share, from 0 to 1");
  return Adaptor{[options, size]<class Data>(Data&& data) {
    using D = Store<Data>;
    if constexpr (require_indexed<D>()) return RandomPatches<D>(hold(std::forward<Data>(data)), size, options);
  }};
}

inline auto grid_patches_of(const Frame& size, const GridPatchOptions& options) {
  check_option(options.stride >= 0, "the stride", options.stride, "positive");
  return Adaptor{[options, size]<class Data>(Data&& data) {
    using D = Store<Data>;
    if constexpr (require_indexed<D>()) return GridPatches<D>(hold(std::forward<Data>(data)), size, options);
  }};
}

}  // namespace detail

/// `per_image` patches of each image, at new random places in each epoch. Batches mix as many images as fit
/// in `memory_limit`, and each image is decoded about once an epoch, or only once if all the images fit. Split before
/// this step.
inline auto random_patches(Extent height, Extent width, const RandomPatchOptions& options = {}) {
  return detail::random_patches_of(detail::Frame::image(height, width), options);
}

/// The same for volumes.
auto random_patches(Extent depth, Extent height, detail::ThirdSize auto width, const RandomPatchOptions& options = {}) {
  return detail::random_patches_of(detail::Frame::volume(depth, height, width), options);
}

/// Patches in rows and columns. The last row and the last column are moved back to end at the edge, so that every
/// pixel is covered. Each image is read once here, to find its size.
inline auto grid_patches(Extent height, Extent width, const GridPatchOptions& options = {}) {
  return detail::grid_patches_of(detail::Frame::image(height, width), options);
}

/// The same for volumes, in layers of rows and columns.
auto grid_patches(Extent depth, Extent height, detail::ThirdSize auto width, const GridPatchOptions& options = {}) {
  return detail::grid_patches_of(detail::Frame::volume(depth, height, width), options);
}

}  // namespace millrace
