#pragma once

#include <millrace/backend/gelu.hpp>
#include <millrace/backend/grid.hpp>
#include <millrace/core/index.hpp>
#include <millrace/core/math.hpp>
#include <utility>

// The arguments of the operations that a backend implements with kernels or libraries of its own.
namespace millrace {
namespace detail {

class WeightCache;

}  // namespace detail

/// The operations that are applied to a product before it is stored. The order is: bias, scale and
/// shift, residual, ReLU, mask. `S` is the type that the result is stored in.
template <class T, class S = T>
struct Epilogue {
  const S* bias = nullptr;   ///< for each column
  bool relu = false;         ///< applied after `added`
  const T* scale = nullptr;  ///< for each column, and then `shift`: a batch norm at inference
  const T* shift = nullptr;  ///< for each column. It must be set if `scale` is.
  const S* added = nullptr;  ///< a residual, with the result's layout
  const S* gate = nullptr;   ///< a ReLU mask, with the result's layout: the result is zero where it is not positive

  /// Whether the epilogue has more than a bias and a ReLU.
  MILLRACE_PORTABLE bool is_long() const { return scale != nullptr || added != nullptr || gate != nullptr; }

  /// Whether all the arrays are `wide_aligned`.
  bool allows_wide_lanes() const { return wide_aligned(bias, scale, shift, added, gate); }

  /// The value to store for a product's `sum`, at an `element` of the result that lies in `column`.
  template <class V>
  MILLRACE_PORTABLE V operator()(const auto& lanes, const V& sum, Index column, Index element) const {
    V value = sum;
    if (bias != nullptr) value += lanes.load(bias + column);
    if (scale != nullptr) value = value * lanes.load(scale + column) + lanes.load(shift + column);
    if (added != nullptr) value += lanes.stream(added + element);
    if (relu) value = math::max(value, V(0));
    if (gate != nullptr) value = math::select(lanes.stream(gate + element) > V(0), value, V(0));
    return value;
  }

  /// Returns the epilogue for the part of the result that starts at `column` and `element`.
  Epilogue from(Index column, Index element) const {
    const auto moved = [](const auto* array, Index by) { return array != nullptr ? array + by : nullptr; };
    return {moved(bias, column), relu, moved(scale, column), moved(shift, column), moved(added, element),
            moved(gate, element)};
  }
};

template <class T, class... Rest>
Epilogue(const T*, Rest...) -> Epilogue<T>;

/// A dense row-major matrix, used as it is or transposed.
template <class T>
struct Operand {
  const T* data = nullptr;  ///< in the backend's memory
  bool transposed = false;  ///< whether the stored matrix is the transpose of the factor
};

/// `c = a * b`, or `c += a * b`, where `a` is rows x depth and `b` is depth x columns. The sums are taken in `T`,
/// whatever types the factors and the result are stored in.
template <class T, class Factor = T, class Result = Factor>
struct Gemm {
  Index rows = 0;                    ///< of `a` and of `c`
  Index columns = 0;                 ///< of `b` and of `c`
  Index depth = 0;                   ///< the columns of `a`, and the rows of `b`
  Operand<Factor> a;                 ///< the left factor
  Operand<Factor> b;                 ///< the right factor
  Result* c = nullptr;               ///< the dense, row-major result
  bool accumulate = false;           ///< adds the product to `c`, and does not overwrite it
  Epilogue<T, Result> epilogue{};    ///< applied to each element of the result as it is stored
  bool lower_only = false;           ///< only the lower triangle of `c` is needed; the rest may hold anything
  detail::GeluStage<Result> gelu{};  ///< Internal
  detail::WeightCache* weight_cache = nullptr;  ///< Internal. If it is set, `b` is a weight, and may be kept packed.
};

template <class T, class... Rest>
Gemm(Index, Index, Index, Operand<T>, Rest...) -> Gemm<T>;

namespace detail {

/// Rows that lie `step` elements apart, or none if `data` is null.
template <class T>
struct StridedRows {
  T* data = nullptr;
  Index step = 0;

  MILLRACE_PORTABLE T* operator[](Index row) const { return data != nullptr ? data + row * step : nullptr; }

  /// The same rows, from a later column on.
  MILLRACE_PORTABLE StridedRows from(Index column) const { return {data != nullptr ? data + column : nullptr, step}; }
};

/// `count` products of one shape, whose matrices lie at fixed distances from those of `first`, which has no epilogue.
template <class T>
struct StridedGemms {
  Gemm<T> first;
  Index count;
  Index a_step;
  Index b_step;
  Index c_step;
};

}  // namespace detail

/// How a filter or a pooling window moves along one axis.
struct Window {
  Index size = 1;      ///< the number of taps
  Index stride = 1;    ///< from one place of the window to the next
  Index padding = 0;   ///< on each side
  Index dilation = 1;  ///< from one tap to the next

  /// The extent of input under the window.
  MILLRACE_PORTABLE constexpr Index reach() const { return dilation * (size - 1) + 1; }

  /// The number of places for the window on an axis, rounded down.
  MILLRACE_PORTABLE constexpr Index places(Index input) const {
    const Index room = input + 2 * padding - reach();
    return room < 0 ? 0 : room / stride + 1;
  }

  /// The input coordinate of a tap of the window at `place`. It may lie in the padding.
  MILLRACE_PORTABLE constexpr Index input_at(Index place, Index tap) const {
    return place * stride - padding + tap * dilation;
  }

  friend constexpr bool operator==(const Window&, const Window&) = default;
};

/// A cross-correlation. The input is samples x depth x height x width x channels, and the weights are filters x
/// axial.size x vertical.size x horizontal.size x (channels / groups). A backend is given a depth or an axial window
/// only if it declares `convolves_volumes`.
struct Convolution {
  /// These four are extents of the input.
  Index samples = 1;
  Index height = 1;
  Index width = 1;
  Index channels = 1;
  Index filters = 1;    ///< the output's channels
  Window vertical{};    ///< along the height
  Window horizontal{};  ///< along the width
  Index groups = 1;     ///< It must divide both the channels and the filters.
  Index depth = 1;      ///< the input's slices; 1 for an image
  Window axial{};       ///< along the depth

  /// These three are the output's spatial extents.
  MILLRACE_PORTABLE constexpr Index output_depth() const { return axial.places(depth); }
  MILLRACE_PORTABLE constexpr Index output_height() const { return vertical.places(height); }
  MILLRACE_PORTABLE constexpr Index output_width() const { return horizontal.places(width); }

  /// The number of positions in one filter's window.
  MILLRACE_PORTABLE constexpr Index taps() const { return axial.size * vertical.size * horizontal.size; }

  /// These two are the input and output channels of one group.
  MILLRACE_PORTABLE constexpr Index group_channels() const { return channels / groups; }
  MILLRACE_PORTABLE constexpr Index group_filters() const { return filters / groups; }

  /// The size of the input, over all the samples.
  constexpr Index input_elements() const { return samples * depth * height * width * channels; }

  /// The size of the output, over all the samples.
  constexpr Index output_elements() const {
    return samples * output_depth() * output_height() * output_width() * filters;
  }

  /// The size of the weights, without any bias.
  constexpr Index weight_elements() const { return filters * taps() * group_channels(); }

  /// Whether there is a third spatial axis.
  constexpr bool is_volumetric() const { return depth != 1 || axial != Window{}; }

  friend constexpr bool operator==(const Convolution&, const Convolution&) = default;
};

namespace detail {

/// A convolution whose windows lie within one slice of a volume is also a 2-D convolution of all the slices. The CPU
/// and cuDNN both have better kernels for that form, and cuDNN can split it if it is too large for 32-bit indices.
inline Convolution with_fewest_axes(Convolution c) {
  if (c.axial == Window{}) c.samples *= std::exchange(c.depth, 1);
  return c;
}

}  // namespace detail
}  // namespace millrace
