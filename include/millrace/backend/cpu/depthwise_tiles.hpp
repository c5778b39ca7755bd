#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <millrace/backend/cpu/correlation.hpp>
#include <millrace/backend/cpu/grid_loops.hpp>
#include <millrace/backend/cpu/lookahead.hpp>
#include <millrace/backend/cpu/store_pixels.hpp>

// The inner loops of depthwise convolutions. There is no sum over channels to tile, so the vectors run along the
// channels, and a tile is some neighbouring outputs of one row, whose sums stay in registers.
namespace millrace::detail::cpu::depthwise {

inline constexpr int tile_pixels = 8;

/// A tile's work, as lines. A line is `taps` neighbouring taps, and the `tile_pixels + taps - 1` inputs that slide
/// under them, so each input is loaded once for all those taps. Padding reads a pixel of zeros, so the kernels have no
/// edge cases.
template <class T>
struct Tile {
  const T** sources;  // the inputs of each line
  Index* first_taps;  // for each line, the offset of its first tap's row of weights
  Index taps;         // in a line
  Index tap_step;     // from one tap's row of weights to the next
  Index lines = 0;
  Index pixels = 0;
  Index output = 0;                // the offset of the first pixel
  Index output_step = 0;           // from one pixel to the next
  Lookahead* lookahead = nullptr;  // It takes a step for each vector of channels.
};

/// The taps in a line. It is a whole row of the filter if a kernel below has that length, and otherwise one tap.
inline Index taps_in_a_line(const Sweep& x) {
  return x.stride == 1 && x.tap_step == 1 && (x.taps == 3 || x.taps == 5 || x.taps == 7) ? x.taps : 1;
}

/// Calls `Kernel::lines<Taps>` for the tile's number of taps.
template <class Kernel, class T, class... Arguments>
MILLRACE_INLINE void for_each_line(const Tile<T>& tile, Arguments&... arguments) {
  switch (tile.taps) {
    case 3:
      return Kernel::template lines<3>(tile, arguments...);
    case 5:
      return Kernel::template lines<5>(tile, arguments...);
    case 7:
      return Kernel::template lines<7>(tile, arguments...);
    default:
      return Kernel::template lines<1>(tile, arguments...);
  }
}

template <class T>
struct CorrelateTile {
  Index channels;
  const T* weights;  // taps x channels
  T* output;
  Epilogue<T> epilogue;

  template <class Isa>
  MILLRACE_INLINE static void run(const CorrelateTile* shared, const Tile<T>* shared_tile) {
    const CorrelateTile own = *shared;  // copies, which no store can alias
    const Tile<T> tile = *shared_tile;
    for_each_vector<typename Isa::template PackOf<T>, CorrelateTile>(own.channels, own, tile);
  }

  MILLRACE_INLINE static void vector(const auto& lanes, Index channel, const CorrelateTile& at, const Tile<T>& tile) {
    tile.lookahead->step();
    Sums<ValueOf<decltype(lanes)>, tile_pixels> sums;
    MILLRACE_UNROLL
    for (int k = 0; k < tile_pixels; ++k) sums[k] = 0;
    for_each_line<CorrelateTile>(tile, lanes, channel, at.weights, sums);
    store_pixels(lanes, sums, tile.pixels, at.epilogue, channel, at.output, tile.output + channel, tile.output_step);
  }

  template <int Taps, class V>
  MILLRACE_INLINE static void lines(const Tile<T>& tile, const auto& lanes, Index channel, const T* weights,
                                    Sums<V, tile_pixels>& sums) {
    const T* const* source = tile.sources;
    for (Index line = 0; line < tile.lines; ++line, source += tile_pixels + Taps - 1) {
      Sums<V, Taps> row;
      MILLRACE_UNROLL
      for (int t = 0; t < Taps; ++t) row[t] = lanes.load(weights + tile.first_taps[line] + t * tile.tap_step + channel);
      MILLRACE_UNROLL
      for (int i = 0; i < tile_pixels + Taps - 1; ++i) {
        const V input = lanes.load(source[i] + channel);
        MILLRACE_UNROLL
        for (int t = 0; t < Taps; ++t) {
          if (i >= t && i - t < tile_pixels) sums[i - t] = V::multiply_add(input, row[t], sums[i - t]);
        }
      }
    }
  }
};

/// Adds a tile's part to the gradient of each tap, for some of the channels.
template <class T>
struct SumTaps {
  Interval channels;
  const T* output_gradient;
  const T* zeros;
  T* sums;  // a row for each tap

  template <class Isa>
  MILLRACE_INLINE static void run(const SumTaps* shared, const Tile<T>* shared_tile) {
    const SumTaps own = *shared;
    const Tile<T> tile = *shared_tile;
    for_each_vector<typename Isa::template PackOf<T>, SumTaps>(own.channels.size(), own, tile);
  }

  MILLRACE_INLINE static void vector(const auto& lanes, Index offset, const SumTaps& at, const Tile<T>& tile) {
    const Index channel = at.channels.begin + offset;
    tile.lookahead->step();
    Sums<ValueOf<decltype(lanes)>, tile_pixels> slopes;
    MILLRACE_UNROLL
    for (int k = 0; k < tile_pixels; ++k) {
      const T* pixel = k < tile.pixels ? at.output_gradient + tile.output + k * tile.output_step : at.zeros;
      slopes[k] = lanes.load(pixel + channel);
    }
    for_each_line<SumTaps>(tile, lanes, channel, at.sums, slopes);
  }

  template <int Taps, class V>
  MILLRACE_INLINE static void lines(const Tile<T>& tile, const auto& lanes, Index channel, T* sums,
                                    const Sums<V, tile_pixels>& slopes) {
    const T* const* source = tile.sources;
    for (Index line = 0; line < tile.lines; ++line, source += tile_pixels + Taps - 1) {
      Sums<V, Taps> row;
      MILLRACE_UNROLL
      for (int t = 0; t < Taps; ++t) row[t] = 0;
      MILLRACE_UNROLL
      for (int i = 0; i < tile_pixels + Taps - 1; ++i) {
        const V input = lanes.load(source[i] + channel);
        MILLRACE_UNROLL
        for (int t = 0; t < Taps; ++t) {
          if (i >= t && i - t < tile_pixels) row[t] = V::multiply_add(input, slopes[i - t], row[t]);
        }
      }
      T* const first = sums + tile.first_taps[line] + channel;
      MILLRACE_UNROLL
      for (int t = 0; t < Taps; ++t)
        lanes.store(first + t * tile.tap_step, lanes.load(first + t * tile.tap_step) + row[t]);
    }
  }
};

}  // namespace millrace::detail::cpu::depthwise
