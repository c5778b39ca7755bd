#pragma once

#include <algorithm>
#include <cstring>
#include <millrace/core/index.hpp>
#include <millrace/core/simd/isa.hpp>

namespace millrace::detail::cpu {

/// A matrix with any strides.
template <class T>
struct Strided {
  const T* data;
  Index row_step;
  Index column_step;
};

#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
// NOLINTBEGIN(portability-simd-intrinsics)
template <bool Adds>
MILLRACE_INLINE void transpose_four(const float* from, Index from_step, float* to, Index to_step) {
  __m128 a = _mm_loadu_ps(from);
  __m128 b = _mm_loadu_ps(from + from_step);
  __m128 c = _mm_loadu_ps(from + 2 * from_step);
  __m128 d = _mm_loadu_ps(from + 3 * from_step);
  _MM_TRANSPOSE4_PS(a, b, c, d);
  const auto put = [](float* at, __m128 line) { _mm_storeu_ps(at, Adds ? _mm_add_ps(line, _mm_loadu_ps(at)) : line); };
  put(to, a);
  put(to + to_step, b);
  put(to + 2 * to_step, c);
  put(to + 3 * to_step, d);
}
// NOLINTEND(portability-simd-intrinsics)
#endif

/// Writes, or with `Adds` adds, the transpose of a matrix of rows x columns.
template <bool Adds, class T>
[[gnu::noinline]] void transpose(const T* from, Index from_step, Index rows, Index columns, T* to, Index to_step) {
  constexpr Index band = 16;  // columns at a time, so that both sides use whole cache lines
  const auto one_by_one = [&](Interval down, Interval across) {
    for (Index row = down.begin; row < down.end; ++row) {
      for (Index column = across.begin; column < across.end; ++column) {
        T& target = to[column * to_step + row];
        target = Adds ? target + from[row * from_step + column] : from[row * from_step + column];
      }
    }
  };
  for (Index left = 0; left < columns; left += band) {
    const Index right = std::min(columns, left + band);
    Index row = 0;
#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
    if constexpr (sizeof(T) == 4) {
      for (; row + 4 <= rows; row += 4) {
        Index column = left;
        for (; column + 4 <= right; column += 4)
          transpose_four<Adds>(from + row * from_step + column, from_step, to + column * to_step + row, to_step);
        one_by_one({row, row + 4}, {column, right});
      }
    }
#endif
    one_by_one({row, rows}, {left, right});
  }
}

/// Copies rows x columns of a matrix into dense rows of `width`, a whole number of vectors, padded with zeros.
template <class T>
[[gnu::noinline]] void pack(Strided<T> from, Index rows, Index columns, T* to, Index width) {
  if (columns < width) std::fill_n(to, rows * width, T{});
  if (from.column_step == 1) {
    // A copy of known size is a few instructions, not a call.
    constexpr Index line = 64 / sizeof(T);
    constexpr Index piece = 16 / sizeof(T);
    for (Index row = 0; row < rows; ++row) {
      const T* source = from.data + row * from.row_step;
      Index column = 0;
      for (; column + line <= columns; column += line) std::memcpy(to + row * width + column, source + column, 64);
      for (; column + piece <= columns; column += piece) std::memcpy(to + row * width + column, source + column, 16);
      for (; column < columns; ++column) to[row * width + column] = source[column];
    }
    return;
  }
  if (from.row_step == 1) return transpose<false>(from.data, from.column_step, columns, rows, to, width);
  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; ++column)
      to[row * width + column] = from.data[row * from.row_step + column * from.column_step];
  }
}

}  // namespace millrace::detail::cpu
