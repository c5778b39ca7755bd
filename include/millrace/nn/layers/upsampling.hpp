#pragma once

#include <millrace/nn/layer.hpp>
#include <string>

namespace millrace {

/// A tag for `Upsample`.
struct Bilinear {};

namespace detail {

/// The two inputs that an output lies between along one axis, and the interpolation weight of the second input.
template <class T>
struct Between {
  Index first;
  Index second;
  T share;

  MILLRACE_PORTABLE T weight_of(Index input) const {
    return (input == first ? 1 - share : T(0)) + (input == second ? share : T(0));
  }
};

/// Pixels' centres line up, as with PyTorch's `align_corners=False`.
template <class T, Index Factor, bool Smooth>
struct Enlargement {
  ImageExtents in;
  Index rows;                       // output rows for each input row: 1 for a signal
  const Length* lengths = nullptr;  // of the signals of a padded batch

  MILLRACE_PORTABLE Index width_of(Index sample) const {
    return Smooth && lengths != nullptr ? lengths[sample] : in.width;
  }

  MILLRACE_PORTABLE static Between<T> between(Index output, Index inputs) {
    if (!Smooth || inputs == 1) return {output / Factor, output / Factor, 0};
    const Index twice = 2 * output + 1 > Factor ? 2 * output + 1 - Factor : 0;  // the position times 2 * Factor
    const Index first = twice / (2 * Factor);
    return {first, first + 1 < inputs ? first + 1 : first, static_cast<T>(twice % (2 * Factor)) / T(2 * Factor)};
  }

  /// The outputs that may draw on an input.
  MILLRACE_PORTABLE static Interval around(Index input, Index outputs) {
    const Index begin = input * Factor - (Smooth ? Factor / 2 : 0);
    const Index end = (input + 1) * Factor + (Smooth ? Factor / 2 : 0);
    return {begin < 0 ? 0 : begin, end < outputs ? end : outputs};
  }
};

template <class T, class S, Index Factor, bool Smooth>
struct UpsampleForward {
  static constexpr Index cost = 2;

  Enlargement<T, Factor, Smooth> e;
  const S* input;
  S* output;

  bool allows_wide_lanes() const { return wide_aligned(input, output); }

  MILLRACE_PORTABLE auto along_row(const auto& lanes, const Site& site, Index y) const {
    const Between<T> x = e.between(site.x, e.width_of(site.sample));
    const S* row = input + (site.sample * e.in.height + y) * e.in.width * e.in.channels + site.channel;
    const auto left = lanes.load(row + x.first * e.in.channels);
    return Smooth ? left + (lanes.load(row + x.second * e.in.channels) - left) * x.share : left;
  }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    const Between<T> y = e.between(site.y, e.in.height);
    const auto upper = along_row(lanes, site, y.first);
    lanes.store(output + site.index, Smooth ? upper + (along_row(lanes, site, y.second) - upper) * y.share : upper);
  }
};

template <class T, class S, Index Factor, bool Smooth>
struct UpsampleBackward {
  static constexpr Index cost = 8;

  Enlargement<T, Factor, Smooth> e;
  const S* output_gradient;
  S* input_gradient;

  bool allows_wide_lanes() const { return wide_aligned(output_gradient, input_gradient); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    const Index height = e.in.height * e.rows;
    const Index width = e.in.width * Factor;
    const Interval rows = e.around(site.y, height);
    const Interval columns = e.around(site.x, width);
    ValueOf<decltype(lanes)> total(0);
    for (Index y = rows.begin; y < rows.end; ++y) {
      const T row_weight = e.between(y, e.in.height).weight_of(site.y);
      const S* row = output_gradient + (site.sample * height + y) * width * e.in.channels + site.channel;
      for (Index x = columns.begin; x < columns.end; ++x) {
        total += lanes.load(row + x * e.in.channels) *
                 (row_weight * e.between(x, e.width_of(site.sample)).weight_of(site.x));
      }
    }
    lanes.store(input_gradient + site.index, total);
  }
};

template <Index Factor, bool Smooth, class T, Backend B>
class UpsampleKernel {
 public:
  UpsampleKernel(LayerSetup& setup, NoOptions /*options*/)
      : e_{ImageExtents(setup.input), setup.input.rank() == 3 ? Factor : 1} {
    setup.memory = LayerMemory{.backward_reads_input = false, .backward_reads_output = false};
  }

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    pass.backend.template for_each<T>(
        Grid{pass.batch, e_.in.height * e_.rows, e_.in.width * Factor, e_.in.channels},
        UpsampleForward<T, S, Factor, Smooth>{{e_.in, e_.rows, pass.lengths}, pass.input, pass.output});
  }

  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    pass.backend.template for_each<T>(Grid{pass.batch, e_.in.height, e_.in.width, e_.in.channels},
                                      UpsampleBackward<T, S, Factor, Smooth>{
                                          {e_.in, e_.rows, pass.lengths}, pass.output_gradient, pass.input_gradient});
  }

 private:
  Enlargement<T, Factor, Smooth> e_;
};

template <class S, Index Factor>
struct ShufflePixels {
  ImageExtents in;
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

  ImageExtents in_;
};

constexpr Index times(Index extent, Index factor) { return extent == dynamic ? dynamic : extent * factor; }

}  // namespace detail

/// Enlarges an image or a signal by a whole factor: by repeating each pixel, or with the tag `Bilinear` by
/// interpolating.
template <Index Factor, class... Tags>
struct Upsample {
  static constexpr bool smooth = detail::is_among<Bilinear, Tags...>;
  static_assert(Factor > 0 && sizeof...(Tags) == (smooth ? 1 : 0),
                "millrace: Upsample takes a positive factor, and perhaps the tag Bilinear");

  static constexpr detail::NoOptions options{};
  static constexpr detail::LayerRole role{};
  static constexpr Index reach = smooth ? 1 : 0;

  static std::string name() { return detail::text("Upsample(", Factor, smooth ? ", bilinear)" : ")"); }

  static constexpr Inferred infer(Shape shape) {
    if (!detail::is_image_or_signal(shape)) return detail::not_image_or_signal;
    for (Index axis = 0; axis + 1 < shape.rank(); ++axis) shape[axis] = detail::times(shape[axis], Factor);
    return shape;
  }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::UpsampleKernel<Factor, smooth, T, B>, Upsample>;
};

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
    if (input.rank() != 3) return Inferred::refuse({dynamic, dynamic, dynamic}, Misfit::needs_image);
    if (input[2] != dynamic && input[2] % square != 0)
      return Inferred::refuse({input[0], input[1], detail::round_up(input[2], square)}, Misfit::channels);
    return Shape{detail::times(input[0], Factor), detail::times(input[1], Factor),
                 input[2] == dynamic ? dynamic : input[2] / square};
  }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::PixelShuffleKernel<Factor, T, B>, PixelShuffle>;
};

}  // namespace millrace
