#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <millrace/core/pixels.hpp>

namespace millrace::detail {

/// Where each voxel of a result comes from, between voxels' centres. The axes are depth, height and width.
struct VolumeAffine {
  using Point = std::array<double, 3>;

  std::array<Point, 3> factors{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  Point offset{};

  /// A rotation in the plane of two axes.
  static VolumeAffine turning(std::size_t first, std::size_t second, double angle) {
    VolumeAffine turn;
    turn.factors[first][first] = turn.factors[second][second] = std::cos(angle);
    turn.factors[first][second] = std::sin(angle);
    turn.factors[second][first] = -std::sin(angle);
    return turn;
  }

  Point operator()(const Point& point) const {
    Point mapped = offset;
    for (std::size_t i = 0; i < 9; ++i) mapped[i / 3] += factors[i / 3][i % 3] * point[i % 3];
    return mapped;
  }

  /// The composition that applies `inner` first, and then this map.
  VolumeAffine after(const VolumeAffine& inner) const {
    VolumeAffine both{{}, (*this)(inner.offset)};
    for (std::size_t i = 0; i < 9; ++i) {
      for (std::size_t k = 0; k < 3; ++k) both.factors[i / 3][i % 3] += factors[i / 3][k] * inner.factors[k][i % 3];
    }
    return both;
  }
};

/// Reads a volume between its voxels. Everything beyond the volume has the value `fill`.
template <class T>
struct VolumeSampler {
  using Real = RealFor<T>;

  Voxels<T> source;
  T fill;

  /// Writes the channels of the nearest voxel.
  MILLRACE_INLINE void nearest(double z, double y, double x, T* to) const {
    const bool inside = is_within(z + 0.5, y + 0.5, x + 0.5, 0);
    const T* from = inside ? at(whole(z + 0.5), whole(y + 0.5), whole(x + 0.5)) : nullptr;
    for (Index c = 0; c < source.front.channels; ++c) to[c] = inside ? from[c] : fill;
  }

  /// Writes the channels of a blend of the eight voxels around a point.
  MILLRACE_INLINE void trilinear(double z, double y, double x, T* to) const {
    if (!is_within(z, y, x, 1)) return trilinear_at_border(z, y, x, to);
    const T* first = at(whole(z), whole(y), whole(x));
    const Index down = source.front.down;
    const Real back = fraction(z);
    const Real lower = fraction(y);
    const Real right = fraction(x);
    for (Index c = 0; c < source.front.channels; ++c) {
      const T* near = first + c;
      const T* far = near + source.deep;
      to[c] = saturated<T>(between(between(along_row(near, right), along_row(near + down, right), lower),
                                   between(along_row(far, right), along_row(far + down, right), lower), back));
    }
  }

 private:
  MILLRACE_INLINE static Index whole(double place) { return static_cast<Index>(place); }
  MILLRACE_INLINE static Real fraction(double place) {
    return static_cast<Real>(place - static_cast<double>(whole(place)));
  }
  MILLRACE_INLINE static Real between(Real from, Real to, Real share) { return from + (to - from) * share; }

  MILLRACE_INLINE const T* at(Index z, Index y, Index x) const { return source.front.at(y, x) + z * source.deep; }

  MILLRACE_INLINE Real along_row(const T* left, Real share) const {
    return between(static_cast<Real>(*left), static_cast<Real>(left[source.front.across]), share);
  }

  /// Whether a point is in the volume, if that had `margin` fewer voxels along each axis.
  MILLRACE_INLINE bool is_within(double z, double y, double x, Index margin) const {
    return z >= 0 && z < static_cast<double>(source.depth - margin) && y >= 0 &&
           y < static_cast<double>(source.front.height - margin) && x >= 0 &&
           x < static_cast<double>(source.front.width - margin);
  }

  /// The same where some of the eight voxels are beyond the volume.
  MILLRACE_INLINE void trilinear_at_border(double z, double y, double x, T* to) const {
    const bool is_near = is_within(z + 1, y + 1, x + 1, -1);
    for (Index c = 0; c < source.front.channels; ++c) {
      if (!is_near) {
        to[c] = fill;
        continue;
      }
      const Index slice = whole(z + 1) - 1;
      to[c] = saturated<T>(between(in_slice(slice, y, x, c), in_slice(slice + 1, y, x, c), fraction(z + 1)));
    }
  }

  MILLRACE_INLINE Real in_slice(Index z, double y, double x, Index c) const {
    if (z < 0 || z >= source.depth) return static_cast<Real>(fill);
    const Index top = whole(y + 1) - 1;
    return between(in_row(z, top, x, c), in_row(z, top + 1, x, c), fraction(y + 1));
  }

  MILLRACE_INLINE Real in_row(Index z, Index y, double x, Index c) const {
    if (y < 0 || y >= source.front.height) return static_cast<Real>(fill);
    const Index right = whole(x + 1);
    return between(static_cast<Real>(right > 0 ? at(z, y, right - 1)[c] : fill),
                   static_cast<Real>(right < source.front.width ? at(z, y, right)[c] : fill), fraction(x + 1));
  }
};

/// Writes a dense volume of the source's size.
template <bool Nearest, class T>
void warp_volume(const Voxels<T>& source, const VolumeAffine& map, T fill, T* to) {
  const VolumeSampler<T> sampler{source, fill};
  const Pixels<T>& slice = sampler.source.front;
  const VolumeAffine::Point step{map.factors[0][2], map.factors[1][2], map.factors[2][2]};
  for (Index z = 0; z < source.depth; ++z) {
    for (Index y = 0; y < slice.height; ++y) {
      VolumeAffine::Point place = map({static_cast<double>(z), static_cast<double>(y), 0});
      for (Index x = 0; x < slice.width; ++x, to += slice.channels) {
        if constexpr (Nearest) {
          sampler.nearest(place[0], place[1], place[2], to);
        } else {
          sampler.trilinear(place[0], place[1], place[2], to);
        }
        place = {place[0] + step[0], place[1] + step[1], place[2] + step[2]};
      }
    }
  }
}

}  // namespace millrace::detail
