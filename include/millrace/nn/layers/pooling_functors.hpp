#pragma once

#include <millrace/backend/backend.hpp>
#include <millrace/core/lengths.hpp>
#include <millrace/nn/fusion.hpp>
#include <millrace/nn/layers/windows.hpp>

namespace millrace::detail {

/// A pooling bound to the shape of its input.
struct Pooling {
  constexpr Pooling(const Shape& input, const Windows& windows)
      : in(input),
        vertical(windows.for_input(input).vertical),
        horizontal(windows.horizontal),
        out_height(vertical.places(in.height)),
        out_width(horizontal.places(in.width)) {}

  Grid input_grid(Index batch) const { return {batch, in.height, in.width, in.channels}; }
  Grid output_grid(Index batch) const { return {batch, out_height, out_width, in.channels}; }

  MILLRACE_PORTABLE Index input_index(const Site& site, Index y, Index x) const {
    return ((site.sample * in.height + y) * in.width + x) * in.channels + site.channel;
  }
  MILLRACE_PORTABLE Index output_index(const Site& site, Index y, Index x) const {
    return ((site.sample * out_height + y) * out_width + x) * in.channels + site.channel;
  }

  /// The input rows, or columns, in an output's window, without the padding.
  MILLRACE_PORTABLE Interval rows_under(Index y) const { return under(vertical, y, in.height); }
  MILLRACE_PORTABLE Interval columns_under(const Site& site) const {
    return under(horizontal, site.x, lengths != nullptr ? lengths[site.sample] : in.width);
  }

  /// What an average divides by.
  MILLRACE_PORTABLE Index window_size(Index sample) const {
    return is_global && lengths != nullptr ? lengths[sample] : vertical.size * horizontal.size;
  }

  /// The outputs whose windows hold an input.
  MILLRACE_PORTABLE Interval rows_over(Index y) const { return over(vertical, y, out_height); }
  MILLRACE_PORTABLE Interval columns_over(Index x) const { return over(horizontal, x, out_width); }

  /// The number of an input within the window of an output.
  MILLRACE_PORTABLE Index tap(Index out_y, Index out_x, Index y, Index x) const {
    return (y - vertical.input_at(out_y, 0)) * horizontal.size + x - horizontal.input_at(out_x, 0);
  }

  ImageExtents in;
  Window vertical;
  Window horizontal;
  Index out_height;
  Index out_width;
  const Length* lengths = nullptr;  // of the signals of a padded batch
  bool is_global = false;

 private:
  MILLRACE_PORTABLE static Interval under(const Window& window, Index place, Index extent) {
    const Index begin = window.input_at(place, 0);
    return {begin < 0 ? 0 : begin, begin + window.size < extent ? begin + window.size : extent};
  }

  MILLRACE_PORTABLE static Interval over(const Window& window, Index input, Index places) {
    const Index past = input + window.padding - window.size;
    const Index end = (input + window.padding) / window.stride + 1;
    return {past < 0 ? 0 : past / window.stride + 1, end < places ? end : places};
  }
};

/// Whether `value` replaces the maximum so far. Of equal values the first is kept, and a NaN always replaces it.
template <class V>
MILLRACE_PORTABLE auto displaces(const V& value, const V& largest) {
  return value > largest || math::is_nan(value);
}

template <class T, class S, class Tap>
struct MaxPoolForward {
  static constexpr Index cost = 4;

  Pooling p;
  const S* input;
  S* output;
  Tap* winners;  // the tap of each maximum; null outside training

  bool allows_wide_lanes() const { return wide_aligned(input, p.in.channels, output, winners); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    using V = ValueOf<decltype(lanes)>;
    const Interval rows = p.rows_under(site.y);
    const Interval columns = p.columns_under(site);
    V largest = lanes.load(input + p.input_index(site, rows.begin, columns.begin));
    V winner(static_cast<T>(p.tap(site.y, site.x, rows.begin, columns.begin)));
    for (Index y = rows.begin; y < rows.end; ++y) {
      for (Index x = columns.begin; x < columns.end; ++x) {
        const V value = lanes.stream(input + p.input_index(site, y, x));
        const auto wins = displaces(value, largest);
        largest = math::select(wins, value, largest);
        winner = math::select(wins, V(static_cast<T>(p.tap(site.y, site.x, y, x))), winner);
      }
    }
    lanes.store(output + site.index, largest);
    if (winners != nullptr) lanes.store(winners + site.index, winner);
  }
};

template <class T, class S>
struct AveragePoolForward {
  static constexpr Index cost = 4;

  Pooling p;
  const S* input;
  S* output;

  bool allows_wide_lanes() const { return wide_aligned(input, p.in.channels, output); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    using V = ValueOf<decltype(lanes)>;
    const Interval rows = p.rows_under(site.y);
    const Interval columns = p.columns_under(site);
    V total(0);
    for (Index y = rows.begin; y < rows.end; ++y) {
      for (Index x = columns.begin; x < columns.end; ++x) total += lanes.stream(input + p.input_index(site, y, x));
    }
    lanes.store(output + site.index, total / V(static_cast<T>(p.window_size(site.sample))));
  }
};

/// Each input gathers from the windows that hold it, so overlapping windows need no atomics.
template <class T, class S, class Tap, bool IsMax>
struct PoolBackward {
  static constexpr Index cost = 2;

  Pooling p;
  const S* output_gradient;
  const Tap* winners;
  S* input_gradient;
  StridedArray<S> residual;
  StridedArray<S> relu_mask;

  bool allows_wide_lanes() const {
    return wide_aligned(output_gradient, winners, input_gradient, residual.data, residual.pixel_step, relu_mask.data,
                        relu_mask.pixel_step);
  }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    using V = ValueOf<decltype(lanes)>;
    const Interval rows = p.rows_over(site.y);
    const Interval columns = p.columns_over(site.x);
    V total(0);
    MILLRACE_SHORT_LOOP
    for (Index y = rows.begin; y < rows.end; ++y) {
      MILLRACE_SHORT_LOOP
      for (Index x = columns.begin; x < columns.end; ++x) {
        const V gradient = lanes.load(output_gradient + p.output_index(site, y, x));
        if constexpr (IsMax) {
          const V own_tap(static_cast<T>(p.tap(y, x, site.y, site.x)));
          total += math::select(lanes.load(winners + p.output_index(site, y, x)) == own_tap, gradient, V(0));
        } else {
          total += gradient * V(1 / static_cast<T>(p.window_size(site.sample)));
        }
      }
    }
    const Index pixel = (site.sample * p.in.height + site.y) * p.in.width + site.x;
    if (residual.data != nullptr) total += lanes.stream(residual.data + pixel * residual.pixel_step + site.channel);
    if (relu_mask.data != nullptr) {
      const V rectified = lanes.stream(relu_mask.data + pixel * relu_mask.pixel_step + site.channel);
      total = math::select(rectified > V(0), total, V(0));
    }
    lanes.store(input_gradient + site.index, total);
  }
};

}  // namespace millrace::detail
