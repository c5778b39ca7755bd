#pragma once

#include <algorithm>
#include <millrace/backend/cpu/multiply.hpp>
#include <millrace/backend/cpu/packing.hpp>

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

template <class T>
Strided<T> block_of_a(const Gemm<T>& g, const GemmBlock& block) {
  const Index row_step = g.a.transposed ? 1 : g.depth;
  const Index column_step = g.a.transposed ? g.rows : 1;
  return {g.a.data + block.rows.begin * row_step + block.depth.begin * column_step, row_step, column_step};
}

/// The number of slices that the depth is cut into, so that a packed panel of B fits in the first-level cache. It
/// depends on the shape alone, so the division into tasks cannot change a sum.
template <class T>
Index depth_slices(const Gemm<T>& g, Index panel_width) {
  constexpr Index panel_bytes = 16384;
  return std::max<Index>(1, divide_up(g.depth, std::max<Index>(128, panel_bytes / (panel_width * Index{sizeof(T)}))));
}

/// The work for a block. `b` has rows of `b_step` elements in each of its panels.
template <class T>
Product<T> product_of(const Gemm<T>& g, const GemmBlock& block, const Strided<T>& a, const T* b, Index b_step,
                      Lookahead* ahead) {
  const Index corner = block.rows.begin * g.columns + block.columns.begin;
  const bool is_last = block.depth.end == g.depth;
  return {.rows = block.rows.size(),
          .columns = block.columns.size(),
          .a = a.data,
          .a_rows = {a.row_step},
          .b = b,
          .b_panel_step = block.depth.size() * b_step,
          .c = g.c + corner,
          .c_rows = {g.columns},
          .inner = {block.depth.size(), a.column_step, b_step},
          .accumulate = g.accumulate || block.depth.begin > 0,
          .epilogue = is_last ? g.epilogue.from(block.columns.begin, corner) : Epilogue<T>{},
          .lookahead = ahead,
          .gelu = is_last ? g.gelu.from(corner) : GeluStage<T>{}};
}

/// Adds a matrix to the regions to prefetch, in the order of its memory.
template <class T>
void look_at(Lookahead& ahead, const Strided<T>& matrix, Index rows, Index columns, Index steps) {
  matrix.column_step == 1 ? ahead.add_block(matrix.data, rows, columns, matrix.row_step, steps)
                          : ahead.add_block(matrix.data, columns, rows, matrix.column_step, steps);
}

}  // namespace millrace::detail::cpu
