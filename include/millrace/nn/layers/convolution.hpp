#pragma once

#include <millrace/nn/layers/bias.hpp>
#include <millrace/nn/layers/bound_convolution.hpp>
#include <string>

namespace millrace {
namespace detail {

template <class T, Backend B>
class ConvolutionKernel {
 public:
  ConvolutionKernel(LayerSetup& setup, const ConvolutionOptions& options)
      : convolution_(setup, setup.input, setup.output.back(), options, false), bias_(setup, options.with_bias) {}

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    convolution_.convolve(pass, pass.input, pass.output, bias_.epilogue(pass), pass.fused.layout);
  }

  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    const S* gradient = bias_.backward(pass);
    if (!pass.frozen) convolution_.weight_gradient(pass, pass.input, gradient);
    if (pass.input_gradient == nullptr) return;
    convolution_.input_gradient(pass, gradient, pass.input_gradient, pass.fused.epilogue(),
                                {.reducer = pass.fused.reducer});
  }

 private:
  BoundConvolution<T, B> convolution_;
  Bias<T, B> bias_;
};

constexpr Inferred with_groups_checked(Shape input, const Shape& output, Index groups) {
  const auto divides = [&](Index count) { return count == dynamic || count % groups == 0; };
  if (divides(input.back()) && divides(output.back())) return output;
  if (input.back() != dynamic) input[input.rank() - 1] = round_up(input.back(), groups);
  return Inferred::refuse(input, Misfit::groups);
}

struct AnyConvolution {};

/// What follows the kind in a layer's name, such as "(16, 3x3, no bias)".
inline std::string describe_convolution(Index filters, const ConvolutionOptions& options, const Windows& usual,
                                        Index axes) {
  return text('(', Shape{filters}, ", ", options.windows.describe(usual, axes),
              options.groups > 1 ? text(", groups ", options.groups) : std::string(),
              options.with_bias ? ")" : ", no bias)");
}

template <Index Axes, Index Filters, Index Size, class... Tags>
class ConvolutionLayer : public AnyConvolution {
  using Set = TagSet<Tags...>;
  using enum TagKind;
  static_assert((Filters > 0 || Filters == dynamic) && Size > 0,
                "millrace: a convolution's filters must be positive or millrace::dynamic, and its size positive");
  static_assert(
      Set::template within<stride, padding, dilation, kernel_width, kernel_depth, groups, no_bias, initializer>,
      "millrace: a convolution takes the tags Stride, Padding, Dilation, KernelWidth, KernelDepth, Groups, NoBias and "
      "an "
      "initialiser such as HeNormal, each at most once");
  static_assert(Axes > 1 || Set::count(kernel_width) == 0, "millrace: Conv1d has one size, so it takes no KernelWidth");
  static_assert(Set::suit_axes(Axes),
                "millrace: only Conv3d takes KernelDepth or a tag of three numbers, and it takes no tag of two");

  static constexpr TagValue size = Set::window_size(Size);
  static constexpr TagValue step = Set::template value_or<stride>({1, 1});
  static constexpr TagValue gap = Set::template value_or<dilation>({1, 1});
  static constexpr TagValue usual_border{gap.y * (size.y - 1) / 2, gap.x*(size.x - 1) / 2, gap.z*(size.z - 1) / 2};
  static constexpr TagValue border = Set::template value_or<padding>(usual_border);

 public:
  static constexpr ConvolutionOptions options{Windows::of(size, step, border, gap),
                                              Set::template value_or<groups>({1, 1}).x, Set::count(no_bias) == 0,
                                              &Set::initializer};

  static constexpr LayerRole role{.kind = LayerKind::convolution,
                                  .has_bias = options.with_bias,
                                  .windows = options.windows.for_axes(Axes),
                                  .groups = options.groups};
  static constexpr bool is_transposed = false;
  static constexpr Index reach = options.windows.for_axes(Axes).reach();

  static std::string name() {
    return text("Conv", Axes, 'd',
                describe_convolution(Filters, options, Windows::of(size, {1, 1}, usual_border), Axes));
  }

  static constexpr Inferred infer(const Shape& input, Widths& widths) {
    if (input.rank() != Axes + 1) return needs_axes(Axes);
    const Inferred output = options.windows.slide(input, widths.resolve(Filters));
    return output.misfit != Misfit::none ? output : with_groups_checked(input, output.shape, options.groups);
  }

  static double flops(const Shape& input, const Shape& output) {
    const Index products = options.windows.for_axes(Axes).taps() * (input.back() / options.groups);
    return 2 * static_cast<double>(output.elements()) * static_cast<double>(products);
  }

  template <class T, Backend B>
  using Bound = BuiltIn<ConvolutionKernel<T, B>, ConvolutionLayer>;
};

}  // namespace detail

/// Cross-correlates an image with `Filters` filters of `Size` x `Size`. Its weight is filters x height x
/// width x channels. Tags: `Stride`, `Padding`, `Dilation`, `KernelWidth`, `Groups`, `NoBias` and an initialiser.
template <Index Filters, Index Size, class... Tags>
struct Conv2d : detail::ConvolutionLayer<2, Filters, Size, Tags...> {};

/// Like `Conv2d`, but along a signal of length x channels. Its weight is filters x size x channels.
template <Index Filters, Index Size, class... Tags>
struct Conv1d : detail::ConvolutionLayer<1, Filters, Size, Tags...> {};

/// Like `Conv2d`, but in a volume of depth x height x width x channels. Its weight is filters x depth x height x width
/// x channels. It also takes `KernelDepth`, and its `Stride`, `Padding` and `Dilation` have one number or three.
template <Index Filters, Index Size, class... Tags>
struct Conv3d : detail::ConvolutionLayer<3, Filters, Size, Tags...> {};

}  // namespace millrace
