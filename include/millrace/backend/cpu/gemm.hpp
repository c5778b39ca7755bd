#pragma once

#include <algorithm>
#include <millrace/backend/cpu/banded_gemm.hpp>
#include <millrace/backend/cpu/gemm_block.hpp>
#include <millrace/backend/cpu/machine.hpp>
#include <millrace/backend/cpu/multiply.hpp>
#include <millrace/backend/cpu/packing.hpp>
#include <millrace/backend/cpu/pairing.hpp>
#include <millrace/backend/weight_cache.hpp>

namespace millrace::detail::cpu {

/// Lists what to prefetch for the block `next`: its part of B, and its part of the result if no earlier
/// block wrote there.
template <class T>
Lookahead looking_at(const Gemm<T>& g, const GemmBlock& next, Index steps) {
  Lookahead ahead;
  if (next.depth.size() == 0) return ahead;
  look_at(ahead, block_of_b(g, next), next.depth.size(), next.columns.size(), steps);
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
  const Strided<T> b = block_of_b(g, block);
  // A panel that a single tile reads is not worth a copy.
  const bool in_place = rows.size() <= 4 && b.column_step == 1 && columns.size() == width;
  if (!in_place) pack(b, depth.size(), columns.size(), packed, width);
  Lookahead ahead = in_place ? Lookahead() : looking_at(g, next, multiply.tiles(rows.size(), width));
  multiply(
      product_of(g, block, block_of_a(g, block), in_place ? b.data : packed, in_place ? b.row_step : width, &ahead));
}

/// All of B in panels of `width` columns, from the product's cache.
template <class T>
const T* cached_panels(Machine& machine, const Gemm<T>& g, Index width) {
  const Index panels = divide_up(g.columns, width);
  const WeightCache::Form form{width, g.depth, g.columns, g.b.transposed ? 1 : 0};
  return g.weight_cache->template get<T>(g.b.data, form, panels * g.depth * width, [&](T* to) {
    machine.run(panels, [&](Index panel, int) {
      const Interval columns = block_of(g.columns, panel, width);
      pack(block_of_b(g, {{}, columns, {0, g.depth}}), g.depth, columns.size(), to + panel * g.depth * width, width);
    });
  });
}

/// Each task computes a block of the result. It reads A in place, and unless B is cached, packs one small panel of B
/// at a time.
template <class T>
void gemm(Machine& machine, const Multiplier<T>& multiply, const Gemm<T>& g) {
  if (g.rows == 0 || g.columns == 0) return;
  if (BandedGemm<T>::suits(g)) return BandedGemm<T>(machine, multiply, g).run();
  constexpr Index min_task_flops = 200'000;
  const Index width = multiply.packed_width(g.columns);
  const Index panels = divide_up(g.columns, width);
  const Index slices = depth_slices(g, width);

  const Index wanted =
      std::clamp<Index>(2 * g.rows * g.columns * g.depth / min_task_flops, 1, Index{2} * machine.threads());
  // Bands of 24 rows suit every tile's height. A block has at most ten bands, to stay in the second-level cache.
  constexpr Index band = 24;
  const Index bands = divide_up(g.rows, band);
  const Index least_blocks = std::max(divide_up(bands, 10), divide_up(wanted, panels));
  const Index row_blocks =
      std::min(bands, least_blocks > wanted ? round_up(least_blocks, machine.threads()) : least_blocks);
  const Index column_blocks = std::min(panels, divide_up(wanted, row_blocks));

  const PerThread<T> packed = machine.per_thread<T>(Scratch::first, divide_up(g.depth, slices) * width);

  const T* const cached = g.weight_cache != nullptr ? cached_panels(machine, g, width) : nullptr;

  machine.run(row_blocks * column_blocks, [&](Index task, int thread) {
    const Interval own_bands = even_share(bands, task / column_blocks, row_blocks);
    const Interval rows{own_bands.begin * band, std::min(own_bands.end * band, g.rows)};
    const Interval own = even_share(panels, task % column_blocks, column_blocks);
    const auto block = [&](Index slice, Index panel) {
      return GemmBlock{rows, block_of(g.columns, panel, width),
                       slice < slices ? even_share(g.depth, slice, slices) : Interval{}};
    };
    if (cached != nullptr) {
      for (Index number = own.begin * slices; number < own.end * slices; ++number) {
        const GemmBlock part = block(number % slices, number / slices);
        const T* b = cached + (number / slices * g.depth + part.depth.begin) * width;
        multiply(product_of(g, part, block_of_a(g, part), b, width, nullptr));
      }
      return;
    }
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
  g.weight_cache = nullptr;
  gemm(machine, Multiplier<T>::paired(), g);
}

}  // namespace millrace::detail::cpu
