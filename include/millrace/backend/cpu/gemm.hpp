#pragma once

#include <algorithm>
#include <millrace/backend/cpu/machine.hpp>
#include <millrace/backend/cpu/multiply.hpp>
#include <millrace/backend/cpu/packing.hpp>
#include <millrace/backend/cpu/pairing.hpp>

namespace millrace::detail::cpu {

/// A block of a product.
struct GemmBlock {
  Interval rows;
  Interval columns;
  Interval depth;
};

template <class T>
Strided<T> block_of_b(const Gemm<T>& g, const GemmBlock& block) {
  const Index row_step = g.b.transposed ? 1 : g.columns;
  const Index column_step = g.b.transposed ? g.depth : 1;
  return {g.b.data + block.depth.begin * row_step + block.columns.begin * column_step, row_step, column_step};
}

/// Lists what to prefetch for the block `next`: its part of B, and its part of the result if no earlier
/// block wrote there.
template <class T>
Lookahead looking_at(const Gemm<T>& g, const GemmBlock& next, Index steps) {
  Lookahead ahead;
  if (next.depth.size() == 0) return ahead;
  const Strided<T> b = block_of_b(g, next);
  g.b.transposed ? ahead.add_rows(b.data, next.columns.size(), next.depth.size(), b.column_step, steps)
                 : ahead.add_rows(b.data, next.depth.size(), next.columns.size(), b.row_step, steps);
  if (next.depth.begin == 0)
    ahead.add_rows(g.c + next.rows.begin * g.columns + next.columns.begin, next.rows.size(), next.columns.size(),
                   g.columns, steps);
  return ahead;
}

/// `packed` has room for the block's panel of B.
template <class T>
void multiply_block(const Multiplier<T>& multiply, const Gemm<T>& g, GemmBlock block, const GemmBlock& next,
                    T* packed) {
  auto& [rows, columns, depth] = block;
  if (g.lower_only) rows.begin = std::max(rows.begin, columns.begin);
  if (rows.size() <= 0) return;
  const Index width = multiply.packed_width(g.columns);
  const Strided<T> a{g.a.data, g.a.transposed ? 1 : g.depth, g.a.transposed ? g.rows : 1};
  const Strided<T> b = block_of_b(g, block);
  // A panel that a single tile reads is not worth a copy.
  const bool in_place = rows.size() <= 4 && b.column_step == 1 && columns.size() == width;
  if (!in_place) pack(b, depth.size(), columns.size(), packed, width);
  Lookahead ahead = in_place ? Lookahead() : looking_at(g, next, multiply.tiles(rows.size(), width));
  const Index corner = rows.begin * g.columns + columns.begin;
  multiply({.rows = rows.size(),
            .columns = columns.size(),
            .a = a.data + rows.begin * a.row_step + depth.begin * a.column_step,
            .a_rows = {a.row_step},
            .b = in_place ? b.data : packed,
            .c = g.c + corner,
            .c_rows = {g.columns},
            .inner = {depth.size(), a.column_step, in_place ? b.row_step : width},
            .accumulate = g.accumulate || depth.begin > 0,
            .epilogue = depth.end == g.depth ? g.epilogue.from(columns.begin, corner) : Epilogue<T>{},
            .lookahead = &ahead,
            .gelu = depth.end == g.depth ? g.gelu.from(corner) : GeluStage<T>{}});
}

/// Each task computes a block of the result. It packs B one cache-sized panel at a time, and reads A in place. The
/// depth is split by the shape alone, so the division into tasks cannot change a sum.
template <class T>
void gemm(Machine& machine, const Multiplier<T>& multiply, const Gemm<T>& g) {
  if (g.rows == 0 || g.columns == 0) return;
  constexpr Index panel_bytes = 16384;
  constexpr Index min_task_flops = 200'000;
  const Index width = multiply.packed_width(g.columns);
  const Index panels = divide_up(g.columns, width);
  const Index max_depth = std::max<Index>(128, panel_bytes / (width * to_index(sizeof(T))));
  const Index slices = std::max<Index>(1, divide_up(g.depth, max_depth));

  const Index wanted =
      std::clamp<Index>(2 * g.rows * g.columns * g.depth / min_task_flops, 1, Index{2} * machine.threads());
  // Bands of 24 rows suit every tile's height. A block has at most ten bands, to stay in the second-level cache.
  constexpr Index band = 24;
  const Index bands = divide_up(g.rows, band);
  const Index least_blocks = std::max(divide_up(bands, 10), divide_up(wanted, panels));
  const Index row_blocks =
      std::min(bands, least_blocks > wanted ? round_up(least_blocks, machine.threads()) : least_blocks);
  const Index column_blocks = std::min(panels, divide_up(wanted, row_blocks));

  const PerThread<T> packed = machine.per_thread<T>(Scratch::first, max_depth * width);

  machine.run(row_blocks * column_blocks, [&](Index task, int thread) {
    const Interval own_bands = even_share(bands, task / column_blocks, row_blocks);
    const Interval rows{own_bands.begin * band, std::min(own_bands.end * band, g.rows)};
    const Interval own = even_share(panels, task % column_blocks, column_blocks);
    const auto block = [&](Index slice, Index panel) {
      return GemmBlock{rows, block_of(g.columns, panel, width),
                       slice < slices ? even_share(g.depth, slice, slices) : Interval{}};
    };
    for (Index slice = 0; slice < slices; ++slice) {
      for (Index panel = own.begin; panel < own.end; ++panel) {
        const GemmBlock next = panel + 1 < own.end ? block(slice, panel + 1) : block(slice + 1, own.begin);
        multiply_block(multiply, g, block(slice, panel), next, packed[thread]);
      }
    }
  });
}

/// Whether the depth is even, and each element is used often enough to repay the cost of rounding it to bf16.
inline bool gains_from_bf16(const Gemm<float>& g) {
  return g.depth % 2 == 0 && std::min({g.rows, g.columns, g.depth}) >= 32;
}

template <std::same_as<float> T>
void gemm_in_bf16(Machine& machine, Gemm<T> g) {
  const auto paired = [&](Scratch where, const float* data, Index lines, bool depth_is_outer) {
    return depth_is_outer ? paired_rows(machine, where, data, g.depth, lines)
                          : paired_rows(machine, where, data, lines * g.depth, 1);
  };
  g.a.data = paired(Scratch::paired_a, g.a.data, g.rows, g.a.transposed);
  g.b.data = paired(Scratch::paired_b, g.b.data, g.columns, !g.b.transposed);
  g.depth /= 2;
  gemm(machine, Multiplier<T>::paired(), g);
}

}  // namespace millrace::detail::cpu
