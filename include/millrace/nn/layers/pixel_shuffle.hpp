#pragma once

#include <millrace/nn/layers/upsampling.hpp>
#include <string>

namespace millrace {
namespace detail {

template <class S, Index Factor>
struct ShufflePixels {
  SpatialExtents in;
  const S* from;
  S* to;
  bool backwards;

  /// Moves the channels of one input pixel.
  MILLRACE_PORTABLE void operator()(Index pixel) const {
    const Index channels = in.channels / (Factor * Factor);
    const Index corner = (pixel / in.width * in.width * Factor + pixel % in.width) * Factor;
    for (Index c = 0; c < in.channels; ++c) {
      const Index packed = pixel * in.channels + c;
      const Index spread =
          (corner + c / Factor % Factor * in.width * Factor + c % Factor) * channels + c / (Factor * Factor);
      to[backwards ? packed : spread] = from[backwards ? spread : packed];
    }
  }
};

template <Index Factor, class T, Backend B>
class PixelShuffleKernel {
 public:
  PixelShuffleKernel(LayerSetup& setup, NoOptions /*options*/) : in_(setup.input) {
    setup.memory = LayerMemory{.backward_reads_input = false, .backward_reads_output = false};
  }

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    move<S>(pass, {in_, pass.input, pass.output, false});
  }
  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    move<S>(pass, {in_, pass.output_gradient, pass.input_gradient, true});
  }

 private:
  template <class S>
  void move(const LayerPass<T, B>& pass, const ShufflePixels<S, Factor>& functor) const {
    pass.backend.for_each_index(pass.batch * in_.height * in_.width, functor);
  }

  SpatialExtents in_;
};

}  // namespace detail

/// Spreads each pixel's channels over `Factor` x `Factor` pixels, in PyTorch's order.
template <Index Factor>
struct PixelShuffle {
  static_assert(Factor > 0, "millrace: a PixelShuffle's factor must be positive");

  static constexpr detail::NoOptions options{};
  static constexpr detail::LayerRole role{};
  static constexpr Index reach = 0;

  static std::string name() { return detail::text("PixelShuffle(", Factor, ')'); }

  static constexpr Inferred infer(const Shape& input) {
    constexpr Index square = Factor * Factor;
    if (input.rank() != 3) return detail::needs_axes(2);
    if (input[2] != dynamic && input[2] % square != 0)
      return Inferred::refuse({input[0], input[1], detail::round_up(input[2], square)}, Misfit::channels);
    return Shape{detail::times(input[0], Factor), detail::times(input[1], Factor),
                 input[2] == dynamic ? dynamic : input[2] / square};
  }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::PixelShuffleKernel<Factor, T, B>, PixelShuffle>;
};

}  // namespace millrace
