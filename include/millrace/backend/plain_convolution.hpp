#pragma once

#include <millrace/backend/backend.hpp>
#include <millrace/backend/destination.hpp>

// Slow convolutions that any backend can run: those that cuDNN has no engine for, and the volumes of a backend that
// does not declare `convolves_volumes`.
namespace millrace::detail {

/// The coordinates of an element in a channels-last tensor.
struct ElementPlace {
  MILLRACE_PORTABLE ElementPlace(Index index, Index depth, Index height, Index width, Index channels)
      : outer(index / channels / width / height / depth),
        z(index / channels / width / height % depth),
        y(index / channels / width % height),
        x(index / channels % width),
        channel(index % channels) {}

  Index outer;  ///< the sample, or the filter
  Index z;
  Index y;
  Index x;
  Index channel;
};

/// The coordinates of one of a filter's taps.
MILLRACE_PORTABLE ElementPlace place_of_tap(const Convolution& c, Index tap) {
  return {tap, c.axial.size, c.vertical.size, c.horizontal.size, 1};
}

// Each call of the three functors below computes one element of the result.

template <class T, class S>
struct PlainOutput {
  Convolution c;
  const S* input;
  const S* weights;
  Destination<T, S> destination;

  MILLRACE_PORTABLE void operator()(Index i) const {
    const ElementPlace out(i, c.output_depth(), c.output_height(), c.output_width(), c.filters);
    const Index first_channel = out.channel / c.group_filters() * c.group_channels();
    T sum = 0;
    for (Index tap = 0; tap < c.taps(); ++tap) {
      const ElementPlace at = place_of_tap(c, tap);
      const Index z = c.axial.input_at(out.z, at.z);
      const Index y = c.vertical.input_at(out.y, at.y);
      const Index x = c.horizontal.input_at(out.x, at.x);
      if (z < 0 || z >= c.depth || y < 0 || y >= c.height || x < 0 || x >= c.width) continue;
      const S* pixel = input + (((out.outer * c.depth + z) * c.height + y) * c.width + x) * c.channels + first_channel;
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
    const ElementPlace in(i, c.depth, c.height, c.width, c.channels);
    const Index first_filter = in.channel / c.group_channels() * c.group_filters();
    const Index slices = c.output_depth();
    const Index rows = c.output_height();
    const Index columns = c.output_width();
    T sum = 0;
    for (Index tap = 0; tap < c.taps(); ++tap) {
      const ElementPlace at = place_of_tap(c, tap);
      const Index z = place_over(c.axial, in.z, at.z, slices);
      const Index y = place_over(c.vertical, in.y, at.y, rows);
      const Index x = place_over(c.horizontal, in.x, at.x, columns);
      if (z < 0 || y < 0 || x < 0) continue;
      const S* pixel = output_gradient + (((in.outer * slices + z) * rows + y) * columns + x) * c.filters;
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
    const ElementPlace weight(i, c.axial.size, c.vertical.size, c.horizontal.size, c.group_channels());
    const Index channel = weight.outer / c.group_filters() * c.group_channels() + weight.channel;
    const Index slices = c.output_depth();
    const Index rows = c.output_height();
    const Index columns = c.output_width();
    double sum = 0;  // in double, because the sum runs over the whole batch
    for (Index row = 0; row < c.samples * slices * rows; ++row) {
      const ElementPlace out(row, slices, rows, 1, 1);
      const Index z = c.axial.input_at(out.z, weight.z);
      const Index y = c.vertical.input_at(out.y, weight.y);
      if (z < 0 || z >= c.depth || y < 0 || y >= c.height) continue;
      const S* input_row = input + ((out.outer * c.depth + z) * c.height + y) * c.width * c.channels;
      for (Index column = 0; column < columns; ++column) {
        const Index x = c.horizontal.input_at(column, weight.x);
        if (x < 0 || x >= c.width) continue;
        sum += static_cast<T>(input_row[x * c.channels + channel]) *
               static_cast<T>(output_gradient[(row * columns + column) * c.filters + weight.outer]);
      }
    }
    destination.put(i, static_cast<T>(sum));
  }
};

// The next three functions keep the contracts of the `Backend` operations that they are named after.

template <Backend B, class T, class S>
void plain_convolve(const B& backend, const Convolution& c, const S* input, const S* weights, S* output,
                    const Epilogue<T, S>& epilogue) {
  backend.for_each_index(c.output_elements(), PlainOutput<T, S>{c, input, weights, {output, c.filters, epilogue}});
}

template <Backend B, class T, class S>
void plain_convolve_input_gradient(const B& backend, const Convolution& c, const S* output_gradient, const S* weights,
                                   S* input_gradient, const Epilogue<T, S>& epilogue) {
  backend.for_each_index(c.input_elements(),
                         PlainInputGradient<T, S>{c, output_gradient, weights, {input_gradient, c.channels, epilogue}});
}

template <Backend B, class T>
void plain_convolve_weight_gradient(const B& backend, const Convolution& c, const T* input, const T* output_gradient,
                                    T* weight_gradient) {
  const Destination<T> sum{weight_gradient, c.weight_elements(), {}, true};
  backend.for_each_index(c.weight_elements(), PlainWeightGradient<T, T>{c, input, output_gradient, sum});
}

}  // namespace millrace::detail
