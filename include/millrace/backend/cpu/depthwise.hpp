#pragma once

#include <algorithm>
#include <millrace/backend/cpu/correlation.hpp>
#include <millrace/backend/cpu/grid_loops.hpp>

// Convolutions with one filter for each channel. They have no sum over channels to tile, so the
// vectors run along the channels instead.
namespace millrace::detail::cpu::depthwise {

inline bool suits(const Convolution& c) { return c.groups > 1 && c.groups == c.channels && c.groups == c.filters; }

template <class T>
struct Correlate {
  static constexpr Index cost = 8;

  Sweep y;
  Sweep x;
  Index channels;
  Index pixel_step;  // of the output
  const T* input;
  const T* weights;  // taps x channels
  T* output;
  Epilogue<T> epilogue;

  MILLRACE_INLINE void operator()(const auto& lanes, const Site& site) const {
    using V = ValueOf<decltype(lanes)>;
    V sum(0);
    for (Index i = 0, row = y.origin + site.y * y.stride; i < y.taps; ++i, row += y.tap_step) {
      if (row < 0 || row >= y.input) continue;
      const T* line = input + (site.sample * y.input + row) * x.input * channels + site.channel;
      const T* taps = weights + i * x.taps * channels + site.channel;
      for (Index j = 0, column = x.origin + site.x * x.stride; j < x.taps; ++j, column += x.tap_step) {
        if (column < 0 || column >= x.input) continue;
        sum = V::multiply_add(lanes.stream(line + column * channels), lanes.load(taps + j * channels), sum);
      }
    }
    const Index row = site.sample * y.output + y.first_output + site.y * y.output_step;
    const Index pixel = row * x.output + x.first_output + site.x * x.output_step;
    const Index at = pixel * pixel_step + site.channel;
    lanes.store(output + at, epilogue(lanes, sum, site.channel, at));
  }
};

template <class T>
void correlate(Machine& machine, const Correlation& c, const T* input, const T* weights, T* output,
               const Epilogue<T>& epilogue) {
  T* by_tap = machine.shared<T>(Scratch::weights, c.taps() * c.groups);
  for (Index tap = 0; tap < c.taps(); ++tap)
    pack<T>({weights + c.weight_of(tap), 0, c.group_step}, 1, c.groups, by_tap + tap * c.groups, c.groups);
  for_each<T>(machine, {c.samples, c.y.count, c.x.count, c.groups},
              Correlate<T>{c.y, c.x, c.groups, c.pixel_step, input, by_tap, output, epilogue});
}

/// The gradient of a few neighbouring taps in one row of the filters.
template <class T>
struct SumTaps {
  static constexpr int sums = 3;
  static constexpr Index cost = sums;

  Convolution c;
  Index tap_row;
  Index first_tap;
  const T* input;
  const T* output_gradient;

  MILLRACE_INLINE void operator()(const auto& lanes, const Site& site, auto& totals) const {
    const Index row = c.vertical.input_at(site.y, tap_row);
    if (row < 0 || row >= c.height) return;
    const T* line = input + (site.sample * c.height + row) * c.width * c.channels + site.channel;
    const auto slope = lanes.stream(output_gradient + site.index);
    MILLRACE_UNROLL
    for (int k = 0; k < sums; ++k) {
      const Index column = c.horizontal.input_at(site.x, first_tap + k);
      if (column >= 0 && column < c.width) totals[k] += slope * lanes.stream(line + column * c.channels);
    }
  }
};

template <class T>
void weight_gradient(Machine& machine, const Convolution& c, const T* input, const T* output_gradient, T* gradient) {
  const Grid grid{c.samples, c.output_height(), c.output_width(), c.channels};
  for (Index row = 0; row < c.vertical.size; ++row) {
    for (Index first = 0; first < c.horizontal.size; first += SumTaps<T>::sums) {
      reduce<T>(machine, grid, SumTaps<T>{c, row, first, input, output_gradient},
                [&](Index channel, const auto& totals) {
                  T* taps = gradient + channel * c.taps() + row * c.horizontal.size + first;
                  for (int k = 0; k < SumTaps<T>::sums && first + k < c.horizontal.size; ++k)
                    taps[k] += static_cast<T>(totals[k]);
                });
    }
  }
}

}  // namespace millrace::detail::cpu::depthwise
