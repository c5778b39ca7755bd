#pragma once

#include <algorithm>
#include <millrace/core/linkage.hpp>
#include <millrace/data/on_device/device_chain.hpp>
#include <millrace/data/views/cut_patch.hpp>
#include <utility>

namespace millrace::detail {

inline void check_side(Index extent) {
  if (extent > longest_side)
    fail<ShapeError>("a GPU augments samples of up to ", longest_side, " values a side, not ", extent);
}

inline Coordinate short_extent(Index extent) {
  check_side(extent);
  return static_cast<Coordinate>(extent);
}

inline Box box_of(const Region& region) {
  return {short_extent(region.top), short_extent(region.left), short_extent(region.height), short_extent(region.width)};
}

/// The shape of a tensor that has been cut to a region, of which it has `scale` times the pixels along each side.
inline Shape cut_shape(Shape shape, const Region& region, bool is_signal, Index scale) {
  shape[is_signal ? 0 : 1] = scale * region.width;
  if (!is_signal) shape[0] = scale * region.height;
  return shape;
}

/// The warp, followed by the flips and the turn, which the CPU applies through the strides of its source.
inline Affine whole_warp(const Augmentation& drawn, const Frame& frame) {
  Affine map = drawn.warp.value_or(Affine{});
  if (drawn.flip_y) map = Affine{1, 0, 0, 0, -1, static_cast<double>(frame.height - 1)}.after(map);
  if (drawn.flip_x) map = Affine{-1, 0, static_cast<double>(frame.width - 1), 0, 1, 0}.after(map);
  return drawn.transpose ? Affine{0, 1, 0, 1, 0, 0}.after(map) : map;
}

MILLRACE_API DeviceChain::DeviceChain(std::vector<ChainStep> steps) : steps_(std::move(steps)), fills_(most_cuts + 1) {
  for (const ChainStep& step : steps_) {
    if (step.cut) fills_[to_size(cuts_++)] = step.fill;
    if (augment_ == nullptr) cuts_before_warp_ = cuts_;
    if (step.augment == nullptr) continue;
    augment_ = step.augment;
    fills_[most_cuts] = step.fill;
  }
}

MILLRACE_HOT_API DeviceChain::Origin DeviceChain::origin_of(const ReadContext& context) const {
  Origin origin{context.position, context};
  for (std::size_t count = steps_.size(); count > 0; --count) {
    const ChainStep& step = steps_[count - 1];
    if (step.pick) origin.index = step.pick(origin.index, origin.context);
    if (step.nests_context) origin.context = origin.context.nested();
  }
  return origin;
}

MILLRACE_HOT_API const char* DeviceChain::obstacle_for(const Shape& input) const {
  if (cuts_ == 0 && augment_ == nullptr) return nullptr;
  if (input.rank() == 4) return "volumes are cropped and augmented only on the host";
  const bool reads_mask =
      std::any_of(steps_.begin(), steps_.end(), [](const ChainStep& step) { return step.reads_mask; });
  return reads_mask ? "random_patches with foreground runs only on the host" : nullptr;
}

MILLRACE_HOT_API DeviceChain::Planned DeviceChain::plan(const ReadContext& context, const Shape& input,
                                                        const Shape& target) const {
  if (const char* obstacle = obstacle_for(input))
    fail<DataError>(obstacle, "; leave keep_on_device and augment_on_device off");
  Planned planned{.input = input, .target = target};
  planned.plan.target_scale = -1;  // until the first step has looked at the target
  plan_steps(steps_.size(), context, planned);
  planned.plan.stored_width = short_extent(Frame::of(input).width);
  if (augment_ == nullptr) {
    const Frame frame = Frame::of(planned.input);
    planned.plan.warp_height = short_extent(frame.height);
    planned.plan.warp_width = short_extent(frame.width);
  }
  return planned;
}

MILLRACE_HOT_API int DeviceChain::plan_steps(std::size_t count, const ReadContext& context, Planned& planned) const {
  if (count == 0) return 0;
  const ChainStep& step = steps_[count - 1];
  const int cuts = plan_steps(count - 1, step.nests_context ? context.nested() : context, planned);
  if (!step.cut && step.augment == nullptr) return cuts;

  SamplePlan& plan = planned.plan;
  const Frame frame = step.cuts_patches ? patch_frame(planned.input) : Frame::of(planned.input);
  const Index scale = step.cuts_patches ? patch_scale(planned.target, frame) : Index{is_aligned(planned.target, frame)};
  if (plan.target_scale >= 0 && plan.target_scale != scale) {
    fail<ShapeError>("its target, ", planned.target,
                     ", has the input's length at only some steps of the chain, so a GPU "
                     "cannot tell whether to move it; give the target another shape");
  }
  plan.target_scale = short_extent(scale);
  check_side(scale * std::max(frame.height, frame.width));
  Random random = context.random();

  if (step.cut) {
    const Region region = step.cut(frame, random).region;
    plan.cuts[cuts] = box_of({region.top, region.left, frame.height, frame.width});
    const bool is_inside = region.top >= 0 && region.top + region.height <= frame.height && region.left >= 0 &&
                           region.left + region.width <= frame.width;
    planned.fills_used |= is_inside ? 0U : 1U << to_size(cuts);
    planned.input = cut_shape(planned.input, region, frame.is_signal, 1);
    if (scale > 0) planned.target = cut_shape(planned.target, region, frame.is_signal, scale);
    check_result_size(planned.input);
    check_side(scale * std::max(region.height, region.width));
    return cuts + 1;
  }

  Augmentation drawn = step.augment->plan(frame, random);
  plan.warp = whole_warp(drawn, frame);
  plan.mirrors_rows = drawn.transpose ? drawn.flip_x : drawn.flip_y;
  plan.mirrors_columns = drawn.transpose ? drawn.flip_y : drawn.flip_x;
  plan.warp_height = short_extent(frame.height);
  plan.warp_width = short_extent(frame.width);
  plan.colours = drawn.colours.plan(planned.input.elements() / (frame.height * frame.width), frame.is_signal);
  plan.noise_counter = drawn.noise.bits();
  if (drawn.options.cutout > 0) plan.cutout = box_of(drawn.cutout);
  plan.masks = box_of(
      {drawn.masked_channels.begin, drawn.masked_steps.begin, drawn.masked_channels.size(), drawn.masked_steps.size()});
  planned.fills_used |= drawn.warp ? 1U << to_size(most_cuts) : 0U;
  return cuts;
}

}  // namespace millrace::detail
