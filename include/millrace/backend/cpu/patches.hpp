#pragma once

#include <algorithm>
#include <millrace/backend/cpu/correlation.hpp>
#include <millrace/backend/cpu/multiply.hpp>
#include <millrace/backend/cpu/source_image.hpp>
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

/// The same correlation, in which a batch of images is one volume with a slice for each image. For a pointwise
/// correlation, all the pixels are one row.
inline Correlation as_volumes(Correlation c) {
  if (c.is_pointwise()) {
    c.x = forward_sweep({}, c.output_pixels());
    c.z = c.y = Sweep{};
    c.samples = 1;
  }
  const bool is_images = c.z.input == 1 && c.z.output == 1 && c.z.taps == 1 && c.z.origin == 0;
  if (is_images) c.z = forward_sweep({}, std::exchange(c.samples, 1));
  return c;
}

/// Cuts a correlation's outputs into patches of up to about `max_pixels`: parts of a long row, bands of a
/// slice, or several small slices of one volume.
class Patches {
 public:
  Patches(const Correlation& correlation, Index max_pixels)
      : c_(correlation),
        columns_(std::min(c_.x.count, round_up(divide_up(c_.x.count, divide_up(c_.x.count, max_pixels)), band))),
        across_(divide_up(c_.x.count, columns_)),
        down_(divide_up(c_.y.count, across_ > 1 ? 1 : std::max<Index>(1, max_pixels / columns_))),
        stacks_(divide_up(c_.z.count, std::max<Index>(1, max_pixels / (c_.y.count * c_.x.count)))) {}

  Index count() const { return c_.samples * stacks_ * down_ * across_; }

  /// No patch is larger than the first.
  Patch operator[](Index patch) const {
    const Index stack = patch / (down_ * across_);
    return {stack / stacks_, even_share(c_.z.count, stack % stacks_, stacks_),
            even_share(c_.y.count, patch / across_ % down_, down_), block_of(c_.x.count, patch % across_, columns_)};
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

  /// Points into `image` if the patch needs no padding and no loader, and else at a padded copy in `scratch`.
  template <class T>
  PatchInput<T> input(const Patch& patch, const SourceImage<T>& image, T* scratch) const {
    const Index channels = c_.input_channels();
    const Interval slices = c_.z.under(patch.slices);
    const Interval rows = c_.y.under(patch.rows);
    const Interval columns = c_.x.under(patch.columns);
    const auto at = [&](Index slice, Index row, Index column) {
      return image.data + (((patch.volume * c_.z.input + slice) * c_.y.input + row) * c_.x.input + column) * channels;
    };
    if (image.loader == nullptr && c_.z.holds(slices) && c_.y.holds(rows) && c_.x.holds(columns))
      return {at(slices.begin, rows.begin, columns.begin), c_.y.input * c_.x.input * channels, c_.x.input * channels};

    const Interval inside{std::max<Index>(columns.begin, 0), std::min(columns.end, c_.x.input)};
    const Index row_step = columns.size() * channels;
    T* to = scratch;
    for (Index slice = slices.begin; slice < slices.end; ++slice) {
      for (Index row = rows.begin; row < rows.end; ++row, to += row_step) {
        T* filled = to;
        if (c_.z.holds({slice, slice + 1}) && c_.y.holds({row, row + 1}) && inside.size() > 0) {
          filled = std::fill_n(filled, (inside.begin - columns.begin) * channels, T{});
          filled = image.copy(at(slice, row, inside.begin), inside.size(), channels, filled);
        }
        std::fill(filled, to + row_step, T{});
      }
    }
    return {scratch, rows.size() * row_step, row_step};
  }

 private:
  static constexpr Index band = 24;  // pixels, which suit every register tile's height

  Correlation c_;
  Index columns_;
  Index across_;
  Index down_;
  Index stacks_;
};

/// Where the pixels of a patch read and write.
struct PatchRows {
  RowOffsets inputs;
  RowOffsets outputs;
  Index first_output = 0;  ///< It is added to each of `outputs`
};

/// A patch within one row has even steps. For any other, `tables` gets two offsets for each pixel.
template <class T>
PatchRows rows_of(const Correlation& c, const Patch& patch, const PatchInput<T>& in, Index* tables) {
  const Index input_step = c.x.stride * c.input_channels();
  const Index output_step = c.x.output_step * c.pixel_step;
  const auto row_start = [&](Index slice, Index row) {
    const Index z = patch.volume * c.z.output + c.z.place_of(patch.slices.begin + slice);
    const Index line = (z * c.y.output + c.y.place_of(patch.rows.begin + row)) * c.x.output;
    return (line + c.x.place_of(patch.columns.begin)) * c.pixel_step;
  };
  if (patch.pixels() == patch.columns.size()) return {{input_step}, {output_step}, row_start(0, 0)};
  Index* const from = tables;
  Index* const to = tables + patch.pixels();
  for (Index slice = 0, pixel = 0; slice < patch.slices.size(); ++slice) {
    for (Index row = 0; row < patch.rows.size(); ++row) {
      const Index first_input = slice * c.z.stride * in.slice_step + row * c.y.stride * in.row_step;
      const Index first_output = row_start(slice, row);
      for (Index column = 0; column < patch.columns.size(); ++column, ++pixel) {
        from[pixel] = first_input + column * input_step;
        to[pixel] = first_output + column * output_step;
      }
    }
  }
  return {{.table = from}, {.table = to}};
}

}  // namespace millrace::detail::cpu
