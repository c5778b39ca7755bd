#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <millrace/backend/cpu/store_pixels.hpp>
#include <millrace/backend/grid.hpp>
#include <millrace/backend/operations.hpp>
#include <millrace/core/simd/lanes.hpp>
#include <type_traits>
#include <utility>

// The transforms of Winograd's F(4x4, 3x3), with the points 0, 1, -1, 2, -2 and infinity. With them,
//   output tile     = At [(G filter Gt) * (Bt input tile B)] A
//   filter gradient = Gt [sum of (A gradient tile At) * (Bt input tile B)] G
// where * is element by element. Each rule below applies one of those matrices to a row or a column. The elements are
// passed as separate arguments, because g++ passes an array of vectors through the stack.
namespace millrace::detail::cpu::winograd {

inline constexpr Index filter_size = 3;
inline constexpr Index output_size = 4;
inline constexpr Index input_size = 6;
inline constexpr Index points = input_size * input_size;

struct InputRule {  // Bt
  static constexpr std::size_t from = 6, to = 6;

  template <class V>
  MILLRACE_INLINE static void apply(const auto& out, const V& d0, const V& d1, const V& d2, const V& d3, const V& d4,
                                    const V& d5) {
    const V even_1 = V::multiply_add(d2, -4, d4);
    const V odd_1 = V::multiply_add(d1, -4, d3);
    const V even_2 = d4 - d2;
    const V odd_2 = d3 - d1;
    out(V::multiply_add(d0 - d2, 4, even_2), even_1 + odd_1, even_1 - odd_1, V::multiply_add(odd_2, 2, even_2),
        V::multiply_add(odd_2, -2, even_2), V::multiply_add(odd_2, -4, d5 - d3));
  }
};

struct FilterRule {  // G
  static constexpr std::size_t from = 3, to = 6;

  template <class V>
  MILLRACE_INLINE static void apply(const auto& out, const V& g0, const V& g1, const V& g2) {
    const V even_1 = g0 + g2;
    const V even_2 = V::multiply_add(g2, 4, g0);
    out(g0 * 0.25, (even_1 + g1) * (-1.0 / 6), (even_1 - g1) * (-1.0 / 6), V::multiply_add(g1, 2, even_2) * (1.0 / 24),
        V::multiply_add(g1, -2, even_2) * (1.0 / 24), g2);
  }
};

struct OutputRule {  // At
  static constexpr std::size_t from = 6, to = 4;

  template <class V>
  MILLRACE_INLINE static void apply(const auto& out, const V& m0, const V& m1, const V& m2, const V& m3, const V& m4,
                                    const V& m5) {
    const V sum_1 = m1 + m2;
    const V sum_2 = m3 + m4;
    const V difference_1 = m1 - m2;
    const V difference_2 = m3 - m4;
    out(m0 + sum_1 + sum_2, V::multiply_add(difference_2, 2, difference_1), V::multiply_add(sum_2, 4, sum_1),
        V::multiply_add(difference_2, 8, difference_1) + m5);
  }
};

struct OutputGradientRule {  // A
  static constexpr std::size_t from = 4, to = 6;

  template <class V>
  MILLRACE_INLINE static void apply(const auto& out, const V& d0, const V& d1, const V& d2, const V& d3) {
    const V even_1 = d0 + d2;
    const V odd_1 = d1 + d3;
    const V even_2 = V::multiply_add(d2, 4, d0);
    const V odd_2 = V::multiply_add(d3, 4, d1);
    out(d0, even_1 + odd_1, even_1 - odd_1, V::multiply_add(odd_2, 2, even_2), V::multiply_add(odd_2, -2, even_2), d3);
  }
};

struct FilterGradientRule {  // Gt
  static constexpr std::size_t from = 6, to = 3;

  template <class V>
  MILLRACE_INLINE static void apply(const auto& out, const V& m0, const V& m1, const V& m2, const V& m3, const V& m4,
                                    const V& m5) {
    const V sum_1 = (m1 + m2) * (-1.0 / 6);
    const V sum_2 = m3 + m4;
    out(V::multiply_add(m0, 0.25, V::multiply_add(sum_2, 1.0 / 24, sum_1)),
        V::multiply_add(m3 - m4, 1.0 / 12, (m2 - m1) * (1.0 / 6)), V::multiply_add(sum_2, 1.0 / 6, sum_1) + m5);
  }
};

/// A square of pixels, each a run of channels. Outside `rows` and `columns` it reads as zero and is not written.
template <class T>
struct Square {
  T* data;
  Index corner;  ///< the offset of pixel (0, 0), which may lie outside the tensor
  Index row_step;
  Index column_step;
  Interval rows{0, input_size};
  Interval columns{0, input_size};

  Square moved(Index elements) const { return {data, corner + elements, row_step, column_step, rows, columns}; }

  /// Whether none of the first `size` rows and columns is cut off.
  MILLRACE_INLINE bool holds(Index size) const {
    return rows.begin <= 0 && columns.begin <= 0 && rows.end >= size && columns.end >= size;
  }
};

/// A distance in an image.
struct Shift {
  Index down = 0;
  Index right = 0;
};

/// 36 matrices of the same size, one for each point of the transform.
struct Planes {
  /// The planes are an odd number of cache lines apart. Otherwise all 36 would compete for the same few cache sets.
  Planes(Index rows, Index columns) : row_step(columns), step((divide_up(rows * columns, 16) | 1) * 16) {}

  Index size() const { return points * step; }

  /// The same row of every plane.
  template <class T>
  Square<T> square(T* data, Index row) const {
    return {data, row * row_step, input_size * step, step};
  }

  Index row_step;
  Index step;
};

/// Applies a rule down the columns of a square and then along its rows, for each channel.
template <class T, class Rule>
struct Transform {
  // The transformed square, of 36 points, lies in scratch memory that is padded to whole vectors.
  static constexpr bool expands = Rule::to == input_size;

  template <class Isa>
  MILLRACE_INLINE static void run(const Square<const T>* source, const Square<T>* target, Index channels,
                                  const Epilogue<T>* epilogue) {
    using Pack = typename Isa::template PackOf<T>;
    const Square<const T> from = *source;
    const Square<T> to = *target;
    const Epilogue<T> own = *epilogue;
    if constexpr (Rule::from == 3) {  // packed filters have whole vectors too
      for (Index channel = 0; channel < channels; channel += Pack::lanes)
        vector(VectorLanes<Pack, true>{}, channel, from, to, own);
    } else {
      for_each_vector<Pack, Transform>(channels, from, to, own);
    }
  }

  MILLRACE_INLINE static void vector(const auto& lanes, Index channel, const Square<const T>& from, const Square<T>& to,
                                     const Epilogue<T>& epilogue) {
    using Lanes = std::remove_cvref_t<decltype(lanes)>;
    constexpr auto line = std::make_index_sequence<Rule::from>{};
    alignas(64) std::array<T, Rule::from * Rule::to * Lanes::Value::lanes> half;
    constexpr Index size = Rule::from;
    if (expands && size != filter_size && from.holds(size)) {
      const T* top = from.data + from.corner + channel;
      MILLRACE_UNROLL
      for (Index x = 0; x < size; ++x)
        whole_column(lanes, top + x * from.column_step, from.row_step, ToColumn{half.data() + x * Lanes::Value::lanes},
                     line);
    } else {
      for (Index x = 0; x < size; ++x)
        down(lanes, from, x, channel, ToColumn{half.data() + x * Lanes::Value::lanes}, line);
    }
    for (Index y = to.rows.begin; y < std::min(to_index(Rule::to), to.rows.end); ++y) {
      const ToRow<Lanes> out{lanes, to.corner + y * to.row_step + channel, to, channel, epilogue};
      along<typename Lanes::Value>(half.data() + y * to_index(Rule::from) * Lanes::Value::lanes, out, line);
    }
  }

 private:
  struct ToColumn {
    T* top;

    template <class... Packs>
    MILLRACE_INLINE void operator()(const Packs&... values) const {
      T* at = top;
      ((values.store(at), at += Rule::from * Packs::lanes), ...);
    }
  };

  template <class Lanes>
  struct ToRow {
    const Lanes& lanes;
    Index row;
    const Square<T>& to;
    Index channel;
    const Epilogue<T>& epilogue;

    MILLRACE_INLINE void operator()(const auto&... values) const {
      if constexpr (expands) {
        Index x = 0;
        (put_point(x++, values), ...);
      } else if constexpr (Rule::to == filter_size) {
        Index x = 0;
        (add_tap(x++, values), ...);
      } else {
        Sums<typename Lanes::Value, sizeof...(values)> pixels{{values...}};
        store_pixels(lanes, pixels, to.columns.end, epilogue, channel, to.data, row, to.column_step);
      }
    }

    /// Only the first and the last point can be left out.
    MILLRACE_INLINE void put_point(Index x, const typename Lanes::Value& value) const {
      if ((x > 0 && x < input_size - 1) || to.columns.contains(x)) value.store(to.data + row + x * to.column_step);
    }

    /// The only stage of a filter gradient's epilogue is `added`.
    MILLRACE_INLINE void add_tap(Index x, const typename Lanes::Value& value) const {
      if (!to.columns.contains(x)) return;
      const Index at = row + x * to.column_step;
      lanes.store(to.data + at, epilogue.added != nullptr ? value + lanes.load(epilogue.added + at) : value);
    }
  };

  template <std::size_t... Y>
  MILLRACE_INLINE static void down(const auto& lanes, const Square<const T>& from, Index x, Index channel,
                                   const ToColumn& out, std::index_sequence<Y...> /*line*/) {
    using Pack = ValueOf<decltype(lanes)>;
    const Index top = from.corner + x * from.column_step + channel;
    if constexpr (expands) {
      const Interval rows = from.columns.contains(x) ? from.rows : Interval{};
      if (rows.begin > 0 || rows.end < to_index(Rule::from))
        return Rule::apply(out,
                           (rows.contains(Y) ? lanes.load(from.data + (top + Index{Y} * from.row_step)) : Pack(0))...);
    }
    whole_column(lanes, from.data + top, from.row_step, out, std::index_sequence<Y...>{});
  }

  template <std::size_t... Y>
  MILLRACE_INLINE static void whole_column(const auto& lanes, const T* top, Index row_step, const ToColumn& out,
                                           std::index_sequence<Y...> /*line*/) {
    Rule::apply(out, lanes.load(top + Index{Y} * row_step)...);
  }

  template <class Pack, std::size_t... X>
  MILLRACE_INLINE static void along(const T* row, const auto& out, std::index_sequence<X...> /*line*/) {
    Rule::apply(out, Pack::load(row + X * Pack::lanes)...);
  }
};

/// A rule's transform, compiled for an instruction set.
template <class T, class Rule>
class Transformer {
 public:
  explicit Transformer(InstructionSet set)
      : kernel_(
            compiled<Transform<T, Rule>, const Square<const T>*, const Square<T>*, Index, const Epilogue<T>*>(set)) {}

  void operator()(const Square<const T>& from, const Square<T>& to, Index channels,
                  const Epilogue<T>& epilogue = {}) const {
    kernel_(&from, &to, channels, &epilogue);
  }

 private:
  void (*kernel_)(const Square<const T>*, const Square<T>*, Index, const Epilogue<T>*);
};

}  // namespace millrace::detail::cpu::winograd
