#pragma once

#include <algorithm>
#include <millrace/nn/layers/convolution.hpp>
#include <string>

namespace millrace {

namespace detail {

/// The forward pass is a convolution's input gradient, so the backward pass is that convolution.
template <class T, Backend B>
class TransposedConvolutionKernel {
 public:
  TransposedConvolutionKernel(LayerSetup& setup, const ConvolutionOptions& options)
      : reverse_(setup, setup.output, setup.input.back(), options, true), bias_(setup, options.with_bias) {}

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    reverse_.input_gradient(pass, pass.input, pass.output, bias_.epilogue(pass), pass.fused.layout);
  }

  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    const S* gradient = bias_.backward(pass);
    if (!pass.frozen) reverse_.weight_gradient(pass, gradient, pass.input);
    if (pass.input_gradient != nullptr) reverse_.convolve(pass, gradient, pass.input_gradient, pass.fused.epilogue());
  }

 private:
  BoundConvolution<T, B> reverse_;
  Bias<T, B> bias_;
};

template <Index Axes, Index Filters, Index Size, class... Tags>
class TransposedConvolutionLayer : public AnyConvolution {
  using Set = TagSet<Tags...>;
  using enum TagKind;
  static_assert((Filters > 0 || Filters == dynamic) && Size > 0,
                "millrace: a convolution's filters must be positive or millrace::dynamic, and its size positive");
  static_assert(Set::template within<stride, padding, kernel_width, kernel_depth, groups, no_bias, initializer>,
                "millrace: a transposed convolution takes the tags Stride, Padding, KernelWidth, KernelDepth, Groups, "
                "NoBias and an initialiser, each at most once");
  static_assert(
      Set::suit_axes(Axes),
      "millrace: only ConvTranspose3d takes KernelDepth or a tag of three numbers, and it takes no tag of two");

  static constexpr Index usual_padding(Index taps, Index apart) {
    return std::max<Index>(taps - apart + (apart > 1 ? 1 : 0), 0) / 2;
  }

  static constexpr TagValue size = Set::window_size(Size);
  static constexpr TagValue step = Set::template value_or<stride>(size);
  static constexpr TagValue border = Set::template value_or<padding>(
      {usual_padding(size.y, step.y), usual_padding(size.x, step.x), usual_padding(size.z, step.z)});
  static constexpr Windows windows = Windows::of(size, step, border).for_axes(Axes);

  static constexpr Index enlarged(Index input, const Window& window) {
    if (input == dynamic) return dynamic;
    if (Set::count(padding) == 0 && window.stride > 1) return input * window.stride;
    return std::max<Index>((input - 1) * window.stride + window.size - 2 * window.padding, 0);
  }

  static constexpr Index reach_along(const Window& window) {
    return (window.size - 1) / window.stride + (window.padding > 0 ? 1 : 0);
  }

 public:
  static constexpr ConvolutionOptions options{windows, Set::template value_or<groups>({1, 1}).x,
                                              Set::count(no_bias) == 0, &Set::initializer};
  static constexpr LayerRole role{LayerKind::transposed_convolution, options.with_bias};
  static constexpr bool is_transposed = true;
  static constexpr Index reach =
      std::max({reach_along(windows.axial), reach_along(windows.vertical), reach_along(windows.horizontal)});

  static std::string name() {
    return text("ConvTranspose", Axes, 'd', describe_convolution(Filters, options, Windows::of(size, size, {}), Axes));
  }

  static constexpr Inferred infer(const Shape& input, Widths& widths) {
    if (input.rank() != Axes + 1) return needs_axes(Axes);
    Shape output;
    Shape sufficient = input;
    for (Index axis = 0; axis < Axes; ++axis) {
      output.push_back(enlarged(input[axis], windows.along(axis, Axes)));
      sufficient[axis] = 2 * windows.along(axis, Axes).padding + 1;
    }
    if (std::count(output.begin(), output.end(), 0) > 0) return Inferred::refuse(sufficient, Misfit::too_small);
    output.push_back(widths.resolve(Filters));
    return with_groups_checked(input, output, options.groups);
  }

  static double flops(const Shape& input, const Shape& output) {
    const Index products = windows.taps() * (output.back() / options.groups);
    return 2 * static_cast<double>(input.elements()) * static_cast<double>(products);
  }

  template <class T, Backend B>
  using Bound = BuiltIn<TransposedConvolutionKernel<T, B>, TransposedConvolutionLayer>;
};

}  // namespace detail

/// Enlarges an image by its stride, which is `Size` unless a tag says otherwise: each input pixel adds a
/// filter to the output. With a `Padding` tag the output is `(input - 1) * stride + Size - 2 * padding`.
/// Its weight is channels x height x width x filters. Tags: `Stride`, `Padding`, `KernelWidth`, `Groups`, `NoBias` and
/// an initialiser.
template <Index Filters, Index Size, class... Tags>
struct ConvTranspose2d : detail::TransposedConvolutionLayer<2, Filters, Size, Tags...> {};

/// Like `ConvTranspose2d`, but for a volume. Its weight is channels x depth x height x width x filters. It also takes
/// `KernelDepth`, and its `Stride` and `Padding` have one number or three.
template <Index Filters, Index Size, class... Tags>
struct ConvTranspose3d : detail::TransposedConvolutionLayer<3, Filters, Size, Tags...> {};

}  // namespace millrace
