#pragma once

#include <millrace/backend/cuda/destination.hpp>

// The convolutions that cuDNN has no engine for.
namespace millrace::detail::cuda {

/// A place in a channels-last tensor.
struct Place {
  MILLRACE_PORTABLE Place(Index index, Index height, Index width, Index channels)
      : outer(index / channels / width / height),
        y(index / channels / width % height),
        x(index / channels % width),
        channel(index % channels) {}

  Index outer;
  Index y;
  Index x;
  Index channel;
};

// In the three functors below, each thread computes one element of the result.

template <class T, class S>
struct PlainOutput {
  Convolution c;
  const S* input;
  const S* weights;
  Destination<T, S> destination;

  MILLRACE_PORTABLE void operator()(Index i) const {
    const Place out(i, c.output_height(), c.output_width(), c.filters);
    const Index first_channel = out.channel / c.group_filters() * c.group_channels();
    T sum = 0;
    for (Index tap = 0; tap < c.taps(); ++tap) {
      const Index y = c.vertical.input_at(out.y, tap / c.horizontal.size);
      const Index x = c.horizontal.input_at(out.x, tap % c.horizontal.size);
      if (y < 0 || y >= c.height || x < 0 || x >= c.width) continue;
      const S* pixel = input + ((out.outer * c.height + y) * c.width + x) * c.channels + first_channel;
      const S* filter = weights + (out.channel * c.taps() + tap) * c.group_channels();
      for (Index k = 0; k < c.group_channels(); ++k) sum += static_cast<T>(pixel[k]) * static_cast<T>(filter[k]);
    }
    destination.put(i, sum);
  }
};

template <class T, class S>
struct PlainInputGradient {
  Convolution c;
  const S* output_gradient;
  const S* weights;
  Destination<T, S> destination;

  /// Returns the output position whose window has `tap` on `input`, or -1 if there is none.
  MILLRACE_PORTABLE static Index place_over(const Window& window, Index input, Index tap, Index places) {
    const Index distance = input - window.input_at(0, tap);
    return distance >= 0 && distance % window.stride == 0 && distance / window.stride < places
               ? distance / window.stride
               : -1;
  }

  MILLRACE_PORTABLE void operator()(Index i) const {
    const Place in(i, c.height, c.width, c.channels);
    const Index first_filter = in.channel / c.group_channels() * c.group_filters();
    T sum = 0;
    for (Index tap = 0; tap < c.taps(); ++tap) {
      const Index y = place_over(c.vertical, in.y, tap / c.horizontal.size, c.output_height());
      const Index x = place_over(c.horizontal, in.x, tap % c.horizontal.size, c.output_width());
      if (y < 0 || x < 0) continue;
      const S* pixel = output_gradient + ((in.outer * c.output_height() + y) * c.output_width() + x) * c.filters;
      for (Index k = first_filter; k < first_filter + c.group_filters(); ++k) {
        sum += static_cast<T>(pixel[k]) *
               static_cast<T>(weights[(k * c.taps() + tap) * c.group_channels() + in.channel % c.group_channels()]);
      }
    }
    destination.put(i, sum);
  }
};

template <class T, class S>
struct PlainWeightGradient {
  Convolution c;
  const S* input;
  const S* output_gradient;
  Destination<T, S> destination;

  MILLRACE_PORTABLE void operator()(Index i) const {
    const Place weight(i, c.vertical.size, c.horizontal.size, c.group_channels());
    const Index channel = weight.outer / c.group_filters() * c.group_channels() + weight.channel;
    const Index rows = c.output_height();
    const Index columns = c.output_width();
    double sum = 0;  // in double, because the sum runs over the whole batch
    for (Index row = 0; row < c.samples * rows; ++row) {
      const Index y = c.vertical.input_at(row % rows, weight.y);
      for (Index column = 0; y >= 0 && y < c.height && column < columns; ++column) {
        const Index x = c.horizontal.input_at(column, weight.x);
        if (x < 0 || x >= c.width) continue;
        sum += static_cast<T>(input[((row / rows * c.height + y) * c.width + x) * c.channels + channel]) *
               static_cast<T>(output_gradient[(row * columns + column) * c.filters + weight.outer]);
      }
    }
    destination.put(i, static_cast<T>(sum));
  }
};

}  // namespace millrace::detail::cuda
