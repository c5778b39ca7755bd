#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <millrace/core/pixels.hpp>
#include <type_traits>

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
    const auto along = [&](std::size_t axis) {
      return offset[axis] + factors[axis][0] * point[0] + factors[axis][1] * point[1] + factors[axis][2] * point[2];
    };
    return {along(0), along(1), along(2)};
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

/// Reads a volume between its voxels. Everything beyond the volume has the value `fill`. `Channels` is `Index`, or a
/// constant, with which the loops over the channels vanish.
template <class T, class Channels>
class VolumeSampler {
 public:
  VolumeSampler(const Voxels<T>& source, Channels channels, T fill)
      : source_(source), channels_(channels), fill_(fill) {}

  /// Writes the channels of the nearest voxel.
  MILLRACE_INLINE void nearest(double z, double y, double x, T* to) const {
    const Index slice = below(z + 0.5);
    const Index row = below(y + 0.5);
    const Index column = below(x + 0.5);
    const T* from = holds(slice, row, column, 0) ? at(slice, row, column) : nullptr;
    for (Index c = 0; c < channels_; ++c) to[c] = from != nullptr ? from[c] : fill_;
  }

  /// Writes the channels of a blend of the eight voxels around a point.
  MILLRACE_INLINE void trilinear(double z, double y, double x, T* to) const {
    const Index slice = below(z);
    const Index row = below(y);
    const Index column = below(x);
    const Shares shares{beyond(z, slice), beyond(y, row), beyond(x, column)};
    if (holds(slice, row, column, 1)) {
      const T* first = at(slice, row, column);
      for (Index c = 0; c < channels_; ++c) {
        to[c] = blend(shares, [&](Index back, Index down, Index right) {
          return first[back * source_.deep + down * source_.front.down + right * source_.front.across + c];
        });
      }
    } else if (holds(slice + 1, row + 1, column + 1, -1)) {
      for (Index c = 0; c < channels_; ++c) {
        to[c] = blend(shares, [&](Index back, Index down, Index right) {
          return holds(slice + back, row + down, column + right, 0) ? at(slice + back, row + down, column + right)[c]
                                                                    : fill_;
        });
      }
    } else {
      for (Index c = 0; c < channels_; ++c) to[c] = fill_;
    }
  }

 private:
  using Real = RealFor<T>;
  using Shares = std::array<Real, 3>;

  /// Rounds down, from -2 on. A place before that gives -2 or less, which is as far outside as matters.
  MILLRACE_INLINE static Index below(double place) { return static_cast<Index>(place + 2) - 2; }
  MILLRACE_INLINE static Real beyond(double place, Index voxel) {
    return static_cast<Real>(place - static_cast<double>(voxel));
  }
  MILLRACE_INLINE static Real between(Real from, Real to, Real share) { return from + (to - from) * share; }

  MILLRACE_INLINE static T blend(const Shares& shares, const auto& corner) {
    const auto row = [&](Index back, Index down) {
      return between(static_cast<Real>(corner(back, down, 0)), static_cast<Real>(corner(back, down, 1)), shares[2]);
    };
    return saturated<T>(
        between(between(row(0, 0), row(0, 1), shares[1]), between(row(1, 0), row(1, 1), shares[1]), shares[0]));
  }

  MILLRACE_INLINE const T* at(Index z, Index y, Index x) const { return source_.front.at(y, x) + z * source_.deep; }

  /// Whether the volume would hold a voxel, if it had `margin` fewer along each axis. A negative index wraps around.
  MILLRACE_INLINE bool holds(Index z, Index y, Index x, Index margin) const {
    return to_size(z) < to_size(source_.depth - margin) && to_size(y) < to_size(source_.front.height - margin) &&
           to_size(x) < to_size(source_.front.width - margin);
  }

  Voxels<T> source_;
  Channels channels_;
  T fill_;
};

template <bool Nearest, class T, class Channels>
[[gnu::flatten]] void warp_rows(const Voxels<T>& source, Channels channels, const VolumeAffine& map, T fill, T* to) {
  const VolumeSampler<T, Channels> sampler(source, channels, fill);
  const double step_z = map.factors[0][2];
  const double step_y = map.factors[1][2];
  const double step_x = map.factors[2][2];
  for (Index slice = 0; slice < source.depth; ++slice) {
    for (Index row = 0; row < source.front.height; ++row) {
      auto [z, y, x] = map({static_cast<double>(slice), static_cast<double>(row), 0});
      for (Index left = source.front.width; left > 0; --left, to += channels, z += step_z, y += step_y, x += step_x) {
        if constexpr (Nearest) {
          sampler.nearest(z, y, x, to);
        } else {
          sampler.trilinear(z, y, x, to);
        }
      }
    }
  }
}

/// Writes a dense volume of the source's size. Every place that `map` gives must be within the range of `Index`.
template <bool Nearest, class T>
void warp_volume(const Voxels<T>& source, const VolumeAffine& map, T fill, T* to) {
  if (source.front.channels == 1) return warp_rows<Nearest>(source, std::integral_constant<Index, 1>(), map, fill, to);
  warp_rows<Nearest>(source, source.front.channels, map, fill, to);
}

}  // namespace millrace::detail
