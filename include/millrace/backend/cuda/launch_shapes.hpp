#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <millrace/backend/grid.hpp>

// How the kernels' work is cut into blocks and threads. The cuts depend on the grid and the lanes, never on the card,
// so a sum has the same order on every card.
namespace millrace::detail::cuda {

inline constexpr int warp_size = 32;

struct LaunchShape {
  Index blocks;
  int threads;
  std::size_t shared_bytes = 0;
};

/// The block size for kernels whose blocks share no data.
inline constexpr int map_threads = 256;

inline LaunchShape shape_for_threads(Index count) {
  return {divide_up(count, map_threads), static_cast<int>(std::min<Index>(round_up(count, warp_size), map_threads))};
}

/// The threads that share a row of this width: a power of two, within one warp.
inline int row_team_size(Index width) {
  return static_cast<int>(std::bit_ceil(to_size(std::min<Index>(width, warp_size))));
}

/// A reduction's grid is cut into segments of pixels, each with totals of its own, and into tiles of channels. The
/// pixels of one segment and tile are shared among `parts` blocks.
struct ReductionLayout {
  /// Narrow tiles spread the adding of partial sums over many blocks. This width still reads 64 bytes in a row.
  static constexpr int tile_channels = 16;
  static constexpr int most_threads = 512;
  /// This is about two blocks for each multiprocessor of a large card. More would only lengthen the last block's work.
  static constexpr int wanted_blocks = 256;

  /// A block has at least two warps, whose sums must fit in its shared memory.
  static constexpr int most_sums = 192;

  ReductionLayout(const Grid& reduced, Index segment_count, int lane_count, int sums)
      : grid(reduced),
        segments(segment_count),
        segment_pixels(grid.pixels() / segments),
        tiles(grid.is_flat() ? 1 : divide_up(grid.channels, tile_channels)) {
    const Index width = grid.is_flat() ? grid.channels : std::min<Index>(grid.channels, tile_channels);
    columns = static_cast<int>(std::bit_ceil(to_size(divide_up(width, lane_count))));

    constexpr std::size_t most_shared_bytes = 48 << 10;
    constexpr Index least_pixels_per_thread = 2;
    const std::size_t warp_bytes = sizeof(double) * tile_channels * to_size(sums);
    const Index wanted_threads = columns * divide_up(segment_pixels, least_pixels_per_thread);
    const Index room = std::min<Index>(to_index(most_shared_bytes / warp_bytes) * warp_size, most_threads);
    threads = static_cast<int>(std::min(round_up(std::max<Index>(wanted_threads, 1), Grid::flat_width),
                                        room / Grid::flat_width * Grid::flat_width));
    parts = static_cast<int>(
        std::max<Index>(std::min(divide_up(wanted_threads, threads), wanted_blocks / (segments * tiles)), 1));
    shared_bytes = warp_bytes * to_size(threads / warp_size);
  }

  LaunchShape shape() const { return {segments * tiles * parts, threads, shared_bytes}; }

  Grid grid;
  Index segments;
  Index segment_pixels;
  Index tiles;
  int columns;  // the threads across a tile: a power of two
  int threads;
  int parts;
  std::size_t shared_bytes;
};

/// The memory in which the blocks of a reduction combine their partial sums.
template <class T>
struct ReductionScratch {
  T* partial_sums;         // for each block: a tile of each sum
  std::uint32_t* tickets;  // for each segment and tile: the blocks that have finished. It is zero between launches.
};

}  // namespace millrace::detail::cuda
