#pragma once

#include <algorithm>
#include <millrace/backend/operations.hpp>
#include <tuple>

#include "support/checks.hpp"

// The operations as naive loops, in double precision.
namespace reference {

using mr::Index;
using Values = mr::Tensor<double>;

/// Calls `visit(input, weight, output)` with the positions of each product of a convolution.
inline void for_each_product(const mr::Convolution& c, const auto& visit) {
  for (Index output = 0; output < c.output_elements(); ++output) {
    const Index filter = output % c.filters;
    const Index pixel = output / c.filters;
    const Index slice = pixel / (c.output_width() * c.output_height());
    const Index sample = slice / c.output_depth();
    const Index first_channel = filter / c.group_filters() * c.group_channels();
    for (Index tap = 0; tap < c.taps(); ++tap) {
      const auto& [a, v, h] = std::tie(c.axial, c.vertical, c.horizontal);
      const Index z = slice % c.output_depth() * a.stride - a.padding + tap / (h.size * v.size) * a.dilation;
      const Index y =
          pixel / c.output_width() % c.output_height() * v.stride - v.padding + tap / h.size % v.size * v.dilation;
      const Index x = pixel % c.output_width() * h.stride - h.padding + tap % h.size * h.dilation;
      if (z < 0 || z >= c.depth || y < 0 || y >= c.height || x < 0 || x >= c.width) continue;
      const Index input = (((sample * c.depth + z) * c.height + y) * c.width + x) * c.channels + first_channel;
      const Index channels = c.group_channels();
      const Index weight = (filter * c.taps() + tap) * channels;
      for (Index channel = 0; channel < channels; ++channel) visit(input + channel, weight + channel, output);
    }
  }
}

/// `a` and `b` are stored transposed where the product says so.
template <class T>
Values multiply(const mr::Gemm<T>& g, const Values& a, const Values& b, Values c) {
  for (Index row = 0; row < g.rows; ++row) {
    for (Index column = 0; column < g.columns; ++column) {
      double sum = g.accumulate ? c[row * g.columns + column] : 0;
      for (Index k = 0; k < g.depth; ++k) {
        sum += a[g.a.transposed ? k * g.rows + row : row * g.depth + k] *
               b[g.b.transposed ? column * g.depth + k : k * g.columns + column];
      }
      c[row * g.columns + column] = sum;
    }
  }
  return c;
}

}  // namespace reference
