#pragma once

#include <algorithm>
#include <millrace/backend/cpu/machine.hpp>
#include <millrace/backend/cpu/multiply.hpp>
#include <millrace/backend/cpu/packing.hpp>
#include <millrace/backend/cpu/pairing.hpp>

namespace millrace::detail::cpu {

/// Each task takes a block of the result. It packs B one cache-sized panel at a time, and reads A where
/// it lies. The depth is cut by the shape alone, so the way the tasks are cut cannot change a sum.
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
  // Multiples of 24 suit every tile's height, and at most 240 rows of A stay in the second-level cache.
  const Index block_rows = std::min<Index>(240, round_up(divide_up(g.rows, divide_up(wanted, panels)), 24));
  const Index row_blocks = divide_up(g.rows, block_rows);
  const Index column_blocks = std::min(panels, divide_up(wanted, row_blocks));

  const Strided<T> a{g.a.data, g.a.transposed ? 1 : g.depth, g.a.transposed ? g.rows : 1};
  const Strided<T> b{g.b.data, g.b.transposed ? 1 : g.columns, g.b.transposed ? g.depth : 1};
  const PerThread<T> packed = machine.per_thread<T>(Scratch::first, max_depth * width);

  machine.run(row_blocks * column_blocks, [&](Index task, int thread) {
    const Interval own_rows = block_of(g.rows, task / column_blocks, block_rows);
    const Interval own_panels = even_share(panels, task % column_blocks, column_blocks);
    for (Index slice = 0; slice < slices; ++slice) {
      const Interval depth = even_share(g.depth, slice, slices);
      for (Index panel = own_panels.begin; panel < own_panels.end; ++panel) {
        const Interval columns = block_of(g.columns, panel, width);
        const Interval rows{g.lower_only ? std::max(own_rows.begin, columns.begin) : own_rows.begin, own_rows.end};
        if (rows.size() <= 0) continue;
        const Strided<T> source{b.data + depth.begin * b.row_step + columns.begin * b.column_step, b.row_step,
                                b.column_step};
        // A panel that a single tile reads is not worth a copy.
        const bool in_place = rows.size() <= 4 && b.column_step == 1 && columns.size() == width;
        if (!in_place) pack(source, depth.size(), columns.size(), packed[thread], width);
        // The next panel of B, which is the first of the next slice after the last.
        const bool wraps = panel + 1 == own_panels.end;
        const Interval next_depth = wraps ? Interval{depth.end, std::min(depth.end + depth.size(), g.depth)} : depth;
        const Interval next_columns = block_of(g.columns, wraps ? own_panels.begin : panel + 1, width);
        const Index steps = multiply.tiles(rows.size(), width);
        Lookahead ahead;
        if (next_depth.size() > 0 && !in_place) {
          const T* corner = b.data + next_depth.begin * b.row_step + next_columns.begin * b.column_step;
          g.b.transposed ? ahead.add_rows(corner, next_columns.size(), next_depth.size(), b.column_step, steps)
                         : ahead.add_rows(corner, next_depth.size(), next_columns.size(), b.row_step, steps);
        }
        if (!wraps && slice == 0)
          ahead.add_rows(g.c + rows.begin * g.columns + next_columns.begin, rows.size(), next_columns.size(), g.columns,
                         steps);
        multiply({.rows = rows.size(),
                  .columns = columns.size(),
                  .a = a.data + rows.begin * a.row_step + depth.begin * a.column_step,
                  .a_rows = {a.row_step},
                  .b = in_place ? source.data : packed[thread],
                  .c = g.c + rows.begin * g.columns + columns.begin,
                  .c_rows = {g.columns},
                  .inner = {depth.size(), a.column_step, in_place ? b.row_step : width},
                  .accumulate = g.accumulate || slice > 0,
                  .epilogue = slice + 1 == slices
                                  ? g.epilogue.from(columns.begin, rows.begin * g.columns + columns.begin)
                                  : Epilogue<T>{},
                  .lookahead = &ahead});
      }
    }
  });
}

/// Whether each factor is used often enough to pay for its rounding.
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
