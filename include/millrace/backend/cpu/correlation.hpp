#pragma once

#include <algorithm>
#include <millrace/backend/operations.hpp>
#include <numeric>
#include <utility>

// A convolution and its input gradient are the same sum over different taps. This file describes
// that sum, so that each algorithm is written once.
namespace millrace::detail::cpu {

/// One axis: output `i` sums, over taps `t`, the input at `origin + i * stride + t * tap_step`.
struct Sweep {
  Index input = 1;   ///< the extent of the tensor that is read
  Index output = 1;  ///< the extent of the tensor that is written
  Index count = 1;   ///< the outputs that this sweep writes
  Index first_output = 0;
  Index output_step = 1;
  Index origin = 0;
  Index stride = 1;
  Index taps = 1;
  Index tap_step = 1;
  Index first_weight = 0;  ///< the place in the filter of tap 0
  Index weight_step = 1;

  /// The range of inputs that `outputs` read, padding included.
  Interval under(Interval outputs) const {
    const Index reach = std::max<Index>(taps - 1, 0) * tap_step + 1;
    return {origin + outputs.begin * stride, origin + (outputs.end - 1) * stride + reach};
  }

  /// The input that a tap of output `i` reads. It may lie in the padding.
  Index input_at(Index i, Index tap) const { return origin + i * stride + tap * tap_step; }

  /// The place of a tap in the filter.
  Index weight_at(Index tap) const { return first_weight + tap * weight_step; }

  /// Whether each output reads the input at its own place, and nothing else.
  bool is_pointwise() const { return taps == 1 && stride == 1 && origin == 0 && output_step == 1 && input == output; }

  /// Where output `i` of the sweep lies in the tensor that is written.
  Index place_of(Index i) const { return first_output + i * output_step; }

  /// Whether the sweep reads only inputs that exist.
  bool holds(Interval inputs) const { return inputs.begin >= 0 && inputs.end <= input; }
};

inline Sweep forward_sweep(const Window& window, Index input) {
  const Index output = window.places(input);
  return {.input = input,
          .output = output,
          .count = output,
          .origin = -window.padding,
          .stride = window.stride,
          .taps = window.size,
          .tap_step = window.dilation};
}

/// The sweep for the gradient of the inputs at `phase`, `phase + stride` and so on. It includes only the taps that
/// touch those inputs, so no zeros are multiplied.
inline Sweep backward_sweep(const Window& window, Index input, Index phase) {
  const Index common = std::gcd(window.stride, window.dilation);
  Sweep sweep{.input = window.places(input),
              .output = input,
              .count = divide_up(input - phase, window.stride),
              .first_output = phase,
              .output_step = window.stride,
              .taps = 0,
              .tap_step = window.dilation / common,
              .weight_step = -window.stride / common};
  for (Index tap = 0; tap < window.size; ++tap) {
    const Index distance = phase + window.padding - tap * window.dilation;
    if (distance % window.stride != 0) continue;
    ++sweep.taps;
    sweep.first_weight = tap;
    sweep.origin = distance / window.stride;
  }
  return sweep;
}

struct Correlation {
  Index samples;
  Sweep z;
  Sweep y;
  Sweep x;
  Index groups;
  Index inputs;      ///< channels read, in each group
  Index outputs;     ///< channels written, in each group
  Index pixel_step;  ///< the step from one written pixel to the next
  // The strides of the weights.
  Index group_step;
  Index input_step;
  Index output_step;
  Index slice_step;
  Index row_step;
  Index column_step;

  Index taps() const { return z.taps * y.taps * x.taps; }
  Index input_channels() const { return groups * inputs; }
  Index output_channels() const { return groups * outputs; }
  Index input_pixels() const { return samples * z.input * y.input * x.input; }
  Index output_pixels() const { return samples * z.output * y.output * x.output; }
  Index written_pixels() const { return samples * z.count * y.count * x.count; }
  bool writes_every_pixel() const { return z.output_step == 1 && y.output_step == 1 && x.output_step == 1; }
  bool is_pointwise() const { return z.is_pointwise() && y.is_pointwise() && x.is_pointwise(); }

  /// The offset of a tap within a filter. Taps are counted slice by slice, and row by row.
  Index weight_of(Index tap) const {
    return z.weight_at(tap / (x.taps * y.taps)) * slice_step + y.weight_at(tap / x.taps % y.taps) * row_step +
           x.weight_at(tap % x.taps) * column_step;
  }

  /// The distance from the first tap's input to a tap's, in an array whose slices and rows lie so far apart.
  Index input_of(Index tap, Index slices_apart, Index rows_apart) const {
    return tap / (x.taps * y.taps) * z.tap_step * slices_apart + tap / x.taps % y.taps * y.tap_step * rows_apart +
           tap % x.taps * x.tap_step * input_channels();
  }
};

inline Correlation forward_correlation(const Convolution& c) {
  const Index filter = c.taps() * c.group_channels();
  return {c.samples,
          forward_sweep(c.axial, c.depth),
          forward_sweep(c.vertical, c.height),
          forward_sweep(c.horizontal, c.width),
          c.groups,
          c.group_channels(),
          c.group_filters(),
          c.filters,
          c.group_filters() * filter,
          1,
          filter,
          c.vertical.size * c.horizontal.size * c.group_channels(),
          c.horizontal.size * c.group_channels(),
          c.group_channels()};
}

inline Correlation backward_correlation(const Convolution& c, Index phase_z, Index phase_y, Index phase_x) {
  Correlation result = forward_correlation(c);
  result.z = backward_sweep(c.axial, c.depth, phase_z);
  result.y = backward_sweep(c.vertical, c.height, phase_y);
  result.x = backward_sweep(c.horizontal, c.width, phase_x);
  result.pixel_step = c.channels;
  std::swap(result.inputs, result.outputs);
  std::swap(result.input_step, result.output_step);
  return result;
}

}  // namespace millrace::detail::cpu
