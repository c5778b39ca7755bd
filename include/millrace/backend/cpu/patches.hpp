#pragma once

#include <algorithm>
#include <millrace/backend/cpu/correlation.hpp>
#include <utility>

namespace millrace::detail::cpu {

/// A box of output pixels.
struct Patch {
  Index volume;
  Interval slices;
  Interval rows;
  Interval columns;

  Index pixels() const { return slices.size() * rows.size() * columns.size(); }
};

/// The input under a patch, padding included, starting at its first pixel's first tap.
template <class T>
struct PatchInput {
  const T* data;
  Index slice_step;
  Index row_step;
};

/// The same correlation, in which a batch of images is one volume with a slice for each image.
inline Correlation as_volumes(Correlation c) {
  const bool is_images = c.z.input == 1 && c.z.output == 1 && c.z.taps == 1 && c.z.origin == 0;
  if (is_images) c.z = forward_sweep({}, std::exchange(c.samples, 1));
  return c;
}

/// Cuts a correlation's outputs into patches of at most `max_pixels`: parts of a long row, bands of a
/// slice, or several small slices of one volume.
class Patches {
 public:
  Patches(const Correlation& correlation, Index max_pixels)
      : c_(correlation),
        across_(divide_up(c_.x.count, max_pixels)),
        down_(divide_up(c_.y.count, std::max<Index>(1, max_pixels / divide_up(c_.x.count, across_)))),
        stacks_(divide_up(c_.z.count, std::max<Index>(1, max_pixels / (c_.y.count * c_.x.count)))) {}

  Index count() const { return c_.samples * stacks_ * down_ * across_; }

  /// No patch is larger than the first.
  Patch operator[](Index patch) const {
    const Index stack = patch / (down_ * across_);
    return {stack / stacks_, even_share(c_.z.count, stack % stacks_, stacks_),
            even_share(c_.y.count, patch / across_ % down_, down_), even_share(c_.x.count, patch % across_, across_)};
  }

  /// A patch is part of a row, or whole rows, or whole slices: its pixels are always consecutive.
  Interval pixels(const Patch& patch) const {
    const Index slice = patch.volume * c_.z.count + patch.slices.begin;
    const Index first = (slice * c_.y.count + patch.rows.begin) * c_.x.count + patch.columns.begin;
    return {first, first + patch.pixels()};
  }

  /// The scratch elements that `input` needs.
  Index input_size() const {
    const Patch first = (*this)[0];
    return c_.z.under(first.slices).size() * c_.y.under(first.rows).size() * c_.x.under(first.columns).size() *
           c_.input_channels();
  }

  /// Lists, for prefetching, roughly the input that the next patch reads.
  template <class T>
  Lookahead next_input(Index patch, const T* image, Index steps) const {
    const Index size = c_.input_pixels() * c_.input_channels();
    const auto start = [&](Index number) { return size / count() * number + size % count() * number / count(); };
    Lookahead ahead;
    ahead.add(image, size, {start(patch + 1), start(patch + 2)}, steps);
    return ahead;
  }

  /// Points into `image` if the patch needs no padding, and else at a padded copy in `scratch`.
  template <class T>
  PatchInput<T> input(const Patch& patch, const T* image, T* scratch) const {
    const Index channels = c_.input_channels();
    const Interval slices = c_.z.under(patch.slices);
    const Interval rows = c_.y.under(patch.rows);
    const Interval columns = c_.x.under(patch.columns);
    const auto at = [&](Index slice, Index row, Index column) {
      return image + (((patch.volume * c_.z.input + slice) * c_.y.input + row) * c_.x.input + column) * channels;
    };
    if (c_.z.holds(slices) && c_.y.holds(rows) && c_.x.holds(columns))
      return {at(slices.begin, rows.begin, columns.begin), c_.y.input * c_.x.input * channels, c_.x.input * channels};

    const Interval inside{std::max<Index>(columns.begin, 0), std::min(columns.end, c_.x.input)};
    const Index row_step = columns.size() * channels;
    T* to = scratch;
    for (Index slice = slices.begin; slice < slices.end; ++slice) {
      for (Index row = rows.begin; row < rows.end; ++row, to += row_step) {
        T* filled = to;
        if (c_.z.holds({slice, slice + 1}) && c_.y.holds({row, row + 1}) && inside.size() > 0) {
          filled = std::fill_n(filled, (inside.begin - columns.begin) * channels, T{});
          filled = std::copy_n(at(slice, row, inside.begin), inside.size() * channels, filled);
        }
        std::fill(filled, to + row_step, T{});
      }
    }
    return {scratch, rows.size() * row_step, row_step};
  }

 private:
  Correlation c_;
  Index across_;
  Index down_;
  Index stacks_;
};

}  // namespace millrace::detail::cpu
