#pragma once

#include <millrace/nn/layers/batch_norm_functors.hpp>
#include <millrace/nn/layers/pooling_functors.hpp>

// Batch norm, ReLU and a max pooling whose windows lie side by side in an image, as one operation. The normalised
// tensor is never written. The norm and the ReLU keep the order of a channel's values (or reverse it, under a negative
// weight), so the input that the pooling will select, the winner, is found first and only the winner is normalised.
// `Columns` is the width of a window, or `dynamic`.
namespace millrace::detail {

template <class T, class S, Index Columns>
struct NormaliseWinners {
  static constexpr Index cost = 4;

  Pooling p;
  NormFactors<T> factors;
  const S* input;
  S* output;
  S* winners;  // the selected inputs, before normalising

  bool allows_wide_lanes() const { return factors.allows_wide_lanes() && wide_aligned(input, output, winners); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    using V = ValueOf<decltype(lanes)>;
    const V scale = lanes.load(factors.scale + site.channel);
    const Index columns = Columns == dynamic ? p.windows.horizontal.size : Columns;
    const S* row = input + p.input_index(site, site.sample, 0, site.y * p.windows.vertical.size, site.x * columns);
    V winner = lanes.load(row);
    V largest = winner * scale;
    for (Index y = 0; y < p.windows.vertical.size; ++y, row += p.in.width * p.in.channels) {
      if constexpr (Columns == dynamic) {
        MILLRACE_SHORT_LOOP
        for (Index x = 0; x < columns; ++x) compare(lanes.stream(row + x * p.in.channels), scale, winner, largest);
      } else {
        MILLRACE_UNROLL
        for (Index x = 0; x < Columns; ++x) compare(lanes.stream(row + x * p.in.channels), scale, winner, largest);
      }
    }
    lanes.store(winners + site.index, winner);
    lanes.store(output + site.index, factors.output(lanes, site, winner));
  }

  template <class V>
  MILLRACE_PORTABLE static void compare(const V& value, const V& scale, V& winner, V& largest) {
    const V scaled = value * scale;
    const auto wins = displaces(scaled, largest);
    winner = math::select(wins, value, winner);
    largest = math::select(wins, scaled, largest);
  }
};

/// Writes a window's input gradient. The grid includes the partial windows that the pooling dropped, because their
/// inputs also affect the statistics.
template <class T, class S, Index Columns>
struct SpreadOverWindow {
  static constexpr Index cost = 8;

  Pooling p;
  NormFactors<T> factors;
  const S* input;
  const S* winners;
  const S* output_gradient;
  S* input_gradient;

  bool allows_wide_lanes() const {
    return factors.allows_wide_lanes() && wide_aligned(input, winners, output_gradient, input_gradient);
  }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    using V = ValueOf<decltype(lanes)>;
    V winner(0);
    V unclaimed(0);  // the gradient, until the first input that equals the winner takes it
    if (site.y < p.out.height && site.x < p.out.width) {
      const Index at = p.output_index(site, site.sample, 0, site.y, site.x);
      winner = lanes.stream(winners + at);
      unclaimed = factors.passed(lanes, site, factors.centred(lanes, site, winner), lanes.stream(output_gradient + at));
    }
    const Index columns = Columns == dynamic ? p.windows.horizontal.size : Columns;
    const Index left = site.x * columns;
    for (Index y = site.y * p.windows.vertical.size; y < (site.y + 1) * p.windows.vertical.size && y < p.in.height;
         ++y) {
      Index at = p.input_index(site, site.sample, 0, y, left);
      MILLRACE_SHORT_LOOP
      for (Index x = 0; x < columns && left + x < p.in.width; ++x, at += p.in.channels) {
        const V value = lanes.stream(input + at);
        const V own = math::select(value == winner, unclaimed, V(0));
        unclaimed -= own;
        lanes.store(input_gradient + at, factors.input_gradient(lanes, site, factors.centred(lanes, site, value), own));
      }
    }
  }
};

}  // namespace millrace::detail
