#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <millrace/backend/cpu/lookahead.hpp>
#include <millrace/backend/grid.hpp>
#include <millrace/backend/operations.hpp>
#include <millrace/core/simd/lanes.hpp>

// The one register-tiled kernel under GEMM and every convolution. A tile holds some rows by some
// vectors of the result; each step broadcasts an element of A per row and loads the vectors of B.
namespace millrace::detail::cpu {

/// Where each row of a matrix starts: at a fixed stride, or at offsets from a table.
struct RowOffsets {
  Index stride = 0;
  const Index* table = nullptr;

  MILLRACE_INLINE Index operator[](Index row) const { return table != nullptr ? table[row] : row * stride; }
};

/// One of the nested loops that the sum runs over, with the steps that it takes in A and in B.
struct DepthLoop {
  Index count = 1;
  Index a_step = 0;
  Index b_step = 0;
};

/// Describes C = A B on one thread. With tables of row offsets and three depth loops, A can be the windows of an image,
/// read in place. B is read in whole vectors, so it must be readable up to a multiple of the vector width.
template <class T>
struct Product {
  Index rows = 0;
  Index columns = 0;
  const T* a = nullptr;
  RowOffsets a_rows{};
  const T* b = nullptr;
  Index b_panel_step = 0;  ///< from one panel of `Multiplier::panel` columns to the next
  T* c = nullptr;
  RowOffsets c_rows{};
  DepthLoop outer{};
  DepthLoop middle{};
  DepthLoop inner{};
  bool accumulate = false;
  Epilogue<T> epilogue{};
  Lookahead* lookahead = nullptr;
  GeluStage<T> gelu{};
  const Index* outer_offsets = nullptr;  ///< If set, these offsets in A replace the steps of the outer loop.
};

/// Finishes a tile that sticks out of the result, or has a GELU to apply, from a copy of it in
/// memory.
template <class T, bool HasGelu>
struct StoreEdge {
  template <class Isa>
  MILLRACE_INLINE static void run(const T* tile, Index tile_width, const Product<T>* p, Interval rows,
                                  Interval columns) {
    const Product<T> product = *p;
    for (Index row = rows.begin; row < rows.end; ++row, tile += tile_width)
      for_each_vector<typename Isa::template PackOf<T>, StoreEdge>(columns.size(), tile, product, product.c_rows[row],
                                                                   columns.begin);
  }

  MILLRACE_INLINE static void vector(const auto& lanes, Index first, const T* tile, const Product<T>& p,
                                     Index row_start, Index left) {
    const Index at = row_start + left + first;
    auto value = ValueOf<decltype(lanes)>::load(tile + first);
    if (p.accumulate) value += lanes.load(p.c + at);
    value = p.epilogue(lanes, value, left + first, at);
    if constexpr (HasGelu) value = p.gelu(lanes, value, at);
    lanes.store(p.c + at, value);
  }
};

/// The part of a product that one tile shape computes.
template <class T>
struct Strip {
  using Edge = void (*)(const T*, Index, const Product<T>*, Interval, Interval);

  Interval rows;
  Interval columns;
  const T* b;
  Edge store_edge;
};

/// A tile has eight rows if the registers can hold them beside B's vectors. More rows would exhaust the registers for
/// pointers.
template <class Isa, std::size_t Vectors>
inline constexpr std::size_t tile_rows = 9 * Vectors < Isa::registers ? 8 : 6;

/// Hides from the compiler how a row's address comes about. Otherwise g++ may step a pointer for each row, and not one
/// offset for all, which takes a tenth more time.
template <class Part>
MILLRACE_INLINE Part opaque(Part value) {
  asm("" : "+r"(value));
  return value;
}

/// The innermost loop. Cell `i` of `tile` is vector `i % Vectors` of row `i / Vectors`. With `Paired`, each element of
/// A and B holds two bf16 numbers that follow each other in the depth.
template <std::size_t Vectors, bool Paired, class Pack, class T, std::size_t Rows>
MILLRACE_INLINE void add_products(std::array<Pack, Rows * Vectors>& tile, const std::array<const T*, Rows>& a,
                                  Index at_a, const T* b, const DepthLoop& loop) {
  for (Index left = loop.count, at_b = 0; left > 0; --left, at_a += loop.a_step, at_b += loop.b_step) {
    at_a = opaque(at_a);
    MILLRACE_UNROLL
    for (std::size_t i = 0; i < Rows * Vectors; ++i) {
      const Pack from_b = Pack::load(b + at_b + i % Vectors * Pack::lanes);
      if constexpr (Paired) {
        tile[i] = Pack::multiply_add_pairs(a[i / Vectors] + at_a, from_b, tile[i]);
      } else {
        tile[i] = Pack::multiply_add(a[i / Vectors][at_a], from_b, tile[i]);
      }
    }
  }
}

template <class T, std::size_t Rows, std::size_t Vectors, bool Paired>
struct Tiles {
  template <class Isa>
  MILLRACE_INLINE static void run(const Product<T>* shared, const Strip<T>* strip) {
    using Pack = typename Isa::template PackOf<T>;
    constexpr auto height = static_cast<Index>(Rows);
    constexpr auto width = static_cast<Index>(Vectors) * Pack::lanes;
    const Product<T>& p = *shared;
    const bool has_one_loop = p.outer.count == 1 && p.middle.count == 1 && p.outer_offsets == nullptr;
    for (Index row = strip->rows.begin; row < strip->rows.end; row += height) {
      const Index rows = std::min(height, strip->rows.end - row);
      if (p.lookahead != nullptr) p.lookahead->step();
      Tile<Pack> tile;
      sum(tile, p, strip->b, row, rows, has_one_loop);
      if (rows == height && strip->columns.size() == width && p.gelu.pass != GeluPass::forward) {
        store(tile, p, row, strip->columns.begin);
      } else {
        alignas(64) std::array<T, cells * Pack::lanes> spilled;
        MILLRACE_UNROLL
        for (std::size_t i = 0; i < cells; ++i) tile[i].store(&spilled[i * Pack::lanes]);
        strip->store_edge(spilled.data(), width, &p, {row, row + rows}, strip->columns);
      }
    }
  }

 private:
  static constexpr std::size_t cells = Rows * Vectors;

  template <class Pack>
  using Tile = std::array<Pack, cells>;

  template <class Value>
  MILLRACE_INLINE static void locate(std::array<Value*, Rows>& starts, Value* matrix, const RowOffsets& rows,
                                     Index first) {
    if (rows.table != nullptr) {
      MILLRACE_UNROLL
      for (std::size_t r = 0; r < Rows; ++r) starts[r] = matrix + rows.table[first + to_index(r)];
      return;
    }
    starts[0] = matrix + first * rows.stride;
    MILLRACE_UNROLL
    for (std::size_t r = 1; r < Rows; ++r) starts[r] = starts[r - 1] + rows.stride;
  }

  template <class Pack>
  MILLRACE_INLINE static void sum(Tile<Pack>& tile, const Product<T>& p, const T* b, Index row, Index rows,
                                  bool has_one_loop) {
    std::array<const T*, Rows> a;
    if (rows == Index{Rows}) {
      locate(a, p.a, p.a_rows, row);
    } else {  // A short tile repeats its last row.
      MILLRACE_UNROLL
      for (std::size_t r = 0; r < Rows; ++r) a[r] = p.a + p.a_rows[row + std::min(to_index(r), rows - 1)];
    }
    MILLRACE_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) a[r] = opaque(a[r]);
    MILLRACE_UNROLL
    for (std::size_t i = 0; i < cells; ++i) tile[i] = 0;

    if (has_one_loop) return add_products<Vectors, Paired>(tile, a, 0, b, p.inner);
    for (Index outer = 0; outer < p.outer.count; ++outer) {
      const Index outer_a = RowOffsets{p.outer.a_step, p.outer_offsets}[outer];
      for (Index middle = 0; middle < p.middle.count; ++middle) {
        add_products<Vectors, Paired>(tile, a, outer_a + middle * p.middle.a_step,
                                      b + outer * p.outer.b_step + middle * p.middle.b_step, p.inner);
      }
    }
  }

  template <class Pack>
  MILLRACE_INLINE static void store(Tile<Pack>& tile, const Product<T>& p, Index row, Index column) {
    std::array<T*, Rows> c;
    locate(c, p.c + column, p.c_rows, row);
    if (p.accumulate) {
      MILLRACE_UNROLL
      for (std::size_t i = 0; i < cells; ++i) tile[i] += Pack::load(c[i / Vectors] + i % Vectors * Pack::lanes);
    }
    if (p.epilogue.bias != nullptr) {
      MILLRACE_UNROLL
      for (std::size_t i = 0; i < cells; ++i)
        tile[i] += Pack::load(p.epilogue.bias + column + i % Vectors * Pack::lanes);
    }
    if (p.epilogue.scale != nullptr) {
      MILLRACE_UNROLL
      for (std::size_t i = 0; i < cells; ++i) {
        const Index at = column + to_index(i % Vectors * Pack::lanes);
        tile[i] = tile[i] * Pack::load(p.epilogue.scale + at) + Pack::load(p.epilogue.shift + at);
      }
    }
    if (p.epilogue.added != nullptr) {
      MILLRACE_UNROLL
      for (std::size_t i = 0; i < cells; ++i)
        tile[i] += Pack::load(p.epilogue.added + (c[i / Vectors] - p.c) + i % Vectors * Pack::lanes);
    }
    if (p.epilogue.relu) {
      MILLRACE_UNROLL
      for (std::size_t i = 0; i < cells; ++i) tile[i] = math::max(tile[i], Pack(0));
    }
    if (p.epilogue.gate != nullptr) {
      MILLRACE_UNROLL
      for (std::size_t i = 0; i < cells; ++i) {
        const Pack rectified = Pack::load(p.epilogue.gate + (c[i / Vectors] - p.c) + i % Vectors * Pack::lanes);
        tile[i] = math::select(rectified > Pack(0), tile[i], Pack(0));
      }
    }
    if (p.gelu.pass == GeluPass::backward) {
      MILLRACE_UNROLL
      for (std::size_t i = 0; i < cells; ++i)
        tile[i] *= Pack::load(p.gelu.slopes + (c[i / Vectors] - p.c) + i % Vectors * Pack::lanes);
    }
    MILLRACE_UNROLL
    for (std::size_t i = 0; i < cells; ++i) tile[i].store(c[i / Vectors] + i % Vectors * Pack::lanes);
  }
};

/// Computes products with the tiles of one instruction set.
template <class T>
class Multiplier {
 public:
  static const Multiplier& of(InstructionSet set);

  /// The multiplier for operands that hold pairs of bf16 numbers. The processor must support AVX-512 BF16.
  static const Multiplier& paired();

  Index lanes() const { return lanes_; }

  /// The columns of the widest tile.
  Index panel() const { return widths_[0].columns; }

  /// About how many tiles a product has.
  Index tiles(Index rows, Index columns) const {
    const Index height = columns > panel() - lanes_ ? widths_[0].rows : widths_[2].rows;
    return std::max<Index>((rows + height / 2) / height, 1) * divide_up(columns, panel());
  }

  /// The width to pack B in, for a product of `columns`.
  Index packed_width(Index columns) const { return std::min(panel(), round_up(columns, lanes_)); }

  [[gnu::noinline]] void operator()(const Product<T>& p) const {
    for (Index column = 0; column < p.columns;) {
      const Width* width = widths_.data();
      while (width->columns - lanes_ >= p.columns - column) ++width;
      Strip<T> strip{{0, p.rows},
                     {column, std::min(p.columns, column + width->columns)},
                     p.b,
                     p.gelu.pass == GeluPass::none ? store_edge_ : store_gelu_};
      strip.b += (column >> panel_bits_) * p.b_panel_step + (column & (panel() - 1));

      Index left_over = p.rows % width->rows;
      const bool short_tile = left_over > 0 && left_over <= short_rows;
      if (p.rows > width->rows && left_over + width->rows == 2 * short_rows && short_tile)
        left_over += width->rows;  // Two short tiles fit exactly.
      if (short_tile) strip.rows.end -= left_over;
      if (strip.rows.end > 0) width->tall(&p, &strip);
      strip.rows = {strip.rows.end, p.rows};
      if (short_tile) (left_over == 1 ? width->single : width->low)(&p, &strip);
      column = strip.columns.end;
    }
  }

 private:
  static constexpr Index short_rows = 4;

  using Kernel = void (*)(const Product<T>*, const Strip<T>*);
  struct Width {
    Index columns;
    Index rows;
    Kernel tall;
    Kernel low;
    Kernel single;
  };

  template <class Isa, std::size_t Rows, std::size_t Vectors, bool Paired>
  static constexpr Kernel kernel =
      &Isa::template entry<Tiles<T, Rows, Vectors, Paired>, const Product<T>*, const Strip<T>*>;

  template <class Isa, std::size_t Vectors, bool Paired>
  static constexpr Width width() {
    constexpr std::size_t rows = tile_rows<Isa, Vectors>;
    return {Vectors * Isa::template PackOf<T>::lanes,
            rows,
            kernel<Isa, rows, Vectors, Paired>,
            kernel<Isa, short_rows, Vectors, Paired>,
            kernel < Isa,
            Paired ? short_rows : 1,
            Vectors,
            Paired > };
  }

  template <class Isa, bool Paired>
  constexpr Multiplier(Isa /*isa*/, std::bool_constant<Paired> /*paired*/)
      : lanes_(Isa::template PackOf<T>::lanes),
        store_edge_(&Isa::template entry<StoreEdge<T, false>, const T*, Index, const Product<T>*, Interval, Interval>),
        store_gelu_(&Isa::template entry<StoreEdge<T, true>, const T*, Index, const Product<T>*, Interval, Interval>),
        widths_{width<Isa, Isa::registers / 8, Paired>(), width<Isa, 2, Paired>(), width<Isa, 1, Paired>()},
        panel_bits_(std::countr_zero(to_size(widths_[0].columns))) {}

  Index lanes_;
  typename Strip<T>::Edge store_edge_;
  typename Strip<T>::Edge store_gelu_;
  std::array<Width, 3> widths_;  // widest first
  int panel_bits_;
};

template <class T>
const Multiplier<T>& Multiplier<T>::of(InstructionSet set) {
  return *with_isa(set, []<class Isa>(Isa isa) {
    static constexpr Multiplier multiplier(decltype(isa){}, std::false_type{});
    return &multiplier;
  });
}

template <class T>
const Multiplier<T>& Multiplier<T>::paired() {
#if defined(__x86_64__)
  static constexpr Multiplier multiplier(avx512::Isa{}, std::bool_constant < sizeof(T) == 4 > {});
  return multiplier;
#else
  return of(InstructionSet::baseline);
#endif
}

}  // namespace millrace::detail::cpu
