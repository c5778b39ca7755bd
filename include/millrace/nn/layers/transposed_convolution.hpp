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
      : reverse_{1,
                 setup.output[0],
                 setup.output[1],
                 setup.output[2],
                 setup.input[2],
                 options.windows.vertical,
                 options.windows.horizontal,
                 options.groups},
        weight_(declare_weight(setup, options)),
        bias_(setup, options.with_bias) {}

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    with_layout<B>(pass.fused.layout, [&](const auto&... layout) {
      pass.backend.convolve_input_gradient(of_batch(pass.batch), pass.input, pass.template factor<S>(weight_),
                                           pass.output, bias_.epilogue(pass), layout...);
    });
  }

  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    const S* gradient = bias_.backward(pass);
    if (!pass.frozen) weight_gradient(pass, of_batch(pass.batch), gradient, pass.input, weight_);
    if (pass.input_gradient == nullptr) return;
    pass.backend.convolve(of_batch(pass.batch), gradient, pass.template factor<S>(weight_), pass.input_gradient,
                          pass.fused.epilogue());
  }

 private:
  Parameter declare_weight(LayerSetup& setup, const ConvolutionOptions& options) const {
    const Convolution& c = reverse_;
    const Index taps_on_an_output = std::max<Index>(c.taps() / (c.vertical.stride * c.horizontal.stride), 1);
    return setup.weight("weight", {c.filters, c.vertical.size, c.horizontal.size, c.group_channels()},
                        options.initializer(taps_on_an_output * c.group_filters(), c.taps() * c.group_channels()),
                        ParameterLayout::filters);
  }

  Convolution of_batch(Index samples) const {
    Convolution convolution = reverse_;
    convolution.samples = samples;
    return convolution;
  }

  Convolution reverse_;
  Parameter weight_;
  Bias<T, B> bias_;
};

}  // namespace detail

/// Enlarges an image by its stride, which is `Size` unless a tag says otherwise: each input pixel adds a
/// filter to the output. With a `Padding` tag the output is `(input - 1) * stride + Size - 2 * padding`.
/// Its weight is channels x height x width x filters. Tags: `Stride`, `Padding`, `Groups`, `NoBias` and an initialiser.
template <Index Filters, Index Size, class... Tags>
class ConvTranspose2d : public detail::AnyConvolution {
  using Set = detail::TagSet<Tags...>;
  using enum detail::TagKind;
  static_assert((Filters > 0 || Filters == dynamic) && Size > 0,
                "millrace: a convolution's filters must be positive or millrace::dynamic, and its size positive");
  static_assert(
      Set::template within<stride, padding, groups, no_bias, initializer>,
      "millrace: ConvTranspose2d takes the tags Stride, Padding, Groups, NoBias and an initialiser, each at most once");

  static constexpr Index usual_padding(Index apart) {
    return std::max<Index>(Size - apart + (apart > 1 ? 1 : 0), 0) / 2;
  }

  static constexpr detail::TagValue step = Set::template value_or<stride>({Size, Size});
  static constexpr detail::TagValue border =
      Set::template value_or<padding>({usual_padding(step.y), usual_padding(step.x)});

  static constexpr Index enlarged(Index input, const Window& window) {
    if (input == dynamic) return dynamic;
    if (Set::count(padding) == 0 && window.stride > 1) return input * window.stride;
    return std::max<Index>((input - 1) * window.stride + Size - 2 * window.padding, 0);
  }

 public:
  static constexpr detail::ConvolutionOptions options{{{Size, step.y, border.y}, {Size, step.x, border.x}},
                                                      Set::template value_or<groups>({1, 1}).x,
                                                      Set::count(no_bias) == 0,
                                                      &Set::initializer};
  static constexpr detail::LayerRole role{detail::LayerKind::transposed_convolution, options.with_bias};
  static constexpr bool is_transposed = true;
  static constexpr Index reach = (Size - 1) / std::min(step.y, step.x) + (border.y + border.x > 0 ? 1 : 0);

  static std::string name() {
    return detail::text("ConvTranspose2d(", Shape{Filters}, ", ",
                        options.windows.describe({{.stride = Size}, {.stride = Size}}, false),
                        options.groups > 1 ? detail::text(", groups ", options.groups) : std::string(),
                        options.with_bias ? ")" : ", no bias)");
  }

  static constexpr Inferred infer(const Shape& input, Widths& widths) {
    if (input.rank() != 3) return Inferred::refuse({dynamic, dynamic, dynamic}, Misfit::needs_image);
    const Shape output{enlarged(input[0], options.windows.vertical), enlarged(input[1], options.windows.horizontal),
                       widths.resolve(Filters)};
    if (output[0] == 0 || output[1] == 0)
      return Inferred::refuse({2 * border.y + 1, 2 * border.x + 1, input[2]}, Misfit::too_small);
    return detail::with_groups_checked(input, output, options.groups);
  }

  static double flops(const Shape& input, const Shape& output) {
    const Index products = Size * Size * (output.back() / options.groups);
    return 2 * static_cast<double>(input.elements()) * static_cast<double>(products);
  }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::TransposedConvolutionKernel<T, B>, ConvTranspose2d>;
};

}  // namespace millrace
