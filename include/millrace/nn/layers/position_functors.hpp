#pragma once

#include <cmath>
#include <millrace/backend/grid.hpp>
#include <millrace/core/math.hpp>

namespace millrace::detail {

/// Adds a row of a table to each step. The grid is samples x 1 x steps x channels. Only padding lies beyond the table.
template <class T, class S>
struct AddPositions {
  const T* table;
  Index rows;
  Index width;
  const S* input;
  S* output;

  bool allows_wide_lanes() const { return wide_aligned(table, input, output); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    const auto x = lanes.stream(input + site.index);
    lanes.store(output + site.index, site.x < rows ? x + lanes.load(table + site.x * width + site.channel) : x);
  }
};

/// Adds up the start of each sample, in the samples' order. The grid is a matrix that covers that start.
template <class T, class S>
struct SumOverSamples {
  static constexpr Index cost = 8;

  const S* values;
  Index samples;
  Index sample_size;
  T* sums;
  bool accumulate = true;

  bool allows_wide_lanes() const { return wide_aligned(values, sample_size, sums); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    using V = ValueOf<decltype(lanes)>;
    V sum = accumulate ? lanes.load(sums + site.index) : V(0);
    for (Index sample = 0; sample < samples; ++sample) sum += lanes.load(values + sample * sample_size + site.index);
    lanes.store(sums + site.index, sum);
  }
};

/// The angle for a step and a channel. A pair of channels has its sine and its cosine.
MILLRACE_PORTABLE double sinusoid_angle(Index step, Index channel, Index width) {
  return static_cast<double>(step) *
         std::pow(1e4, -static_cast<double>(channel - channel % 2) / static_cast<double>(width));
}

template <class T>
struct WriteSinusoids {
  Index first_step;
  Index width;
  T* table;

  MILLRACE_PORTABLE void operator()(Index i) const {
    const double angle = sinusoid_angle(first_step + i / width, i % width, width);
    table[i] = static_cast<T>(i % width % 2 == 0 ? std::sin(angle) : std::cos(angle));
  }
};

/// Writes the matrix of `to` x `from` that resizes one axis, as PyTorch's bicubic interpolation does without
/// `align_corners`.
template <class T>
struct WriteCubicWeights {
  Index from;
  Index to;
  T* weights;

  MILLRACE_PORTABLE void operator()(Index i) const {
    constexpr double a = -0.75;
    const Index row = i / from;
    const double centre = (static_cast<double>(row) + 0.5) * static_cast<double>(from) / static_cast<double>(to) - 0.5;
    const auto first = static_cast<Index>(std::floor(centre)) - 1;
    double weight = 0;
    for (Index tap = first; tap < first + 4; ++tap) {
      const Index inside = tap < from ? tap : from - 1;  // The edges repeat.
      if ((tap < 0 ? 0 : inside) != i % from) continue;
      const double x = math::abs(static_cast<double>(tap) - centre);
      weight += x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4);
    }
    weights[i] = static_cast<T>(weight);
  }
};

}  // namespace millrace::detail
