#pragma once

#include <millrace/nn/layer.hpp>
#include <string>

namespace millrace {

/// A tag for `Upsample`: linear interpolation along each axis.
struct Bilinear {};

/// The same tag, by its name for volumes.
using Trilinear = Bilinear;

/// A tag for `Upsample`: the factor for a volume's depth, where that differs from the factor within the slices.
template <Index Factor>
struct DepthFactor : detail::NumberTag<detail::TagKind::kernel_depth, Factor> {};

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

/// One axis, enlarged by `Factor`. Pixels' centres line up, as with PyTorch's `align_corners=False`.
template <class T, Index Factor, bool Smooth>
struct Enlargement {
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

/// An upsampling bound to the shapes of its input and output.
template <class T, Index Factor, Index AxialFactor, bool Smooth>
struct Upsampling {
  using InSlice = Enlargement<T, Factor, Smooth>;
  using Axial = Enlargement<T, AxialFactor, Smooth>;
  static constexpr bool smooth = Smooth;

  SpatialExtents in;
  SpatialExtents out;
  const Length* lengths = nullptr;  // of the signals of a padded batch

  MILLRACE_PORTABLE Index width_of(Index sample) const {
    return Smooth && lengths != nullptr ? lengths[sample] : in.width;
  }
};

template <class T, class S, class Geometry>
struct UpsampleForward {
  static constexpr Index cost = 2;

  Geometry g;
  const S* input;
  S* output;

  bool allows_wide_lanes() const { return wide_aligned(input, output); }

  MILLRACE_PORTABLE auto along_row(const auto& lanes, const Site& site, Index z, Index y) const {
    const Between<T> x = Geometry::InSlice::between(site.x, g.width_of(site.sample));
    const S* row = input + g.in.pixel(g.out.sample_of(site), z, y, 0) * g.in.channels + site.channel;
    const auto left = lanes.load(row + x.first * g.in.channels);
    return Geometry::smooth ? left + (lanes.load(row + x.second * g.in.channels) - left) * x.share : left;
  }

  MILLRACE_PORTABLE auto in_slice(const auto& lanes, const Site& site, Index z) const {
    const Between<T> y = Geometry::InSlice::between(site.y, g.in.height);
    const auto upper = along_row(lanes, site, z, y.first);
    return Geometry::smooth ? upper + (along_row(lanes, site, z, y.second) - upper) * y.share : upper;
  }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    const Between<T> z = Geometry::Axial::between(g.out.slice_of(site), g.in.depth);
    auto value = in_slice(lanes, site, z.first);
    if (Geometry::smooth && z.share > 0) value += (in_slice(lanes, site, z.second) - value) * z.share;
    lanes.store(output + site.index, value);
  }
};

template <class T, class S, class Geometry>
struct UpsampleBackward {
  static constexpr Index cost = 8;

  Geometry g;
  const S* output_gradient;
  S* input_gradient;

  bool allows_wide_lanes() const { return wide_aligned(output_gradient, input_gradient); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    using InSlice = typename Geometry::InSlice;
    const Index own_z = g.in.slice_of(site);
    const Interval slices = Geometry::Axial::around(own_z, g.out.depth);
    const Interval rows = InSlice::around(site.y, g.out.height);
    const Interval columns = InSlice::around(site.x, g.out.width);
    ValueOf<decltype(lanes)> total(0);
    for (Index z = slices.begin; z < slices.end; ++z) {
      const T slice_weight = Geometry::Axial::between(z, g.in.depth).weight_of(own_z);
      for (Index y = rows.begin; y < rows.end; ++y) {
        const T row_weight = slice_weight * InSlice::between(y, g.in.height).weight_of(site.y);
        const S* row = output_gradient + g.out.pixel(g.in.sample_of(site), z, y, 0) * g.in.channels + site.channel;
        for (Index x = columns.begin; x < columns.end; ++x) {
          total += lanes.load(row + x * g.in.channels) *
                   (row_weight * InSlice::between(x, g.width_of(site.sample)).weight_of(site.x));
        }
      }
    }
    lanes.store(input_gradient + site.index, total);
  }
};

template <class Geometry, class T, Backend B>
class UpsampleKernel {
 public:
  UpsampleKernel(LayerSetup& setup, NoOptions /*options*/) : in_(setup.input), out_(setup.output) {
    setup.memory = LayerMemory{.backward_reads_input = false, .backward_reads_output = false};
  }

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    pass.backend.template for_each<T>(
        out_.grid(pass.batch), UpsampleForward<T, S, Geometry>{{in_, out_, pass.lengths}, pass.input, pass.output});
  }

  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    pass.backend.template for_each<T>(
        in_.grid(pass.batch),
        UpsampleBackward<T, S, Geometry>{{in_, out_, pass.lengths}, pass.output_gradient, pass.input_gradient});
  }

 private:
  SpatialExtents in_;
  SpatialExtents out_;
};

constexpr Index times(Index extent, Index factor) { return extent == dynamic ? dynamic : extent * factor; }

}  // namespace detail

/// Enlarges a signal, an image or a volume by a whole factor: by repeating each pixel, or with the tag `Bilinear` by
/// interpolating. The tag `DepthFactor` gives a volume's depth another factor.
template <Index Factor, class... Tags>
struct Upsample {
  /// Internal. These three are what the tags say.
  static constexpr bool smooth = detail::is_among<Bilinear, Tags...>;
  static constexpr bool has_depth_factor = detail::TagSet<Tags...>::count(detail::TagKind::kernel_depth) == 1;
  static constexpr Index depth_factor = detail::TagSet<Tags...>::window_size(Factor).z;
  static_assert(Factor > 0 && sizeof...(Tags) == (smooth ? 1 : 0) + (has_depth_factor ? 1 : 0),
                "millrace: Upsample takes a positive factor, and perhaps the tags Bilinear and DepthFactor");

  static constexpr detail::NoOptions options{};
  static constexpr detail::LayerRole role{};
  static constexpr Index reach = smooth ? 1 : 0;

  static std::string name() {
    const Shape factors = has_depth_factor ? Shape{depth_factor, Factor, Factor} : Shape{Factor};
    return detail::text("Upsample(", factors, smooth ? ", bilinear)" : ")");
  }

  static constexpr Inferred infer(Shape shape) {
    if (!detail::is_spatial(shape)) return detail::not_spatial;
    if (has_depth_factor && shape.rank() != 4) return Inferred::refuse(detail::any_shape(3), Misfit::tag_axes);
    for (Index axis = 0; axis + 1 < shape.rank(); ++axis)
      shape[axis] = detail::times(shape[axis], axis == 0 ? depth_factor : Factor);
    return shape;
  }

  template <class T, Backend B>
  using Bound =
      detail::BuiltIn<detail::UpsampleKernel<detail::Upsampling<T, Factor, depth_factor, smooth>, T, B>, Upsample>;
};

}  // namespace millrace
