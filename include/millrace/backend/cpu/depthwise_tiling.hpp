#pragma once

#include <algorithm>
#include <millrace/backend/cpu/depthwise_tiles.hpp>
#include <millrace/backend/cpu/source_image.hpp>
#include <utility>

// How a depthwise convolution's images are cut into the tiles that its kernels take.
namespace millrace::detail::cpu::depthwise {

/// The rows of an input. With a loader, each thread keeps the real values of the latest rows that it has asked for,
/// which are as many as the filter reaches over.
template <class T>
class InputRows {
 public:
  InputRows(Machine& machine, const Convolution& c, const SourceImage<T>& image)
      : image_(image),
        channels_(c.channels),
        width_(c.width),
        slots_(image.loader != nullptr ? c.vertical.reach() : 0),
        values_(machine.per_thread<T>(Scratch::loaded, slots_ * width_ * channels_)),
        numbers_(machine.per_thread<Index>(Scratch::chunks, slots_)) {
    for (int thread = 0; thread < machine.threads(); ++thread) std::fill_n(numbers_[thread], slots_, -1);
  }

  /// `length` is the number of elements in a row.
  const T* row(Index number, Index length, int thread) const {
    const T* stored = image_.data + number * length;
    if (image_.loader == nullptr) return stored;
    T* const real = values_[thread] + number % slots_ * length;
    if (std::exchange(numbers_[thread][number % slots_], number) != number)
      image_.copy(stored, width_, channels_, real);
    return real;
  }

 private:
  SourceImage<T> image_;
  Index channels_;
  Index width_;
  Index slots_;
  PerThread<T> values_;
  PerThread<Index> numbers_;
};

/// Cuts correlations into tiles. The weights, or their gradient, have a row of `row_step` elements for each tap.
template <class T>
class Tiler {
 public:
  Tiler(Machine& machine, const Convolution& c, const SourceImage<T>& input, Index row_step)
      : rows_(machine, c, input),
        row_step_(row_step),
        zeros_(machine.shared<T>(Scratch::first, c.groups)),
        sources_(machine.per_thread<const T*>(Scratch::second, c.taps() * tile_pixels)),
        first_taps_(machine.per_thread<Index>(Scratch::offsets, c.taps())) {
    std::fill_n(zeros_, c.groups, T{});
  }

  const T* zeros() const { return zeros_; }

  static Index count(const Correlation& c) { return c.samples * c.z.count * c.y.count * across(c); }

  /// Visits one of `shares` equal shares of the tiles.
  void for_each(const Correlation& c, Index share, Index shares, int thread, Lookahead& ahead,
                FunctionRef<void(const Tile<T>&)> visit) const {
    Tile<T> tile{sources_[thread], first_taps_[thread], taps_in_a_line(c.x), c.x.weight_step * row_step_};
    tile.output_step = c.x.output_step * c.pixel_step;
    tile.lookahead = &ahead;
    const Interval tiles = even_share(count(c), share, shares);
    for (Index number = tiles.begin; number < tiles.end; ++number) {
      locate(c, number, thread, tile);
      visit(tile);
    }
  }

 private:
  static Index across(const Correlation& c) { return divide_up(c.x.count, tile_pixels); }

  /// The filter's rows that lie in the padding get no lines.
  void locate(const Correlation& c, Index number, int thread, Tile<T>& tile) const {
    const Interval columns = block_of(c.x.count, number % across(c), tile_pixels);
    const Index row = number / across(c);
    const Index y = row % c.y.count;
    const Index z = row / c.y.count % c.z.count;
    const Index sample = row / c.y.count / c.z.count;
    const Index output_row = (sample * c.z.output + c.z.place_of(z)) * c.y.output + c.y.place_of(y);
    tile.output = (output_row * c.x.output + c.x.place_of(columns.begin)) * c.pixel_step;
    tile.pixels = columns.size();
    tile.lines = 0;
    for (Index h = 0; h < c.z.taps; ++h) {
      for (Index i = 0; i < c.y.taps; ++i) {
        const Index slice = c.z.input_at(z, h);
        const Index line = c.y.input_at(y, i);
        if (!c.z.holds({slice, slice + 1}) || !c.y.holds({line, line + 1})) continue;
        add_lines(c.x, c.groups,
                  rows_.row((sample * c.z.input + slice) * c.y.input + line, c.x.input * c.groups, thread),
                  c.z.weight_at(h) * c.slice_step + c.y.weight_at(i) * c.row_step, columns.begin, tile);
      }
    }
  }

  /// Adds the lines for one row of the filter, which starts at the tap `first_tap`.
  void add_lines(const Sweep& x, Index channels, const T* row, Index first_tap, Index left, Tile<T>& tile) const {
    const Index length = tile_pixels + tile.taps - 1;
    const Index stride = x.stride;
    const T* const padding = zeros_;
    for (Index tap = 0; tap < x.taps; tap += tile.taps, ++tile.lines) {
      tile.first_taps[tile.lines] = (first_tap + x.weight_at(tap)) * row_step_;
      const T** source = tile.sources + tile.lines * length;
      Index column = x.input_at(left, tap);
      const Interval real{0, std::min(x.input, column + (tile.pixels + tile.taps - 2) * stride + 1)};
      for (Index i = 0; i < length; ++i, column += stride)
        source[i] = real.contains(column) ? row + column * channels : padding;
    }
  }

  InputRows<T> rows_;
  Index row_step_;
  T* zeros_;
  PerThread<const T*> sources_;
  PerThread<Index> first_taps_;
};

}  // namespace millrace::detail::cpu::depthwise
