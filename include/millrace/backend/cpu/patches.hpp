#pragma once

#include <algorithm>
#include <millrace/backend/cpu/correlation.hpp>

namespace millrace::detail::cpu {

/// A box of output pixels.
struct Patch {
  Interval samples;
  Interval rows;
  Interval columns;

  Index pixels() const { return samples.size() * rows.size() * columns.size(); }
};

/// The input under a patch, padding included, starting at its first pixel's first tap.
template <class T>
struct PatchInput {
  const T* data;
  Index sample_step;
  Index row_step;
};

/// Cuts a correlation's outputs into patches of at most `max_pixels`: parts of a long row, bands of an
/// image, or several small images.
class Patches {
 public:
  Patches(const Correlation& correlation, Index max_pixels)
      : c_(correlation),
        across_(divide_up(c_.x.count, max_pixels)),
        down_(divide_up(c_.y.count, std::max<Index>(1, max_pixels / divide_up(c_.x.count, across_)))),
        stacks_(divide_up(c_.samples, std::max<Index>(1, max_pixels / (c_.y.count * c_.x.count)))) {}

  Index count() const { return stacks_ * down_ * across_; }

  /// No patch is larger than the first.
  Patch operator[](Index patch) const {
    return {even_share(c_.samples, patch / (down_ * across_), stacks_),
            even_share(c_.y.count, patch / across_ % down_, down_), even_share(c_.x.count, patch % across_, across_)};
  }

  /// A patch is part of a row, or whole rows, or whole images: its pixels are always consecutive.
  Interval pixels(const Patch& patch) const {
    const Index first = (patch.samples.begin * c_.y.count + patch.rows.begin) * c_.x.count + patch.columns.begin;
    return {first, first + patch.pixels()};
  }

  /// The scratch elements that `input` needs.
  Index input_size() const {
    const Patch first = (*this)[0];
    return first.samples.size() * c_.y.under(first.rows).size() * c_.x.under(first.columns).size() *
           c_.input_channels();
  }

  /// Lists, for prefetching, roughly the input that the next patch reads.
  template <class T>
  Lookahead next_input(Index patch, const T* image, Index steps) const {
    const Index size = c_.samples * c_.y.input * c_.x.input * c_.input_channels();
    const auto start = [&](Index number) { return size / count() * number + size % count() * number / count(); };
    Lookahead ahead;
    ahead.add(image, size, {start(patch + 1), start(patch + 2)}, steps);
    return ahead;
  }

  /// Points into `image` if the patch needs no padding, and else at a padded copy in `scratch`.
  template <class T>
  PatchInput<T> input(const Patch& patch, const T* image, T* scratch) const {
    const Index channels = c_.input_channels();
    const Interval rows = c_.y.under(patch.rows);
    const Interval columns = c_.x.under(patch.columns);
    const auto at = [&](Index sample, Index row, Index column) {
      return image + ((sample * c_.y.input + row) * c_.x.input + column) * channels;
    };
    if (rows.begin >= 0 && rows.end <= c_.y.input && columns.begin >= 0 && columns.end <= c_.x.input) {
      return {at(patch.samples.begin, rows.begin, columns.begin), c_.y.input * c_.x.input * channels,
              c_.x.input * channels};
    }

    const Interval inside{std::max<Index>(columns.begin, 0), std::min(columns.end, c_.x.input)};
    const Index row_step = columns.size() * channels;
    T* to = scratch;
    for (Index sample = patch.samples.begin; sample < patch.samples.end; ++sample) {
      for (Index row = rows.begin; row < rows.end; ++row, to += row_step) {
        T* filled = to;
        if (row >= 0 && row < c_.y.input && inside.size() > 0) {
          filled = std::fill_n(filled, (inside.begin - columns.begin) * channels, T{});
          filled = std::copy_n(at(sample, row, inside.begin), inside.size() * channels, filled);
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
