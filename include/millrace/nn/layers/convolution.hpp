#pragma once

#include <millrace/nn/layers/bias.hpp>
#include <millrace/nn/layers/windows.hpp>
#include <millrace/nn/tags.hpp>
#include <string>

namespace millrace {
namespace detail {

struct ConvolutionOptions {
  Windows windows;
  Index groups;
  bool with_bias;
  Initializer (*initializer)(Index fan_in, Index fan_out);
};

/// Calls `convolve(layout)`, or `convolve()` if the backend does not take an `OutputLayout`.
template <Backend B, class T>
void with_layout([[maybe_unused]] const OutputLayout<T>& layout, const auto& convolve) {
  if constexpr (TakesOutputLayout<B>) {
    convolve(layout);
  } else {
    convolve();
  }
}

/// A gradient in bf16 is staged, and the model widens it later: see `GradientStaging`.
template <class T, Backend B, class S>
void weight_gradient(const BackwardPass<T, B, S>& pass, const Convolution& c, const S* input, const S* output_gradient,
                     Parameter weight) {
  if constexpr (std::is_same_v<S, T>) {
    pass.backend.convolve_weight_gradient(c, input, output_gradient, pass.gradient(weight));
  } else {
    pass.backend.write_weight_gradient(c, input, output_gradient, pass.parameters.staging().data() + weight.offset);
  }
}

template <class T, Backend B>
class ConvolutionKernel {
 public:
  ConvolutionKernel(LayerSetup& setup, const ConvolutionOptions& options)
      : one_sample_(describe(setup, options)),
        weight_(declare_weight(setup, options)),
        bias_(setup, options.with_bias) {}

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    with_layout<B>(pass.fused.layout, [&](const auto&... layout) {
      pass.backend.convolve(of_batch(pass.batch), pass.input, pass.template factor<S>(weight_), pass.output,
                            bias_.epilogue(pass), layout...);
    });
  }

  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    const S* gradient = bias_.backward(pass);
    if (!pass.frozen) weight_gradient(pass, of_batch(pass.batch), pass.input, gradient, weight_);
    if (pass.input_gradient == nullptr) return;
    with_layout<B>(OutputLayout<T>{.reducer = pass.fused.reducer}, [&](const auto&... layout) {
      pass.backend.convolve_input_gradient(of_batch(pass.batch), gradient, pass.template factor<S>(weight_),
                                           pass.input_gradient, pass.fused.epilogue(), layout...);
    });
  }

 private:
  static Convolution describe(const LayerSetup& setup, const ConvolutionOptions& options) {
    const ImageExtents image(setup.input);
    const Windows windows = options.windows.for_input(setup.input);
    return {1,
            image.height,
            image.width,
            image.channels,
            setup.output.back(),
            windows.vertical,
            windows.horizontal,
            options.groups};
  }

  Parameter declare_weight(LayerSetup& setup, const ConvolutionOptions& options) const {
    const Convolution& c = one_sample_;
    const Shape shape = setup.input.rank() == 3
                            ? Shape{c.filters, c.vertical.size, c.horizontal.size, c.group_channels()}
                            : Shape{c.filters, c.horizontal.size, c.group_channels()};
    return setup.weight("weight", shape,
                        options.initializer(c.taps() * c.group_channels(), c.taps() * c.group_filters()),
                        ParameterLayout::filters);
  }

  Convolution of_batch(Index samples) const {
    Convolution convolution = one_sample_;
    convolution.samples = samples;
    return convolution;
  }

  Convolution one_sample_;
  Parameter weight_;
  Bias<T, B> bias_;
};

constexpr Inferred with_groups_checked(Shape input, const Shape& output, Index groups) {
  const auto divides = [&](Index count) { return count == dynamic || count % groups == 0; };
  if (divides(input.back()) && divides(output.back())) return output;
  if (input.back() != dynamic) input[input.rank() - 1] = round_up(input.back(), groups);
  return Inferred::refuse(input, Misfit::groups);
}

struct AnyConvolution {};

template <Index Axes, Index Filters, Index Size, class... Tags>
class ConvolutionLayer : public AnyConvolution {
  using Set = TagSet<Tags...>;
  using enum TagKind;
  static_assert((Filters > 0 || Filters == dynamic) && Size > 0,
                "millrace: a convolution's filters must be positive or millrace::dynamic, and its size positive");
  static_assert(Set::template within<stride, padding, dilation, kernel_width, groups, no_bias, initializer>,
                "millrace: a convolution takes the tags Stride, Padding, Dilation, KernelWidth, Groups, NoBias and an "
                "initialiser such as HeNormal, each at most once");
  static_assert(Axes == 2 || Set::count(kernel_width) == 0,
                "millrace: Conv1d has one size, so it takes no KernelWidth");

  static constexpr TagValue size{Size, Set::template value_or<kernel_width>({Size, Size}).x};
  static constexpr TagValue step = Set::template value_or<stride>({1, 1});
  static constexpr TagValue gap = Set::template value_or<dilation>({1, 1});
  static constexpr TagValue usual_border{gap.y * (size.y - 1) / 2, gap.x*(size.x - 1) / 2};
  static constexpr TagValue border = Set::template value_or<padding>(usual_border);

 public:
  static constexpr ConvolutionOptions options{{{size.y, step.y, border.y, gap.y}, {size.x, step.x, border.x, gap.x}},
                                              Set::template value_or<groups>({1, 1}).x,
                                              Set::count(no_bias) == 0,
                                              &Set::initializer};

  static constexpr LayerRole role{LayerKind::convolution, options.with_bias};
  static constexpr bool is_transposed = false;
  static constexpr Index reach = options.windows.reach();

  static std::string name() {
    const Windows usual{{.padding = usual_border.y}, {.padding = usual_border.x}};
    return text("Conv", Axes, "d(", Shape{Filters}, ", ", options.windows.describe(usual, Axes == 1),
                options.groups > 1 ? text(", groups ", options.groups) : std::string(),
                options.with_bias ? ")" : ", no bias)");
  }

  static constexpr Inferred infer(const Shape& input, Widths& widths) {
    if (input.rank() != Axes + 1) {
      return Axes == 2 ? Inferred::refuse({dynamic, dynamic, dynamic}, Misfit::needs_image)
                       : Inferred::refuse({dynamic, dynamic}, Misfit::needs_signal);
    }
    const Inferred output = options.windows.slide(input, widths.resolve(Filters));
    return output.misfit != Misfit::none ? output : with_groups_checked(input, output.shape, options.groups);
  }

  static double flops(const Shape& input, const Shape& output) {
    const Index products = (Axes == 2 ? size.y : 1) * size.x * (input.back() / options.groups);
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

}  // namespace millrace
