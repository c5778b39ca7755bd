#pragma once

#include <algorithm>
#include <millrace/backend/cpu/correlation.hpp>
#include <millrace/backend/cpu/lookahead.hpp>
#include <millrace/backend/cpu/result_writer.hpp>
#include <millrace/backend/cpu/winograd_pieces.hpp>

// How images are cut into the squares that Winograd's transforms take.
namespace millrace::detail::cpu::winograd {

/// The tiles along one axis. With a dilation, a tile's outputs lie that far apart, and neighbouring tiles interleave.
class AxisTiles {
 public:
  explicit AxisTiles(const Sweep& sweep) : sweep_(sweep), gap_(sweep.tap_step) {}

  Index count() const {
    return sweep_.count / (output_size * gap_) * gap_ + std::min(sweep_.count % (output_size * gap_), gap_);
  }

  /// Six evenly spaced places on the axis of a tensor, and which of the six lie in the tensor.
  struct Places {
    Index first;
    Index step;
    Interval inside;
  };

  Places inputs(Index tile, Index shift) const {
    const Index first = sweep_.input_at(first_output(tile), 0) + shift;
    const Index step = sweep_.stride * gap_;
    return {first, step, {steps_to(-first, step), steps_to(sweep_.input - first, step)}};
  }

  Places outputs(Index tile) const {
    const Index first = first_output(tile);
    return {sweep_.place_of(first), gap_ * sweep_.output_step, {0, steps_to(sweep_.count - first, gap_)}};
  }

 private:
  // These two spare the usual case a division.
  Index first_output(Index tile) const {
    return gap_ == 1 ? tile * output_size : tile / gap_ * gap_ * output_size + tile % gap_;
  }
  static Index steps_to(Index distance, Index step) {
    return step == 1 || distance <= 0 ? distance : divide_up(distance, step);
  }

  Sweep sweep_;
  Index gap_;
};

/// Some tiles in some neighbouring slices of the output. Their transforms are stored slice by slice, a tile to a row.
struct Block {
  Interval slices;
  Interval tiles;

  Index rows() const { return slices.size() * tiles.size(); }
};

/// The 4x4 tiles of a correlation's output, and the 6x6 squares of input under them. In a volume, a tile stands for
/// its place in every slice.
class Tiling {
 public:
  /// A tile's sample, and its numbers down and across the image.
  struct Place {
    Index sample;
    Index y;
    Index x;
  };

  explicit Tiling(const Correlation& c) : c_(c), y_(c.y), x_(c.x), down_(y_.count()), across_(x_.count()) {}

  Index count() const { return c_.samples * down_ * across_; }

  /// Calls `visit(row, slice, place)` for each row of a block.
  template <class Visit>
  void for_each(const Block& block, const Visit& visit) const {
    for (Index slice = block.slices.begin, first = 0; slice < block.slices.end; ++slice, first += block.tiles.size())
      for_each_tile(block.tiles, [&](Index i, const Place& place) { visit(first + i, slice, place); });
  }

  /// A slice in the padding gives a square that reads as zeros.
  template <class T>
  Square<T> input(T* image, Index slice, const Place& at, const Shift& shift) const {
    if (!c_.z.holds({slice, slice + 1})) return {image, 0, 0, 0, {}, {}};
    return square(image, (at.sample * c_.z.input + slice) * c_.y.input, y_.inputs(at.y, shift.down),
                  x_.inputs(at.x, shift.right), c_.x.input, c_.inputs);
  }

  template <class T>
  Square<T> output(T* image, Index slice, const Place& at) const {
    return square(image, (at.sample * c_.z.output + slice) * c_.y.output, y_.outputs(at.y), x_.outputs(at.x),
                  c_.x.output, c_.pixel_step);
  }

  /// The next two functions list memory for prefetching, but only for images. The slices of a block are too scattered.
  template <class T>
  void fetch_input(Lookahead& ahead, const T* image, Interval tiles, Index steps) const {
    if (c_.z.input > 1) return;
    ahead.add_pixels(image, c_.input_pixels(), paced(c_.input_pixels(), tiles, 1.25), c_.inputs, c_.inputs, steps);
  }

  template <class T>
  void fetch_output(Lookahead& ahead, const T* image, Interval tiles, Index steps) const {
    if (c_.z.output > 1 || !c_.writes_every_pixel()) return;
    ahead.add_pixels(image, c_.output_pixels(), paced(c_.output_pixels(), tiles, 1), c_.outputs, c_.pixel_step, steps);
  }

  /// Visits the output pixels of some tiles in one slice. The correlation must have no dilation.
  void pixels_of(Interval tiles, Index slice, PixelVisitor visit) const {
    const Index width = c_.x.output;
    for (Index band = tiles.begin / across_; band * across_ < tiles.end; ++band) {
      const Index left = std::max<Index>(tiles.begin - band * across_, 0) * output_size;
      const Index right = std::min((tiles.end - band * across_) * output_size, width);
      const Interval rows = block_of(c_.y.output, band % down_, output_size);
      const Index rows_at_once = right - left == width ? rows.size() : 1;
      for (Index y = rows.begin; y < rows.end; y += rows_at_once) {
        const Index row = (band / down_ * c_.z.output + slice) * c_.y.output + y;
        visit({row * width + left, (row + rows_at_once - 1) * width + right});
      }
    }
  }

 private:
  /// Calls `visit(i, place)` for the `i`th of `tiles`.
  template <class Visit>
  void for_each_tile(Interval tiles, const Visit& visit) const {
    Place place{tiles.begin / (down_ * across_), tiles.begin / across_ % down_, tiles.begin % across_};
    for (Index i = 0; i < tiles.size(); ++i) {
      visit(i, place);
      if (++place.x < across_) continue;
      place.x = 0;
      if (++place.y < down_) continue;
      place = {place.sample + 1, 0, 0};
    }
  }

  /// Estimates which of an image's `pixels` correspond to `tiles`, shifted ahead by `bands` rows of tiles. It assumes
  /// that the tiles advance evenly through the image, a band of rows at a time.
  Interval paced(Index pixels, Interval tiles, double bands) const {
    const double each = static_cast<double>(pixels) / static_cast<double>(count());
    const auto start = [&](Index tile) {
      return static_cast<Index>((static_cast<double>(tile) + bands * static_cast<double>(across_)) * each);
    };
    return {start(tiles.begin), start(tiles.end)};
  }

  template <class T>
  static Square<T> square(T* image, Index top, const AxisTiles::Places& rows, const AxisTiles::Places& columns,
                          Index width, Index pixel_step) {
    return {image,
            ((top + rows.first) * width + columns.first) * pixel_step,
            rows.step * width * pixel_step,
            columns.step * pixel_step,
            rows.inside,
            columns.inside};
  }

  Correlation c_;
  AxisTiles y_;
  AxisTiles x_;
  Index down_;
  Index across_;
};

/// Cuts a correlation's output into blocks of about `rows` rows. Each input slice of a block is transformed once, and
/// then serves all the filter's slices. So a volume's blocks are deep, and have few tiles.
class Blocks {
 public:
  Blocks(const Correlation& c, Index tiles, Index rows)
      : z_(c.z),
        tiles_(tiles),
        slabs_(divide_up(z_.count, max_slices)),
        width_(divide_up(rows, divide_up(z_.count, slabs_))),
        across_(divide_up(tiles, width_)) {}

  Index count() const { return slabs_ * across_; }

  /// No block is larger than the first.
  Block operator[](Index block) const {
    return {even_share(z_.count, block / across_, slabs_), block_of(tiles_, block % across_, width_)};
  }

  /// The same tiles in the input slices under a block, padding included.
  Block under(const Block& block) const { return {z_.under(block.slices), block.tiles}; }

 private:
  static constexpr Index max_slices = 8;

  Sweep z_;
  Index tiles_;
  Index slabs_;
  Index width_;
  Index across_;
};

}  // namespace millrace::detail::cpu::winograd
