#pragma once

#include <array>
#include <cstddef>
#include <millrace/backend/cpu/multiply.hpp>
#include <millrace/backend/cpu/winograd_pieces.hpp>

// The matrix products between Winograd's transforms. Their depth is often short, so the general product's row
// tables, edges and epilogue would take a quarter of the time. These tiles have none of them.
namespace millrace::detail::cpu::winograd {

/// C = A B for each point. The planes must have room for `padded_rows` rows, and for whole vectors of columns.
template <class T>
struct PointProducts {
  Index rows;
  Index columns;
  const T* a;
  Planes a_planes;
  Index a_row_step;
  const T* b;
  Planes b_planes;
  Index b_panel_step;
  T* c;
  Planes c_planes;
  /// A point's middle loop is `repeats.down` times as long as it says, and its inner loop `repeats.across` times.
  PointCounts repeats{{1, 1, 1, 1, 1, 1}, {1, 1, 1, 1, 1, 1}};
  DepthLoop outer{};
  DepthLoop middle{};
  DepthLoop inner{};
  bool accumulate = false;
  Lookahead* lookahead = nullptr;  ///< It takes a step for each panel of columns of each point.
  Index count = points;            ///< of the points, which are fewer in one dimension

  template <class Isa>
  MILLRACE_INLINE static void run(const PointProducts* shared) {
    using Pack = typename Isa::template PackOf<T>;
    constexpr std::size_t widest = Isa::registers / 8;
    constexpr Index panel = widest * Pack::lanes;
    const PointProducts p = *shared;  // a copy, which no store can alias
    for (Index point = 0; point < p.count; ++point) {
      const Depth depth{p.repeats.down[to_size(point / input_size)] * p.middle.count,
                        p.repeats.across[to_size(point % input_size)] * p.inner.count};
      for (Index column = 0; column < p.columns;) {
        if (column % panel == 0 && p.lookahead != nullptr) p.lookahead->step();
        const Strip strip{p.a + point * p.a_planes.step,
                          p.b + point * p.b_planes.step + column / panel * p.b_panel_step + column % panel,
                          p.c + point * p.c_planes.step + column, depth};
        if (p.columns - column > panel - Pack::lanes) {
          column += multiply_strip<Isa, widest>(p, strip);
        } else if (widest > 2 && p.columns - column > Pack::lanes) {
          column += multiply_strip<Isa, 2>(p, strip);
        } else {
          column += multiply_strip<Isa, 1>(p, strip);
        }
      }
    }
  }

 private:
  struct Depth {
    Index middle;
    Index inner;
  };

  struct Strip {
    const T* a;
    const T* b;
    T* c;
    Depth depth;
  };

  /// Returns the number of columns that it has done.
  template <class Isa, std::size_t Vectors>
  MILLRACE_INLINE static Index multiply_strip(const PointProducts& p, Strip strip) {
    using Pack = typename Isa::template PackOf<T>;
    constexpr std::size_t tall = tile_rows<Isa, Vectors>;
    if (p.accumulate && strip.depth.middle * strip.depth.inner == 0) return Vectors * Pack::lanes;
    for (Index left = p.rows; left > 0;) {
      const bool is_tall = left > 8 || (left > 4 && left <= Index{tall});  // Seven or eight rows take two short tiles.
      const Index rows =
          is_tall ? multiply_tile<Pack, tall, Vectors>(p, strip) : multiply_tile<Pack, 4, Vectors>(p, strip);
      strip.a += rows * p.a_row_step;
      strip.c += rows * p.c_planes.row_step;
      left -= rows;
    }
    return Vectors * Pack::lanes;
  }

  /// Returns the number of rows that it has done.
  template <class Pack, std::size_t Rows, std::size_t Vectors>
  MILLRACE_INLINE static Index multiply_tile(const PointProducts& p, const Strip& strip) {
    std::array<const T*, Rows> a;
    MILLRACE_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) a[r] = opaque(strip.a + to_index(r) * p.a_row_step);
    constexpr std::size_t cells = Rows * Vectors;
    std::array<Pack, cells> tile;
    MILLRACE_UNROLL
    for (std::size_t i = 0; i < cells; ++i) tile[i] = 0;
    for (Index outer = 0; outer < p.outer.count; ++outer) {
      for (Index middle = 0; middle < strip.depth.middle; ++middle) {
        add_products<Vectors, false>(tile, a, outer * p.outer.a_step + middle * p.middle.a_step,
                                     strip.b + outer * p.outer.b_step + middle * p.middle.b_step,
                                     {strip.depth.inner, p.inner.a_step, p.inner.b_step});
      }
    }
    T* row = strip.c;
    if (p.accumulate) {
      MILLRACE_UNROLL
      for (std::size_t i = 0; i < cells; ++i)
        tile[i] += Pack::load(row + to_index(i / Vectors) * p.c_planes.row_step + i % Vectors * Pack::lanes);
    }
    MILLRACE_UNROLL
    for (std::size_t i = 0; i < cells; ++i) {
      tile[i].store(row + i % Vectors * Pack::lanes);
      if (i % Vectors == Vectors - 1) row += p.c_planes.row_step;
    }
    return Rows;
  }
};

/// The tiles may read and write up to this many rows.
constexpr Index padded_rows(Index rows) { return round_up(rows, 4); }

template <class T>
void multiply_points(InstructionSet set, const PointProducts<T>& products) {
  compiled<PointProducts<T>, const PointProducts<T>*>(set)(&products);
}

}  // namespace millrace::detail::cpu::winograd
