#pragma once

#include <millrace/backend/cuda/kernels/map.cuh>

namespace millrace::detail::cuda {

/// Shared memory that holds, for each warp of a block, a tile of channels for each sum.
extern __shared__ double warp_sums[];  // NOLINT(*-avoid-c-arrays)

/// Adds up the sums of a block's threads. A thread's column is its number modulo `columns`, and its sums have a lane
/// for each channel of that column. Thread c gets the totals of the tile's channel c, if c is below `channels`.
template <class V, int Count>
__device__ inline Sums<double, Count> sum_over_block(Sums<V, Count> own, int columns, int channels) {
  constexpr int tile = ReductionLayout::tile_channels;
  const int thread = static_cast<int>(threadIdx.x);
  for (int distance = warp_size / 2; distance >= columns; distance /= 2) {
    for (int k = 0; k < Count; ++k) {
      for (int i = 0; i < gpu_lanes<V>; ++i) gpu_lane(own[k], i) += __shfl_xor_sync(~0U, gpu_lane(own[k], i), distance);
    }
  }
  if (const int column = thread % warp_size; column < columns) {
    double* const of_column = warp_sums + (thread / warp_size * Count * tile + column * gpu_lanes<V>);
    for (int k = 0; k < Count; ++k) {
      for (int i = 0; i < gpu_lanes<V>; ++i) of_column[k * tile + i] = gpu_lane(own[k], i);
    }
  }
  __syncthreads();

  Sums<double, Count> totals{};
  const int warps = thread < channels ? static_cast<int>(blockDim.x) / warp_size : 0;
  for (int warp = 0; warp < warps; ++warp) {
    for (int k = 0; k < Count; ++k) totals[k] += warp_sums[(warp * Count + k) * tile + thread];
  }
  return totals;
}

/// One thread's sums, over its pixels of a segment and its column of a tile. In a flat grid they are in lane 0.
template <class Lanes, class Functor>
__device__ inline auto sum_own_elements(const ReductionLayout& layout, const Functor& functor, Index segment,
                                        Index first_channel, int part) {
  const Grid& grid = layout.grid;
  const int thread = static_cast<int>(threadIdx.x);
  const int rows = layout.threads / layout.columns;
  const Index channel = first_channel + (thread & (layout.columns - 1)) * Index{Lanes::count};
  Index end = channel < grid.channels ? (segment + 1) * layout.segment_pixels : 0;
  if (grid.is_flat()) end = divide_up(grid.flat_count - channel, Grid::flat_width);

  Sums<typename Lanes::Value, Functor::sums> sums;
  for (int k = 0; k < Functor::sums; ++k) sums[k] = 0;
  const Index step = Index{layout.parts} * rows;
  Index pixel = segment * layout.segment_pixels + (part * rows + thread / layout.columns);
  const auto add = [&](Index at) { functor(Lanes{}, site_of(grid, at, channel, at * grid.channels + channel), sums); };
  if constexpr (Lanes::count > 1) {
    // With no branch between these calls, all their loads can be issued first. More calls would not fit
    // in the registers.
    constexpr int in_flight = cost_of<Functor> > 2 ? 1 : 4 / cost_of<Functor>;
    for (; pixel + (in_flight - 1) * step < end; pixel += in_flight * step) {
      for (int i = 0; i < in_flight; ++i) add(pixel + i * step);
    }
  }
  for (; pixel < end; pixel += step) add(pixel);
  for (int k = 0; grid.is_flat() && k < Functor::sums; ++k) {
    for (int i = 1; i < Lanes::count; ++i) gpu_lane(sums[k], 0) += gpu_lane(sums[k], i);
  }
  return sums;
}

/// Runs a whole reduction in one launch. Each block stores its partial sums and increments an atomic counter, the
/// ticket. The last block of a tile to finish adds all the partial sums in the order of the blocks, so the result does
/// not depend on which block is last.
template <class Lanes, class Functor, class Finish>
__global__ void __launch_bounds__(ReductionLayout::most_threads, 2)
    reduce_kernel(const ReductionLayout layout, const ReductionScratch<typename Lanes::Scalar> scratch,
                  const Functor functor, const Finish finish) {
  using T = typename Lanes::Scalar;
  constexpr int count = Functor::sums;
  constexpr int tile = ReductionLayout::tile_channels;
  const int thread = static_cast<int>(threadIdx.x);
  const auto parts = static_cast<unsigned>(layout.parts);
  const auto tiles = static_cast<unsigned>(layout.tiles);
  const auto part = static_cast<int>(blockIdx.x % parts);
  const unsigned group = blockIdx.x / parts;
  const Index segment = group / tiles;
  const Index first_channel = Index{group % tiles} * tile;
  const bool is_flat = layout.grid.is_flat();
  const Index channels_left = is_flat ? 1 : layout.grid.channels - first_channel;
  const int channels = channels_left < tile ? static_cast<int>(channels_left) : tile;

  Sums<double, count> totals = sum_over_block(sum_own_elements<Lanes>(layout, functor, segment, first_channel, part),
                                              is_flat ? 1 : layout.columns, channels);
  if (parts > 1) {
    T* const partial = scratch.partial_sums + Index{group} * parts * count * tile;
    if (thread < channels) {
      for (int k = 0; k < count; ++k) partial[(part * count + k) * tile + thread] = static_cast<T>(totals[k]);
      __threadfence();
    }
    __syncthreads();
    bool is_last = false;
    if (thread == 0) {
      is_last = atomicInc(scratch.tickets + group, parts - 1) == parts - 1;  // the last ticket resets the count
      __threadfence();
    }
    if (__syncthreads_or(static_cast<int>(is_last)) == 0) return;

    Sums<double, count> own{};
    const int others = thread % tile < channels ? layout.parts : 0;
    for (int other = thread / tile; other < others; other += layout.threads / tile) {
      for (int k = 0; k < count; ++k) own[k] += partial[(other * count + k) * tile + thread % tile];
    }
    totals = sum_over_block(own, tile, channels);
  }
  if (thread < channels) finish(segment * layout.grid.channels + first_channel + thread, totals);
}

}  // namespace millrace::detail::cuda
