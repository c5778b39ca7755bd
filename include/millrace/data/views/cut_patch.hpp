#pragma once

#include <millrace/data/transforms/crop.hpp>
#include <millrace/data/views/foreground.hpp>
#include <optional>
#include <type_traits>

// How one patch is cut out of all the parts of a sample.
namespace millrace::detail {

inline Frame patch_frame(const Shape& image) {
  if (image.rank() != 3 && image.rank() != 4) {
    fail<ShapeError>("patches are cut from height x width x channels, or from a volume, but this is ", image);
  }
  return Frame::of(image);
}

template <class Item>
Frame frame_of(const Item& item) {
  return patch_frame(leading_shape(input_in(item)));
}

/// How many times as large as the input a target is along each side, or 0 if the target is not an image or a volume.
inline Index patch_scale(const Shape& target, const Frame& frame) {
  if (target.rank() < 2) return 0;
  const Shape sides = frame.shape();
  const Index scale = target[0] / sides[0];
  bool fits = scale > 0 && (target.rank() == sides.rank() || target.rank() == sides.rank() + 1);
  for (Index axis = 0; fits && axis < sides.rank(); ++axis) fits = target[axis] == scale * sides[axis];
  if (!fits)
    fail<ShapeError>("its input is ", sides, " and its target is ", target, ", so they cannot be cut together");
  return scale;
}

/// A part may be a whole number of times as large as `frame`. A part that is not an image is copied to each patch.
template <class Part>
Part cut_part(const Part& part, [[maybe_unused]] bool is_input, [[maybe_unused]] const Frame& frame,
              [[maybe_unused]] const Cutting& cutting, [[maybe_unused]] const ReadContext& context) {
  if constexpr (is_tensor<Part>) {
    const Shape& shape = part.shape();
    const bool has_channels = shape.rank() > frame.shape().rank();
    const bool is_other_input = is_input && !has_channels && shape != frame.shape();
    const Index scale = is_other_input ? 0 : patch_scale(shape, frame);
    if (scale == 0) return part;
    const Index slices = frame.is_volume ? scale : 1;
    const auto [top, left, height, width] = cutting.region;
    const Cutting scaled{{top * scale, left * scale, height * scale, width * scale},
                         cutting.fill,
                         cutting.front * slices,
                         cutting.depth * slices};
    using T = ElementOf<Part>;
    const Voxels<T> all{{part.data(), frame.height * scale, frame.width * scale, has_channels ? shape.back() : 1},
                        frame.depth * slices};
    constexpr Role of_target = std::is_integral_v<T> ? Role::mask : Role::target_image;
    Part patch = scaled.cut(all, is_input ? Role::input : of_target, context);
    reshape_from_image(patch.storage(), frame, has_channels);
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

/// Calls `visit(mask, scale)` on an item's first target that has one integer for each pixel.
template <class Item>
void visit_mask([[maybe_unused]] const Item& item, [[maybe_unused]] const auto& visit) {
  bool found = false;
  if constexpr (is_sample<Item>) {
    const Frame frame = frame_of(item);
    for_each_part(item.target, [&]<class Part>([[maybe_unused]] const Part& target) {
      if constexpr (is_tensor<Part> && std::is_integral_v<ElementOf<Part>>) {
        const Shape& shape = target.shape();
        const Index scale = patch_scale(shape, frame);
        if (found || scale == 0 || (shape.rank() > frame.shape().rank() && shape.back() != 1)) return;
        found = true;
        visit(target, scale);
      }
    });
  }
  if (!found) {
    fail<DataError>("random_patches finds the foreground in a mask, which has one integer for each pixel, but this ",
                    "sample has no such target; leave foreground at 0");
  }
}

template <class Item>
ForegroundIndex foreground_of(const Item& item, std::optional<int> ignored) {
  ForegroundIndex foreground;
  visit_mask(item, [&](const auto& mask, Index /*scale*/) { foreground = ForegroundIndex(mask, ignored); });
  return foreground;
}

/// A crop around a random voxel of an item's foreground, which must not be empty.
template <class Item>
Cutting plan_on_foreground(const Item& item, const ForegroundIndex& foreground, const Crop<true>& crop,
                           Random& random) {
  const Frame frame = frame_of(item);
  Cutting cutting{};
  visit_mask(item, [&](const auto& mask, Index scale) {
    const Index place = foreground.draw(mask, random);
    const Index width = frame.width * scale;
    const Index height = frame.height * scale;
    cutting =
        crop.plan_around(frame, place / width / height / scale, place / width % height / scale, place % width / scale);
  });
  return cutting;
}

}  // namespace millrace::detail
