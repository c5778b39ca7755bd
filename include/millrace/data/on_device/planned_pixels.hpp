#pragma once

#include <cmath>
#include <millrace/core/math.hpp>
#include <millrace/data/on_device/sample_plan.hpp>

// A device makes no image between the steps of a chain. It follows each pixel of the result back through the steps, to
// the stored pixels that it is made of.
namespace millrace::detail {

/// The channels of a stored pixel, or a border's value in each of them.
template <class V>
struct SourcePixel {
  const V* values;  // null on a border
  V fill;

  MILLRACE_PORTABLE RealFor<V> operator[](Index channel) const {
    return static_cast<RealFor<V>>(values != nullptr ? values[channel] : fill);
  }
};

/// A pixel of a warped image. It lies between four pixels, or else it is the first of them.
template <class V>
struct WarpedPixel {
  using Real = RealFor<V>;

  SourcePixel<V> upper_left;
  SourcePixel<V> upper_right{};
  SourcePixel<V> lower_left{};
  SourcePixel<V> lower_right{};
  Real right = 0;
  Real down = 0;
  bool is_blend = false;

  MILLRACE_PORTABLE Real operator[](Index channel) const {
    if (!is_blend) return upper_left[channel];
    const Real upper = upper_left[channel] + (upper_right[channel] - upper_left[channel]) * right;
    const Real lower = lower_left[channel] + (lower_right[channel] - lower_left[channel]) * right;
    return upper + (lower - upper) * down;
  }
};

/// What all the samples of a chain have in common, for their inputs or for their targets, which are stored as `V`.
template <class V>
struct PlannedPixels {
  int cuts_before_warp;
  int cuts;
  bool interpolates;
  V fills[most_cuts + 1];  // NOLINT(*-avoid-c-arrays): as in `DeviceChain::fills`

  /// One stored tensor. It has `scale` times the plan's pixels along each side.
  struct Image {
    const SamplePlan& plan;
    const V* values;
    Index channels;
    Coordinate scale;
  };

  /// Moves a position back through the cuts after the warp. If it is on one's border, that gives false and sets `fill`.
  MILLRACE_PORTABLE bool undo_last_cuts(const Image& image, Coordinate& y, Coordinate& x, V& fill) const {
    return undo_cuts(image, cuts_before_warp, cuts, y, x, fill);
  }

  MILLRACE_PORTABLE WarpedPixel<V> warped(const Image& image, Coordinate y, Coordinate x) const {
    const auto [top, left, down, right] = source_of(image.plan, y, x);
    if (!interpolates) return {unwarped(image, top, left)};
    return {unwarped(image, top, left),
            unwarped(image, top, left + 1),
            unwarped(image, top + 1, left),
            unwarped(image, top + 1, left + 1),
            right,
            down,
            true};
  }

  /// The brightness of a warped pixel. The loop reads one neighbour at a time, because a reduction has few registers to
  /// spare.
  MILLRACE_PORTABLE RealFor<V> warped_brightness(const Image& image, Coordinate y, Coordinate x) const {
    const auto [top, left, down, right] = source_of(image.plan, y, x);
    RealFor<V> sum = 0;
    MILLRACE_SHORT_LOOP
    for (int corner = 0; corner < (interpolates ? 4 : 1); ++corner) {
      sum += (corner / 2 == 0 ? 1 - down : down) * (corner % 2 == 0 ? 1 - right : right) *
             image.plan.colours.brightness_of(unwarped(image, top + corner / 2, left + corner % 2));
    }
    return sum;
  }

 private:
  /// A pixel of the warp's source, and the bilinear weights of the row below and the column to the right.
  struct SourcePosition {
    Coordinate top;
    Coordinate left;
    RealFor<V> down;
    RealFor<V> right;
  };

  MILLRACE_PORTABLE SourcePosition source_of(const SamplePlan& plan, Coordinate y, Coordinate x) const {
    const double row = plan.warp.y_of(x, y);
    const double column = plan.warp.x_of(x, y);
    if (!interpolates) return {nearest(row, plan.mirrors_rows), nearest(column, plan.mirrors_columns), 0, 0};
    const Coordinate top = whole_below(row);
    const Coordinate left = whole_below(column);
    return {top, left, static_cast<RealFor<V>>(row - top), static_cast<RealFor<V>>(column - left)};
  }

  MILLRACE_PORTABLE static Coordinate whole_below(double place) {
    constexpr double far_outside = longest_side + 1.0;
    return static_cast<Coordinate>(math::clamp(std::floor(place), -far_outside, far_outside));
  }

  /// The CPU rounds a tie up before it flips, so on a mirrored axis a tie goes down.
  MILLRACE_PORTABLE static Coordinate nearest(double place, bool is_mirrored) {
    return is_mirrored ? -whole_below(0.5 - place) : whole_below(place + 0.5);
  }

  MILLRACE_PORTABLE static bool is_inside(Coordinate y, Coordinate x, Coordinate height, Coordinate width) {
    return y >= 0 && y < height && x >= 0 && x < width;
  }

  /// The loop has a fixed count and no early exit, so that a GPU can keep `fills` out of its slow local memory.
  MILLRACE_PORTABLE bool undo_cuts(const Image& image, int first, int last, Coordinate& y, Coordinate& x,
                                   V& fill) const {
    bool is_in_image = true;
    for (int k = most_cuts - 1; k >= 0; --k) {
      if (k < first || k >= last || !is_in_image) continue;
      const Box& cut = image.plan.cuts[k];
      y += image.scale * cut.top;
      x += image.scale * cut.left;
      fill = fills[k];
      is_in_image = is_inside(y, x, image.scale * cut.height, image.scale * cut.width);
    }
    return is_in_image;
  }

  /// A pixel of the image that the warp reads.
  MILLRACE_PORTABLE SourcePixel<V> unwarped(const Image& image, Coordinate y, Coordinate x) const {
    V fill = fills[most_cuts];
    if (!is_inside(y, x, image.scale * image.plan.warp_height, image.scale * image.plan.warp_width) ||
        !undo_cuts(image, 0, cuts_before_warp, y, x, fill)) {
      return {nullptr, fill};
    }
    return {image.values + (Index{y} * (image.scale * image.plan.stored_width) + x) * image.channels, fill};
  }
};

}  // namespace millrace::detail
