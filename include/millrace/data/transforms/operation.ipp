#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/core/linkage.hpp>
#include <millrace/data/transforms/operation.hpp>

namespace millrace::detail {

MILLRACE_HOT_API void check_result_size(const Shape& shape) {
  if (stored_size(shape, 1) <= std::uint64_t{1} << 34U) return;
  fail<ShapeError>("the transform's result would be ", shape, ", which is over the limit of 2^34 values");
}

MILLRACE_API void check_spacing(const char* option, const std::array<double, 3>& spacing) {
  check_option(std::all_of(spacing.begin(), spacing.end(), [](double step) { return step > 0 && std::isfinite(step); }),
               option, text(spacing[0], " x ", spacing[1], " x ", spacing[2]),
               "three positive, finite numbers, for the depth, the height and the width");
}

MILLRACE_HOT_API Frame Frame::of(const Shape& input) {
  if (input.rank() < 1 || input.rank() > 4 || input.elements() == 0) {
    fail<ShapeError>(
        "this transform takes depth x height x width x channels, height x width x channels or length x channels, but "
        "got ",
        input);
  }
  if (input.rank() == 4) return {.height = input[1], .width = input[2], .depth = input[0], .is_volume = true};
  return input.rank() == 3 ? Frame{input[0], input[1], false} : Frame{1, input[0], true, input.elements() / input[0]};
}

inline Frame with_checked_sides(const Frame& size) {
  check_option(std::min({size.depth, size.height, size.width}) > 0, "the size", size.shape(), "positive");
  check_option(std::max({size.depth, size.height, size.width}) <= longest_side, "the size", size.shape(),
               "at most 2^30 a side");
  return size;
}

MILLRACE_HOT_API Frame Frame::volume(Extent depth, Extent height, Extent width) {
  return with_checked_sides({.height = height, .width = width, .depth = depth, .is_volume = true});
}

MILLRACE_HOT_API Frame Frame::image(Index height, Index width) { return with_checked_sides({height, width}); }

MILLRACE_HOT_API Frame Frame::signal(Index length) {
  check_option(length > 0, "the length", length, "positive");
  check_option(length <= longest_side, "the length", length, "at most 2^30");
  return {1, length, true};
}

MILLRACE_HOT_API Shape Frame::shape() const {
  if (is_volume) return {depth, height, width};
  return is_signal ? Shape{width} : Shape{height, width};
}

MILLRACE_HOT_API void Frame::check_like(const Frame& input) const {
  if (input.is_volume && !is_volume) {
    fail<ShapeError>("the size ", shape(), " is ", is_signal ? "a signal's" : "an image's",
                     ", but the sample is a volume of ", input.shape(),
                     "; use resize, a crop or patches with a depth, a height and a width");
  }
  if (is_volume && !input.is_volume) {
    fail<ShapeError>("this step is for volumes, depth x height x width x channels, but the sample is ",
                     input.is_signal ? "a signal of " : "an image of ", input.shape(),
                     "; if it is a volume, reshape it to end in an axis of channels");
  }
  if (is_signal == input.is_signal) return;
  fail<ShapeError>("the size ", shape(),
                   input.is_signal
                       ? " is an image's, but the sample is a signal, length x channels; give one length, or reshape it"
                       : " is a signal's, but the sample is an image; give a height and a width");
}

MILLRACE_HOT_API bool is_aligned(const Shape& target, const Frame& frame) {
  if (frame.is_signal) return (target.rank() == 1 || target.rank() == 2) && target[0] == frame.width;
  if (target.rank() < 2) return false;
  const Shape sides = frame.shape();
  const Index channel_axes = target.rank() - sides.rank();
  if ((channel_axes == 0 || channel_axes == 1) && std::equal(sides.begin(), sides.end(), target.begin())) return true;
  fail<ShapeError>("its input is ", frame.shape(), " and its target is ", target, ", so they cannot be moved together");
}

MILLRACE_HOT_API std::optional<Role> role_of_input(const Shape& input, const Shape& lead, const char* step,
                                                   bool is_random) {
  if (input == lead) return Role::input;
  if (input.rank() != lead.rank()) {
    const bool is_map = lead.rank() >= 3 && input == Frame::of(lead).shape();
    return is_map ? std::optional(Role::target_image) : std::nullopt;
  }
  if (lead.rank() == 1) {
    fail<ShapeError>("its inputs are ", lead, " and ", input, ", so ", step,
                     " cannot tell which is the signal; make that length x 1, or put the step before zip");
  }
  if (is_random && Frame::of(input).shape() != Frame::of(lead).shape()) {
    fail<ShapeError>("its inputs are ", lead, " and ", input, ", so ", step,
                     " cannot move them together; resize them alike first, or put the step before zip");
  }
  return Role::input;
}

MILLRACE_HOT_API bool reshape_to_image(TensorStorage& tensor, const Frame& frame) {
  const bool has_channels = tensor.shape().rank() > frame.shape().rank();
  const Shape image{frame.height, frame.width, has_channels ? tensor.shape().back() : 1};
  tensor.reshape(frame.is_volume ? image.stacked(frame.depth) : image);
  return has_channels;
}

MILLRACE_HOT_API void reshape_from_image(TensorStorage& image, const Frame& frame, bool has_channels) {
  const Shape& moved = image.shape();
  Shape shape;
  for (Index axis = moved.rank() - 1 - frame.shape().rank(); axis < moved.rank() - (has_channels ? 0 : 1); ++axis)
    shape.push_back(moved[axis]);
  image.reshape(shape);
}

}  // namespace millrace::detail
