#pragma once

#include <algorithm>
#include <bit>
#include <millrace/backend/cpu/machine.hpp>
#include <millrace/core/simd/isa.hpp>

// bf16 products reuse the fp32 product code at half the depth. Two numbers that follow each other in a product's depth
// are rounded to bf16 and stored in one float, the first in its low half. Such floats are only ever copied.
namespace millrace::detail::cpu {

#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
// NOLINTBEGIN(portability-simd-intrinsics)
/// Writes `count` pairs, each of `first[i]` and `second[i]`. A null `second` stands for zeros. With `neighbours`, it
/// reads `2 * count` floats from `first` alone, and pairs `first[2 * i]` with `first[2 * i + 1]`.
__attribute__((target("avx512f,avx512vl,avx512bw,avx512bf16"))) inline void write_pairs(const float* first,
                                                                                        const float* second,
                                                                                        Index count, bool neighbours,
                                                                                        float* to) {
  const __m512i interleaving = _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8, 23, 7, 22,
                                                6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
  const auto lanes = [](Index wanted) { return static_cast<__mmask16>((1U << std::clamp<Index>(wanted, 0, 16)) - 1); };
  for (Index i = 0; i < count; i += 16) {
    const Index left = count - i;
    const __m512 low = _mm512_maskz_loadu_ps(lanes(neighbours ? 2 * left : left), first + (neighbours ? 2 * i : i));
    const __m512 high =
        neighbours ? _mm512_maskz_loadu_ps(lanes(2 * left - 16), first + 2 * i + std::min<Index>(16, 2 * left))
                   : _mm512_maskz_loadu_ps(lanes(second != nullptr ? left : 0), second != nullptr ? second + i : first);
    const auto both = reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(high, low));
    _mm512_mask_storeu_epi32(to + i, lanes(left),
                             neighbours ? both : _mm512_maskz_permutexvar_epi16(~0U, interleaving, both));
  }
}
// NOLINTEND(portability-simd-intrinsics)
#else
inline void write_pairs(const float* /*first*/, const float* /*second*/, Index /*count*/, bool /*neighbours*/,
                        float* /*to*/) {
  fail<DeviceError>("this processor has no bf16");
}
#endif

/// Pairs each even-numbered row of a matrix with the next row. A last row that is left over is paired with zeros.
inline float* paired_rows(Machine& machine, Scratch where, const float* from, Index rows, Index row_size) {
  constexpr Index piece = 8192;
  const Index total = divide_up(rows, 2) * row_size;
  auto* to = machine.shared<float>(where, total);
  machine.run(divide_up(total, piece), [&](Index task, int /*thread*/) {
    const Interval own = block_of(total, task, piece);
    if (row_size == 1 && rows % 2 == 0)
      return write_pairs(from + 2 * own.begin, nullptr, own.size(), true, to + own.begin);
    for (Index at = own.begin, count = 0; at < own.end; at += count) {
      const Index row = at / row_size * 2;
      const float* first = from + row * row_size + at % row_size;
      count = std::min(own.end - at, row_size - at % row_size);
      write_pairs(first, row + 1 < rows ? first + row_size : nullptr, count, false, to + at);
    }
  });
  return to;
}

}  // namespace millrace::detail::cpu
