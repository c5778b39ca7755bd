#pragma once

#include <algorithm>
#include <millrace/backend/cpu/gemm_block.hpp>
#include <millrace/backend/cpu/machine.hpp>
#include <numeric>

namespace millrace::detail::cpu {

/// A product whose activations are too large for the caches: a dense layer over many rows, or its weight's gradient. A
/// task packs a wide block of B into the second-level cache, and takes the result one band of rows at a time. So it
/// goes through the large arrays in their order, and can prefetch them evenly.
template <class T>
class BandedGemm {
 public:
  static bool suits(const Gemm<T>& g) {
    return !g.lower_only && (g.a.transposed ? g.depth >= 512 && g.rows >= 2 * band : g.rows >= 512);
  }

  BandedGemm(Machine& machine, const Multiplier<T>& multiply, const Gemm<T>& g)
      : machine_(machine),
        multiply_(multiply),
        g_(g),
        width_(multiply.packed_width(g.columns)),
        slices_(depth_slices(g, width_)),
        depth_(std::max<Index>(1, divide_up(g.depth, slices_))) {}

  void run() const {
    const Index panels = divide_up(g_.columns, width_);
    const Index bands = divide_up(g_.rows, band);
    const Index block_panels = std::clamp<Index>(block_bytes / (depth_ * width_ * Index{sizeof(T)}), 1, panels);
    // Each task packs its own B, so the tasks are as few and as square as the threads allow.
    const Index wanted = machine_.threads() * (g_.rows >= 1024 * Index{machine_.threads()} ? 2 : 1);
    Index across = divide_up(panels, block_panels);
    while (across < std::min(panels, wanted) && g_.columns / across > g_.rows * across / wanted) ++across;
    Index down = divide_up(wanted, across);
    if (across * down < 8 * wanted) down = std::lcm(across, wanted) / across;
    down = std::min(down, bands);
    const PerThread<T> packed = machine_.per_thread<T>(Scratch::first, depth_ * (block_panels * width_ + band));
    machine_.run(down * across, [&](Index task, int thread) {
      const Interval rows = even_share(bands, task / across, down);
      const Interval columns = even_share(panels, task % across, across);
      multiply_block({rows.begin * band, std::min(rows.end * band, g_.rows)},
                     {columns.begin * width_, std::min(columns.end * width_, g_.columns)}, packed[thread]);
    });
  }

 private:
  static constexpr Index band = 24;  // It suits every tile's height.
  static constexpr Index block_bytes = 256 << 10;

  void multiply_block(Interval rows, Interval columns, T* packed_b) const {
    const Index panels = divide_up(columns.size(), width_);
    const Index bands = divide_up(rows.size(), band);
    T* const packed_a = packed_b + depth_ * panels * width_;
    for (Index slice = 0; slice < slices_; ++slice) {
      const Interval depth = even_share(g_.depth, slice, slices_);
      const Interval next_depth = slice + 1 < slices_ ? even_share(g_.depth, slice + 1, slices_) : Interval{};
      for (Index panel = 0; panel < panels; ++panel) {
        const Interval own = part_of(columns, block_of(columns.size(), panel, width_));
        pack(block_of_b(g_, {rows, own, depth}), depth.size(), own.size(), packed_b + panel * depth.size() * width_,
             width_);
      }
      for (Index number = 0; number < bands; ++number) {
        const GemmBlock block{part_of(rows, block_of(rows.size(), number, band)), columns, depth};
        const GemmBlock next_slice{rows, columns, part_of(next_depth, even_share(next_depth.size(), number, bands))};
        Lookahead ahead =
            looking_at({{block.rows.end, std::min(block.rows.end + band, rows.end)}, columns, depth}, next_slice);
        Strided<T> a = block_of_a(g_, block);
        if (g_.a.transposed) {  // In place, its lines would crowd into a few sets of the cache.
          pack(Strided<T>{a.data, a.column_step, 1}, depth.size(), block.rows.size(), packed_a, band);
          a = {packed_a, 1, band};
        }
        multiply_(product_of(g_, block, a, packed_b, width_, ahead));
      }
    }
  }

  static Interval part_of(Interval whole, Interval part) { return {whole.begin + part.begin, whole.begin + part.end}; }

  /// What to prefetch during a band. `next_slice` is the band's share of the next slice of the depth.
  Lookahead looking_at(const GemmBlock& next_band, const GemmBlock& next_slice) const {
    const Index steps = multiply_.tiles(band, next_band.columns.size());
    Lookahead ahead;
    const GemmBlock& of_a = g_.a.transposed ? next_slice : next_band;
    look_at(ahead, block_of_a(g_, of_a), of_a.rows.size(), of_a.depth.size(), steps);
    if (!g_.b.transposed)
      look_at(ahead, block_of_b(g_, next_slice), next_slice.depth.size(), next_slice.columns.size(), steps);
    const auto look_at_band_of = [&](const T* array) {
      ahead.add_rows(array + next_band.rows.begin * g_.columns + next_band.columns.begin, next_band.rows.size(),
                     next_band.columns.size(), g_.columns, steps);
    };
    look_at_band_of(g_.c);
    const T* const beside = g_.gelu.slopes != nullptr ? g_.gelu.slopes : g_.epilogue.added;
    if (beside != nullptr && next_band.depth.end == g_.depth) look_at_band_of(beside);
    return ahead;
  }

  Machine& machine_;
  const Multiplier<T>& multiply_;
  const Gemm<T>& g_;
  Index width_;  // of a panel
  Index slices_;
  Index depth_;  // of the longest slice
};

}  // namespace millrace::detail::cpu
