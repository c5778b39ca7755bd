#pragma once

#include <millrace/backend/backend.hpp>
#include <millrace/core/lengths.hpp>
#include <millrace/nn/fusion.hpp>
#include <millrace/nn/layers/windows.hpp>

namespace millrace::detail {

/// Some pixels of one sample, which belong to a site in slice `z` of the tensor on the pooling's other side.
struct PooledBox {
  Index sample;
  Index z;
  Interval slices;
  Interval rows;
  Interval columns;
};

/// A pooling bound to the shape of its input.
struct Pooling {
  constexpr Pooling(const Shape& input, const Windows& all)
      : windows(all.for_axes(input.rank() - 1)), in(input), out(in) {
    out.depth = windows.axial.places(in.depth);
    out.height = windows.vertical.places(in.height);
    out.width = windows.horizontal.places(in.width);
  }

  MILLRACE_PORTABLE Index input_index(const Site& site, Index sample, Index z, Index y, Index x) const {
    return in.pixel(sample, z, y, x) * in.channels + site.channel;
  }
  MILLRACE_PORTABLE Index output_index(const Site& site, Index sample, Index z, Index y, Index x) const {
    return out.pixel(sample, z, y, x) * out.channels + site.channel;
  }

  /// The inputs in an output's window, without the padding.
  MILLRACE_PORTABLE PooledBox under(const Site& site) const {
    const Index z = out.slice_of(site);
    return {out.sample_of(site), z, under(windows.axial, z, in.depth), under(windows.vertical, site.y, in.height),
            under(windows.horizontal, site.x, lengths != nullptr ? lengths[site.sample] : in.width)};
  }

  /// The outputs whose windows hold an input.
  MILLRACE_PORTABLE PooledBox over(const Site& site) const {
    const Index z = in.slice_of(site);
    return {in.sample_of(site), z, in.depth == 1 && out.depth == 1 ? Interval{0, 1} : over(windows.axial, z, out.depth),
            over(windows.vertical, site.y, out.height), over(windows.horizontal, site.x, out.width)};
  }

  /// What an average divides by.
  MILLRACE_PORTABLE Index window_size(Index sample) const {
    return is_global && lengths != nullptr ? lengths[sample] : windows.taps();
  }

  /// The number of an input within the window of an output.
  MILLRACE_PORTABLE Index tap(Index out_z, Index out_y, Index out_x, Index z, Index y, Index x) const {
    const Index row =
        (z - windows.axial.input_at(out_z, 0)) * windows.vertical.size + y - windows.vertical.input_at(out_y, 0);
    return row * windows.horizontal.size + x - windows.horizontal.input_at(out_x, 0);
  }

  Windows windows;
  SpatialExtents in;
  SpatialExtents out;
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
    const auto [sample, own_z, slices, rows, columns] = p.under(site);
    V largest = lanes.load(input + p.input_index(site, sample, slices.begin, rows.begin, columns.begin));
    V winner(static_cast<T>(p.tap(own_z, site.y, site.x, slices.begin, rows.begin, columns.begin)));
    for (Index z = slices.begin; z < slices.end; ++z) {
      for (Index y = rows.begin; y < rows.end; ++y) {
        const S* row = input + p.input_index(site, sample, z, y, columns.begin);
        const auto first_tap = static_cast<int>(p.tap(own_z, site.y, site.x, z, y, columns.begin));
        for (int x = 0; x < static_cast<int>(columns.end - columns.begin); ++x) {
          const V value = lanes.stream(row + x * p.in.channels);
          const auto wins = displaces(value, largest);
          largest = math::select(wins, value, largest);
          winner = math::select(wins, V(static_cast<T>(first_tap + x)), winner);
        }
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
    const PooledBox box = p.under(site);
    V total(0);
    for (Index z = box.slices.begin; z < box.slices.end; ++z) {
      for (Index y = box.rows.begin; y < box.rows.end; ++y) {
        for (Index x = box.columns.begin; x < box.columns.end; ++x)
          total += lanes.stream(input + p.input_index(site, box.sample, z, y, x));
      }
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
    const auto [sample, own_z, slices, rows, columns] = p.over(site);
    V total(0);
    MILLRACE_SHORT_LOOP
    for (Index z = slices.begin; z < slices.end; ++z) {
      MILLRACE_SHORT_LOOP
      for (Index y = rows.begin; y < rows.end; ++y) {
        MILLRACE_SHORT_LOOP
        for (Index x = columns.begin; x < columns.end; ++x) {
          const Index at = p.output_index(site, sample, z, y, x);
          const V gradient = lanes.load(output_gradient + at);
          if constexpr (IsMax) {
            const V own_tap(static_cast<T>(p.tap(z, y, x, own_z, site.y, site.x)));
            total += math::select(lanes.load(winners + at) == own_tap, gradient, V(0));
          } else {
            total += gradient * V(1 / static_cast<T>(p.window_size(sample)));
          }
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
