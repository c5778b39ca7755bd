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

  /// `add_rows` for a block whose rows may be long. If they follow each other, it goes through them in shorter pieces.
  template <class T>
  void add_block(const T* corner, Index rows, Index columns, Index row_step, Index steps) {
    if (columns != row_step) return add_rows(corner, rows, columns, row_step, steps);
    add(corner, rows * columns, {0, rows * columns}, steps);
  }

  /// Adds a block of a matrix.
  template <class T>
  void add_rows(const T* corner, Index rows, Index columns, Index row_step, Index steps) {
    constexpr Index size = sizeof(T);
    pieces_[count_++] = {
        reinterpret_cast<const char*>(corner), 0, rows, columns * size, row_step * size, divide_up(rows, steps)};
  }

  MILLRACE_INLINE void step() {
    for (Piece& piece : std::span(pieces_.data(), count_)) {
      for (Index left = std::min(piece.each_step, piece.rows); left > 0;
           --left, --piece.rows, piece.done += piece.row_step) {
        for (Index at = 0; at < piece.row_bytes; at += line) __builtin_prefetch(piece.start + piece.done + at, 0, 2);
      }
    }
  }

 private:
  static constexpr Index line = 64;

  struct Piece {
    const char* start = nullptr;
    Index done = 0;
    Index rows = 0;
    Index row_bytes = 0;
    Index row_step = 0;
    Index each_step = 0;
  };

  std::array<Piece, 4> pieces_{};
  std::size_t count_ = 0;
};

}  // namespace millrace::detail::cpu
