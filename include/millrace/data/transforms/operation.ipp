#pragma once

#include <millrace/core/linkage.hpp>
#include <millrace/data/transforms/operation.hpp>

namespace millrace::detail {

MILLRACE_HOT_API void check_result_size(const Shape& shape) {
  if (stored_size(shape, 1) <= std::uint64_t{1} << 34U) return;
  fail<ShapeError>("the transform's result would be ", shape, ", which is over the limit of 2^34 values");
}

MILLRACE_HOT_API Frame Frame::of(const Shape& input) {
  if (input.rank() < 1 || input.rank() > 3 || input.elements() == 0) {
    fail<ShapeError>("this transform takes height x width x channels or length x channels, but got ", input);
  }
  return input.rank() == 3 ? Frame{input[0], input[1], false} : Frame{1, input[0], true, input.elements() / input[0]};
}

MILLRACE_HOT_API Frame Frame::image(Index height, Index width) {
  check_option(height > 0 && width > 0, "the size", Shape{height, width}, "positive");
  check_option(height <= longest_side && width <= longest_side, "the size", Shape{height, width},
               "at most 2^30 a side");
  return {height, width, false};
}

MILLRACE_HOT_API Frame Frame::signal(Index length) {
  check_option(length > 0, "the length", length, "positive");
  check_option(length <= longest_side, "the length", length, "at most 2^30");
  return {1, length, true};
}

MILLRACE_HOT_API void Frame::check_like(const Frame& input) const {
  if (is_signal == input.is_signal) return;
  fail<ShapeError>("the size ", shape(),
                   input.is_signal
                       ? " is an image's, but the sample is a signal, length x channels; give one length, or reshape it"
                       : " is a signal's, but the sample is an image; give a height and a width");
}

MILLRACE_HOT_API bool is_aligned(const Shape& target, const Frame& frame) {
  if (frame.is_signal) return (target.rank() == 1 || target.rank() == 2) && target[0] == frame.width;
  if (target.rank() < 2) return false;
  if (target.rank() <= 3 && target[0] == frame.height && target[1] == frame.width) return true;
  fail<ShapeError>("its input is ", frame.shape(), " and its target is ", target, ", so they cannot be moved together");
}

MILLRACE_HOT_API std::optional<Role> role_of_input(const Shape& input, const Shape& lead, const char* step,
                                                   bool is_random) {
  if (input == lead) return Role::input;
  if (input.rank() != lead.rank()) {
    const bool is_map = lead.rank() == 3 && input == Shape{lead[0], lead[1]};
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
  tensor.reshape({frame.height, frame.width, has_channels ? tensor.shape().back() : 1});
  return has_channels;
}

MILLRACE_HOT_API void reshape_from_image(TensorStorage& image, bool is_signal, bool has_channels) {
  Shape shape = Frame{image.shape()[0], image.shape()[1], is_signal}.shape();
  if (has_channels) shape.push_back(image.shape()[2]);
  image.reshape(shape);
}

}  // namespace millrace::detail
