#pragma once

#include <algorithm>
#include <millrace/backend/operations.hpp>
#include <millrace/core/linkage.hpp>
#include <millrace/nn/shape_rule.hpp>
#include <string>

namespace millrace::detail {

constexpr bool is_image_or_signal(const Shape& shape) { return shape.rank() == 2 || shape.rank() == 3; }

inline constexpr Inferred not_image_or_signal =
    Inferred::refuse({dynamic, dynamic, dynamic}, Misfit::needs_image_or_signal);

/// An image's extents, or a signal's as those of an image with one row.
struct ImageExtents {
  constexpr explicit ImageExtents(const Shape& shape)
      : height(shape.rank() == 3 ? shape[0] : 1), width(shape[shape.rank() - 2]), channels(shape.back()) {}

  Index height;
  Index width;
  Index channels;
};

/// The windows of a convolution or a pooling. A signal uses only the horizontal window.
struct Windows {
  Window vertical;
  Window horizontal;

  constexpr Windows for_input(const Shape& input) const {
    return {input.rank() == 3 ? vertical : Window{}, horizontal};
  }

  /// The greatest distance between an output's position and an input that it reads, along either axis.
  constexpr Index reach() const {
    return std::max({vertical.padding, vertical.reach() - 1 - vertical.padding, horizontal.padding,
                     horizontal.reach() - 1 - horizontal.padding});
  }

  /// The output for an image or a signal, with `channels` channels.
  constexpr Inferred slide(const Shape& input, Index channels) const {
    Shape output = input;
    Shape needed = input;
    for (Index axis = 0; axis < input.rank() - 1; ++axis) {
      const Window& window = axis == input.rank() - 2 ? horizontal : vertical;
      if (input[axis] == dynamic) continue;
      output[axis] = window.places(input[axis]);
      if (output[axis] == 0) needed[axis] = window.reach() - 2 * window.padding;
    }
    output[input.rank() - 1] = channels;
    return needed == input ? output : Inferred::refuse(needed, Misfit::too_small);
  }

  /// Such as "3x3, stride 2", leaving out what equals `usual`.
  std::string describe(const Windows& usual, bool one_axis) const;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/nn/layers/windows.ipp>
#endif
