#pragma once

#include <cstdint>
#include <millrace/core/shape.hpp>
#include <span>

// One table for the compiler's messages and the run-time ones, because `static_assert` takes only a literal.
#define MILLRACE_MISFITS(X)                                                                                          \
  X(needs_flat, "it needs a flat input; put Flatten or a global pooling before it")                                  \
  X(needs_image,                                                                                                     \
    "it needs an image, height x width x channels; for length x channels use Conv1d, and for a volume Conv3d")       \
  X(needs_signal, "it needs a signal, length x channels; for height x width x channels use Conv2d")                  \
  X(needs_image_or_signal,                                                                                           \
    "it needs height x width x channels or length x channels, or a volume; put it before Flatten")                   \
  X(too_small, "its window is larger than its input; pad it, pool less before it, or use a larger input")            \
  X(groups, "its groups must divide both its input's channels and its filters")                                      \
  X(branches_differ, "its body and its skip give different shapes; give it a projection, as Residual<Body, Skip>")   \
  X(skip_differs, "its layers must give back its input's height and width; enlarge as much as they shrink")          \
  X(channels, "its input's channels must be a multiple of its groups, or of its factor squared")                     \
  X(other, "its `infer` refuses this shape")                                                                         \
  X(channels_first,                                                                                                  \
    "its window is larger than its input, and the network's input seems to have its channels first; "                \
    "channels come last, as in Input<32, 32, 3>, and transpose({1, 2, 0}) moves them there")                         \
  X(needs_one_tensor, "it takes one tensor, and gets as many as shown; merge them with Join, or use Each or Select") \
  X(tensor_count,                                                                                                    \
    "it gets another number of tensors than it needs; Each has a branch for each, and Select counts from 0")         \
  X(too_many_tensors, "at most 8 tensors can go side by side; merge some of them first")                             \
  X(cannot_concatenate, "its branches must agree in every axis but the last; flatten or pool the larger one")        \
  X(cannot_add, "its branches must give the same shape")                                                             \
  X(cannot_multiply, "counted from the last axis, its branches' extents must be equal or 1")                         \
  X(elements, "the new shape must have as many elements as its input")                                               \
  X(needs_sequence, "it needs a sequence, length x channels; put it before Flatten, a global pooling or LastStep")   \
  X(needs_flat_or_steps,                                                                                             \
    "it needs a flat input; put Flatten or a global pooling before it, give the recurrent layer LastStep, or tag "   \
    "this one PerStep")                                                                                              \
  X(needs_pixels, "it needs an image, height x width x channels; for length x channels use LearnedPositions")        \
  X(heads, "its number of heads must divide its input's width")                                                      \
  X(needs_ids, "it needs one of the model's inputs as it is, with an id for each step, as in Input<dynamic, 1>")     \
  X(too_long, "its input has more steps than it has positions; give it more positions, or use a shorter input")      \
  X(needs_volume, "it needs a volume, depth x height x width x channels; for height x width x channels use Conv2d")  \
  X(tag_axes,                                                                                                        \
    "its tags are for other axes than its input has; KernelDepth, DepthFactor and tags of three numbers need a "     \
    "volume, and a volume needs tags of one number or three")

namespace millrace {

/// Why a layer cannot take an input.
enum class Misfit : std::uint8_t {
  none,
#define MILLRACE_NAME(name, reason) name,
  MILLRACE_MISFITS(MILLRACE_NAME)
#undef MILLRACE_NAME
};

/// What a layer's `infer` returns: the shape of one sample's output, or a refusal.
struct Inferred {
  /// Accepts the input, so that `infer` can return a plain `Shape`.
  constexpr Inferred(const Shape& output) : shape(output) {}  // NOLINT(*-explicit-*)

  /// `needed` is a shape that would do, with `dynamic` where any extent would.
  static constexpr Inferred refuse(const Shape& needed, Misfit why = Misfit::other) {
    Inferred refusal(needed);
    refusal.misfit = why;
    return refusal;
  }

  Shape shape;                   ///< the output's, or in a refusal the shape that is needed
  Misfit misfit = Misfit::none;  ///< the reason for a refusal, and otherwise `none`
  Index table_rows = 0;          ///< Internal. See `LayerInfo::table_rows`.
};

namespace detail {

/// `output`, if the input is a sequence.
constexpr Inferred sequence_or_refusal(const Shape& input, const Shape& output) {
  return input.rank() == 2 ? output : Inferred::refuse({dynamic, dynamic}, Misfit::needs_sequence);
}

}  // namespace detail

/// The run-time widths of a network's `dynamic` layers, handed out in the layers' order.
class Widths {
 public:
  /// Refers to the values, which must outlive this object.
  constexpr explicit Widths(std::span<const Extent> values = {}) : values_(values) {}

  /// Returns `declared` if it is static. Otherwise it returns the next width, or `dynamic` if no width is left.
  constexpr Index resolve(Index declared) {
    if (declared != dynamic) return declared;
    return ++wanted_ <= values_.size() ? values_[wanted_ - 1].value : dynamic;
  }

  /// The number of widths that have been asked for.
  constexpr std::size_t wanted() const { return wanted_; }

  /// Internal. Goes back or forward to where `wanted()` was `position`.
  constexpr void seek(std::size_t position) { wanted_ = position; }

 private:
  std::span<const Extent> values_;
  std::size_t wanted_ = 0;
};

}  // namespace millrace
