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

/// A box as offsets and counts.
struct PooledSpan {
  Index first;  // the offset of its first pixel
  Index slices;
  Index rows;
  Index columns;
  Index first_tap;

  MILLRACE_PORTABLE static PooledSpan of(const PooledBox& box, const SpatialExtents& tensor, Index first_tap) {
    return {tensor.pixel(box.sample, box.slices.begin, box.rows.begin, box.columns.begin) * tensor.channels,
            box.slices.end - box.slices.begin, box.rows.end - box.rows.begin, box.columns.end - box.columns.begin,
            first_tap};
  }

  MILLRACE_PORTABLE bool is_one_pixel() const { return slices == 1 && rows == 1 && columns == 1; }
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

  /// The box of inputs in a pixel's window.
  MILLRACE_PORTABLE PooledSpan locate(const Site& site) const {
    const PooledBox box = p.under(site);
    const Index tap = p.tap(box.z, site.y, site.x, box.slices.begin, box.rows.begin, box.columns.begin);
    return PooledSpan::of(box, p.in, tap);
  }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const { (*this)(lanes, site, locate(site)); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, const PooledSpan& span) const {
    using V = ValueOf<decltype(lanes)>;
    const S* corner = input + span.first + site.channel;
    V largest = lanes.load(corner);
    V winner(static_cast<T>(span.first_tap));
    for (Index z = 0; z < span.slices; ++z) {
      for (Index y = 0; y < span.rows; ++y) {
        const S* pixel = corner + (z * p.in.height + y) * p.in.width * p.in.channels;
        V tap(static_cast<T>(span.first_tap + (z * p.windows.vertical.size + y) * p.windows.horizontal.size));
        for (Index x = 0; x < span.columns; ++x, pixel += p.in.channels, tap += V(1)) {
          const V value = lanes.stream(pixel);
          const auto wins = displaces(value, largest);
          largest = math::select(wins, value, largest);
          winner = math::select(wins, tap, winner);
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

  struct Located {
    PooledSpan span;  // the outputs whose windows hold the pixel, and the pixel's tap in the first of those windows
    Index pixel;
    T share;  // of an average
  };

  MILLRACE_PORTABLE Located locate(const Site& site) const {
    const PooledBox box = p.over(site);
    const Index tap = p.tap(box.slices.begin, box.rows.begin, box.columns.begin, box.z, site.y, site.x);
    return {PooledSpan::of(box, p.out, tap), (site.sample * p.in.height + site.y) * p.in.width + site.x,
            1 / static_cast<T>(p.window_size(box.sample))};
  }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const { (*this)(lanes, site, locate(site)); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, const Located& located) const {
    using V = ValueOf<decltype(lanes)>;
    const auto& [span, pixel, share] = located;
    V total(0);
    if (span.is_one_pixel()) {
      total = from_window(lanes, span.first + site.channel, span.first_tap, share);
    } else {
      const Windows& w = p.windows;
      MILLRACE_SHORT_LOOP
      for (Index z = 0; z < span.slices; ++z) {
        MILLRACE_SHORT_LOOP
        for (Index y = 0; y < span.rows; ++y) {
          Index at = span.first + site.channel + (z * p.out.height + y) * p.out.width * p.out.channels;
          Index tap =
              span.first_tap - (z * w.axial.stride * w.vertical.size + y * w.vertical.stride) * w.horizontal.size;
          MILLRACE_SHORT_LOOP
          for (Index x = 0; x < span.columns; ++x, at += p.out.channels, tap -= w.horizontal.stride)
            total += from_window(lanes, at, tap, share);
        }
      }
    }
    if (residual.data != nullptr) total += lanes.stream(residual.data + pixel * residual.pixel_step + site.channel);
    if (relu_mask.data != nullptr) {
      const V rectified = lanes.stream(relu_mask.data + pixel * relu_mask.pixel_step + site.channel);
      total = math::select(rectified > V(0), total, V(0));
    }
    lanes.store(input_gradient + site.index, total);
  }

  /// What an input gets from the output at `at`, in whose window it is at `tap`.
  MILLRACE_PORTABLE auto from_window(const auto& lanes, Index at, [[maybe_unused]] Index tap,
                                     [[maybe_unused]] T share) const {
    using V = ValueOf<decltype(lanes)>;
    if constexpr (IsMax) {
      return math::select(lanes.load(winners + at) == V(static_cast<T>(tap)), lanes.load(output_gradient + at), V(0));
    } else {
      return lanes.load(output_gradient + at) * V(share);
    }
  }
};

}  // namespace millrace::detail
