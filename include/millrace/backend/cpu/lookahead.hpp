#pragma once

#include <algorithm>
#include <array>
#include <millrace/core/index.hpp>
#include <span>

namespace millrace::detail::cpu {

/// A list of up to four memory regions to prefetch. A matrix product prefetches a little of each region before each
/// tile, so that the loads overlap with the arithmetic.
class Lookahead {
 public:
  /// Adds the part of `wanted` that lies in an array of `size` elements, to be prefetched over `steps` steps.
  template <class T>
  void add(const T* array, Index size, Interval wanted, Index steps) {
    constexpr Index run = 2 * line / sizeof(T);
    const Index begin = std::clamp<Index>(wanted.begin, 0, size);
    add_rows(array + begin, (std::clamp(wanted.end, begin, size) - begin) / run, run, run, steps);
  }

  /// Adds some pixels of an image. They are `pixel_step` elements apart, which may be more than `channels`.
  template <class T>
  void add_pixels(const T* image, Index pixels, Interval wanted, Index channels, Index pixel_step, Index steps) {
    if (pixel_step == channels)
      return add(image, pixels * channels, {wanted.begin * channels, wanted.end * channels}, steps);
    const Index begin = std::clamp<Index>(wanted.begin, 0, pixels - 1);
    add_rows(image + begin * pixel_step, std::clamp(wanted.end, begin, pixels) - begin, channels, pixel_step, steps);
  }

  /// Adds a block of a matrix.
  template <class T>
  void add_rows(const T* corner, Index rows, Index columns, Index row_step, Index steps) {
    constexpr Index size = sizeof(T);
    const Index lines = divide_up(columns * size, line);
    pieces_[count_++] = {reinterpret_cast<const char*>(corner), 0, 0, rows * lines, lines * line, row_step * size,
                         divide_up(rows * lines, steps)};
  }

  MILLRACE_INLINE void step() {
    for (Piece& piece : std::span(pieces_.data(), count_)) {
      const Index lines = std::min(piece.each_step, piece.lines);
      piece.lines -= lines;
      Index row = piece.row;
      Index column = piece.column;
      for (Index left = lines; left > 0; --left) {
        __builtin_prefetch(piece.start + row + column, 0, 2);
        column += line;
        if (column < piece.row_bytes) continue;
        column = 0;
        row += piece.row_step;
      }
      piece.row = row;
      piece.column = column;
    }
  }

 private:
  static constexpr Index line = 64;

  struct Piece {
    const char* start = nullptr;
    Index row = 0;  // These two are in bytes.
    Index column = 0;
    Index lines = 0;  // that are left
    Index row_bytes = 0;
    Index row_step = 0;
    Index each_step = 0;
  };

  std::array<Piece, 4> pieces_{};
  std::size_t count_ = 0;
};

}  // namespace millrace::detail::cpu
