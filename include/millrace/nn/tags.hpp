#pragma once

#include <algorithm>
#include <cstdint>
#include <millrace/backend/operations.hpp>
#include <millrace/core/type_list.hpp>
#include <millrace/nn/initializers.hpp>
#include <string>

// A layer's options, given after its sizes in any order.
namespace millrace {
namespace detail {

enum class TagKind : std::uint8_t {
  unknown,
  stride,
  padding,
  dilation,
  kernel_width,
  kernel_depth,
  groups,
  no_bias,
  transposed,
  per_step,
  bidirectional,
  last_step,
  stacked,
  causal,
  dropout,
  initializer
};

/// A tag's numbers, for the vertical axis, the horizontal axis and the depth.
struct TagValue {
  Index y;
  Index x;
  Index z = y;
  Index axes = 0;  // the number of axes that the tag is written for, or 0 if it has one number for them all
};

/// With two numbers, `Third` is `dynamic`.
template <TagKind Kind, Index First, Index Second = First, Index Third = dynamic>
struct NumberTag {
  static constexpr TagKind kind = Kind;
  static constexpr TagValue value =
      Third != dynamic ? TagValue{Second, Third, First, 3} : TagValue{First, Second, First, First == Second ? 0 : 2};
  static_assert(std::min({value.y, value.x, value.z}) >= (Kind == TagKind::padding ? 0 : 1),
                "millrace: a Stride, Dilation, KernelWidth, KernelDepth, Groups or Stacked must be positive, and a "
                "Padding not negative");
};

}  // namespace detail

/// The step of a window: one number for every axis, or one for each. An image's axes are height and width, and a
/// volume's are depth, height and width.
template <Index First, Index Second = First, Index Third = dynamic>
struct Stride : detail::NumberTag<detail::TagKind::stride, First, Second, Third> {};

/// The padding on each side. A convolution's default is `dilation * (size - 1) / 2`, and a pooling's is 0.
template <Index First, Index Second = First, Index Third = dynamic>
struct Padding : detail::NumberTag<detail::TagKind::padding, First, Second, Third> {};

/// The distance between a filter's taps.
template <Index First, Index Second = First, Index Third = dynamic>
struct Dilation : detail::NumberTag<detail::TagKind::dilation, First, Second, Third> {};

/// Makes a window rectangular: the layer's size is then its height. `Conv2d<16, 1, KernelWidth<9>>` is 1x9.
template <Index Width>
struct KernelWidth : detail::NumberTag<detail::TagKind::kernel_width, Width> {};

/// The number of a volume's slices that a window covers, in place of the layer's size. `Conv3d<16, 3, KernelDepth<1>>`
/// is 1x3x3.
template <Index Depth>
struct KernelDepth : detail::NumberTag<detail::TagKind::kernel_depth, Depth> {};

/// Splits the channels and the filters into independent groups. One group for each channel gives a
/// depthwise convolution.
template <Index Count>
struct Groups : detail::NumberTag<detail::TagKind::groups, Count> {};

/// Leaves out a layer's bias, as is usual before a norm.
struct NoBias : detail::NumberTag<detail::TagKind::no_bias, 1> {};

/// Makes a dense layer's weight outputs x inputs. In a `Shared`, the layer can then mirror an earlier one, as the
/// decoder of an autoencoder with tied weights does.
struct Transposed : detail::NumberTag<detail::TagKind::transposed, 1> {};

/// Applies a dense layer to each step of a sequence, with the same weights.
struct PerStep : detail::NumberTag<detail::TagKind::per_step, 1> {};

/// Runs a recurrent layer in both directions, with weights for each. The forward direction's channels come first.
struct Bidirectional : detail::NumberTag<detail::TagKind::bidirectional, 1> {};

/// Makes a recurrent layer give only the state after each direction's last step, as a flat output.
struct LastStep : detail::NumberTag<detail::TagKind::last_step, 1> {};

/// Stacks `Count` recurrent layers of one width, as PyTorch's `num_layers` does.
template <Index Count>
struct Stacked : detail::NumberTag<detail::TagKind::stacked, Count> {};

/// Lets each step attend only to itself and to earlier steps.
struct Causal : detail::NumberTag<detail::TagKind::causal, 1> {};

namespace detail {

template <class Tag>
constexpr TagKind kind_of() {
  if constexpr (InitializerTag<Tag>) {
    return TagKind::initializer;
  } else if constexpr (requires { TagKind{Tag::kind}; }) {
    return Tag::kind;
  } else {
    return TagKind::unknown;
  }
}

template <class... Tags>
struct TagSet {
  static constexpr int count([[maybe_unused]] TagKind kind) { return (0 + ... + (kind_of<Tags>() == kind ? 1 : 0)); }

  /// Whether every tag is of one of the kinds, and no kind comes twice.
  template <TagKind... Kinds>
  static constexpr bool within = (0 + ... + (count(Kinds) == 1 ? 1 : 0)) == sizeof...(Tags);

  template <TagKind Kind>
  static constexpr TagValue value_or(TagValue value) {
    [[maybe_unused]] const auto take = [&]<class Tag>(TypeList<Tag>) {
      if constexpr (kind_of<Tag>() == Kind) value = Tag::value;
    };
    (take(TypeList<Tags>{}), ...);
    return value;
  }

  /// A window of `size` along each axis, unless `KernelWidth` or `KernelDepth` says otherwise.
  static constexpr TagValue window_size(Index size) {
    const TagValue usual{size, size};
    return {size, value_or<TagKind::kernel_width>(usual).x, value_or<TagKind::kernel_depth>(usual).z};
  }

  /// Whether the tags of a window can be read for an input with so many spatial axes.
  static constexpr bool suit_axes(Index axes) {
    for (const TagValue& tag :
         {value_or<TagKind::stride>({}), value_or<TagKind::padding>({}), value_or<TagKind::dilation>({})}) {
      if (tag.axes == (axes == 3 ? 2 : 3)) return false;
    }
    return axes == 3 || count(TagKind::kernel_depth) == 0;
  }

  /// The rate of a `Dropout` among the tags, or 0.
  static constexpr double dropout_rate() {
    double rate = 0;
    [[maybe_unused]] const auto take = [&]<class Tag>(TypeList<Tag>) {
      if constexpr (kind_of<Tag>() == TagKind::dropout) rate = Tag::options.rate;
    };
    (take(TypeList<Tags>{}), ...);
    return rate;
  }

  static Initializer initializer(Index fan_in, Index fan_out) { return initializer_or<HeUniform>(fan_in, fan_out); }

  template <class Default>
  static Initializer initializer_or(Index fan_in, Index fan_out) {
    Initializer (*rule)(double, double) = &Default::initializer;
    [[maybe_unused]] const auto take = [&]<class Tag>(TypeList<Tag>) {
      if constexpr (InitializerTag<Tag>) rule = &Tag::initializer;
    };
    (take(TypeList<Tags>{}), ...);
    return rule(static_cast<double>(fan_in), static_cast<double>(fan_out));
  }
};

}  // namespace detail
}  // namespace millrace
