#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <millrace/data/transforms/row_kernels.hpp>

namespace millrace::detail {

/// Where each pixel of a result comes from: x' = xx x + xy y + x0, and likewise y', between pixels' centres.
struct Affine {
  double xx = 1, xy = 0, x0 = 0;
  double yx = 0, yy = 1, y0 = 0;

  /// The composition that applies `inner` first, and then this map.
  Affine after(const Affine& inner) const {
    return {xx * inner.xx + xy * inner.yx, xx * inner.xy + xy * inner.yy, xx * inner.x0 + xy * inner.y0 + x0,
            yx * inner.xx + yy * inner.yx, yx * inner.xy + yy * inner.yy, yx * inner.x0 + yy * inner.y0 + y0};
  }

  MILLRACE_PORTABLE double x_of(Index x, Index y) const {
    return xx * static_cast<double>(x) + xy * static_cast<double>(y) + x0;
  }
  MILLRACE_PORTABLE double y_of(Index x, Index y) const {
    return yx * static_cast<double>(x) + yy * static_cast<double>(y) + y0;
  }
};

template <class T>
void warp_nearest(const Pixels<T>& source, const Affine& map, T fill, T* to) {
  for (Index y = 0; y < source.height; ++y) {
    for (Index x = 0; x < source.width; ++x, to += source.channels) {
      const double row = map.y_of(x, y) + 0.5;
      const double column = map.x_of(x, y) + 0.5;
      const bool inside = row >= 0 && row < static_cast<double>(source.height) && column >= 0 &&
                          column < static_cast<double>(source.width);
      const T* from = inside ? source.at(static_cast<Index>(row), static_cast<Index>(column)) : nullptr;
      for (Index c = 0; c < source.channels; ++c) to[c] = inside ? from[c] : fill;
    }
  }
}

/// Works on blocks of a row. Coordinates, weights and blending are vectorised; only the gathering of pixels is scalar.
template <class T>
struct BilinearWarp {
  using Real = RealFor<T>;
  static constexpr Index block = 64;

  template <class Value>
  using Block = std::array<Value, block>;

  /// The two neighbours along an axis, clamped to the image. A neighbour that was outside has a weight of zero.
  struct Neighbours {
    Block<std::int32_t> before;
    Block<std::int32_t> after;
    Block<Real> before_weight;
    Block<Real> after_weight;
  };

  Pixels<T> source;
  Affine map;
  T fill;
  T* to;

  template <class Isa>
  MILLRACE_INLINE static void run(const BilinearWarp* shared) {
    using V = typename Isa::template PackOf<Real>;
    const BilinearWarp job = *shared;
    const Pixels<T>& source = job.source;
    Block<Real> counting{};
    for (std::size_t i = 0; i < block; ++i) counting[i] = static_cast<Real>(i);
    Neighbours rows{};
    Neighbours columns{};
    std::array<Block<T>, 4> corners{};
    Block<Real> blended{};
    Block<T> finished{};

    for (Index y = 0; y < source.height; ++y) {
      for (Index x = 0; x < source.width; x += block) {
        const std::size_t count = to_size(std::min(block, source.width - x));
        const double row = job.map.y_of(x, y);
        const double column = job.map.x_of(x, y);
        const Index top = origin_for(row, job.map.yx, source.height);
        const Index left = origin_for(column, job.map.xx, source.width);
        for (std::size_t i = 0; i < count; i += V::lanes) {
          const V steps = V::load(&counting[i]);
          locate(steps * V(job.map.yx) + V(row - static_cast<double>(top)), source.height - top, rows, i);
          locate(steps * V(job.map.xx) + V(column - static_cast<double>(left)), source.width - left, columns, i);
        }
        const Pixels<T> rest = source.cropped({top, left, source.height - top, source.width - left});
        T* to = job.to + (y * source.width + x) * source.channels;
        for (Index c = 0; c < source.channels; ++c) {
          for (std::size_t i = 0; i < count; ++i) {
            corners[0][i] = rest.at(rows.before[i], columns.before[i])[c];
            corners[1][i] = rest.at(rows.before[i], columns.after[i])[c];
            corners[2][i] = rest.at(rows.after[i], columns.before[i])[c];
            corners[3][i] = rest.at(rows.after[i], columns.after[i])[c];
          }
          for (std::size_t i = 0; i < count; i += V::lanes)
            blend(corners, rows, columns, V(job.fill), i).store(&blended[i]);
          store_saturated<V>(blended.data(), finished.data(), round_up(to_index(count), V::lanes));
          for (std::size_t i = 0; i < count; ++i) to[to_index(i) * source.channels + c] = finished[i];
        }
      }
    }
  }

  /// The origin of a block's positions along an axis, shortly before the pixels that the block reads. A float has too
  /// few digits for a fraction of a pixel far into a long signal.
  MILLRACE_INLINE static Index origin_for(double start, double step, Index size) {
    constexpr Index spacing = 256;
    if (size <= spacing) return 0;
    const double first = std::min(start, start + step * block) - 1;
    return static_cast<Index>(std::clamp(first, 0.0, static_cast<double>(size - 1))) / spacing * spacing;
  }

  template <class V>
  MILLRACE_INLINE static void locate(const V& anywhere, Index size, Neighbours& found, std::size_t i) {
    const V last(size - 1);
    const V place = math::clamp(anywhere, V(-1), V(size));
    const V before = (place + V(1)).truncated() - V(1);
    const V share = place - before;
    math::select(before >= V(0) && before <= last, V(1) - share, V(0)).store(&found.before_weight[i]);
    math::select(before < last, share, V(0)).store(&found.after_weight[i]);
    math::clamp(before, V(0), last).store_truncated(&found.before[i]);
    math::min(before + V(1), last).store_truncated(&found.after[i]);
  }

  /// Blends the differences from the fill value, so that the fill gets the weight of the neighbours that are outside.
  template <class V>
  MILLRACE_INLINE static V blend(const std::array<Block<T>, 4>& corners, const Neighbours& rows,
                                 const Neighbours& columns, const V& fill, std::size_t i) {
    const cpu::VectorLanes<V, true> lanes;
    const V left = V::load(&columns.before_weight[i]);
    const V right = V::load(&columns.after_weight[i]);
    const V upper = (lanes.load(&corners[0][i]) - fill) * left + (lanes.load(&corners[1][i]) - fill) * right;
    const V lower = (lanes.load(&corners[2][i]) - fill) * left + (lanes.load(&corners[3][i]) - fill) * right;
    return upper * V::load(&rows.before_weight[i]) + lower * V::load(&rows.after_weight[i]) + fill;
  }
};

}  // namespace millrace::detail
