#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <millrace/core/random.hpp>
#include <millrace/core/simd/instruction_set.hpp>
#include <millrace/core/simd/vector_math.hpp>
#include <type_traits>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

// The instruction sets as types. Only what vector extensions cannot say is written per set.
namespace millrace::detail::cpu {

template <class T, int Lanes>
struct Vector {
  // NOLINTBEGIN(modernize-use-using): nvcc takes vector_size on a typedef only
  typedef T Type __attribute__((vector_size(sizeof(T) * static_cast<unsigned>(Lanes))));
  typedef T Unaligned __attribute__((vector_size(sizeof(T) * static_cast<unsigned>(Lanes)), aligned(alignof(T))));
  // NOLINTEND(modernize-use-using)
};

namespace baseline {
#define MILLRACE_TARGET
inline constexpr int vector_bytes = 16;
#if defined(__aarch64__)
inline constexpr int vector_registers = 32;
#else
inline constexpr int vector_registers = 16;
#endif

template <class Native>
void square_root(Native& v) {
  for (unsigned lane = 0; lane < sizeof(v) / sizeof(v[0]); ++lane) v[lane] = std::sqrt(v[lane]);
}
/// For floats of up to a million. It would be shorter to add a large number and subtract it, but -ffast-math undoes
/// that.
template <class Native>
void round_lanes(Native& v) {
  const Native away = v + (v < 0 ? Native{} - 0.5F : Native{} + 0.5F);
  v = __builtin_convertvector(__builtin_convertvector(away, Vector<std::int32_t, 4>::Type), Native);
}
template <class Native, class T>
void load_first(Native& v, const T* from, int count) {
  for (int lane = 0; lane < count; ++lane) v[lane] = from[lane];
}
template <class Native, class T>
void store_first(const Native& v, T* to, int count) {
  for (int lane = 0; lane < count; ++lane) to[lane] = v[lane];
}
/// Converts a register's worth of narrow integers. The wider sets need instructions of their own for this,
/// because g++ takes the loop through the stack.
template <class Native, class Narrow>
void widen(Native& v, const Narrow* from) {
  load_first(v, from, sizeof(v) / sizeof(v[0]));
}

#include <millrace/core/simd/pack.inl>
#undef MILLRACE_TARGET
}  // namespace baseline

#if defined(__x86_64__)
// NOLINTBEGIN(portability-simd-intrinsics)
namespace avx2 {
#define MILLRACE_TARGET __attribute__((target("avx2,fma")))
inline constexpr int vector_bytes = 32;
inline constexpr int vector_registers = 16;

MILLRACE_TARGET inline __m256i first_words(int count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
MILLRACE_TARGET inline void square_root(__m256& v) { v = _mm256_sqrt_ps(v); }
MILLRACE_TARGET inline void square_root(__m256d& v) { v = _mm256_sqrt_pd(v); }
MILLRACE_TARGET inline void round_lanes(__m256& v) {
  v = _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
MILLRACE_TARGET inline void load_first(__m256& v, const float* from, int count) {
  v = _mm256_maskload_ps(from, first_words(count));
}
MILLRACE_TARGET inline void load_first(__m256d& v, const double* from, int count) {
  v = _mm256_maskload_pd(from, first_words(2 * count));
}
MILLRACE_TARGET inline void store_first(const __m256& v, float* to, int count) {
  _mm256_maskstore_ps(to, first_words(count), v);
}
MILLRACE_TARGET inline void store_first(const __m256d& v, double* to, int count) {
  _mm256_maskstore_pd(to, first_words(2 * count), v);
}
using baseline::widen;

template <class Narrow>
MILLRACE_TARGET void widen(__m256& v, const Narrow* from) {
  __m256i words;
  if constexpr (sizeof(Narrow) == 1) {
    const __m128i narrow = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(from));
    words = std::is_signed_v<Narrow> ? _mm256_cvtepi8_epi32(narrow) : _mm256_cvtepu8_epi32(narrow);
  } else {
    const auto narrow = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
    words = std::is_signed_v<Narrow> ? _mm256_cvtepi16_epi32(narrow) : _mm256_cvtepu16_epi32(narrow);
  }
  v = _mm256_cvtepi32_ps(words);
}

#include <millrace/core/simd/pack.inl>  // NOLINT(readability-duplicate-include)
#undef MILLRACE_TARGET
}  // namespace avx2

namespace avx512 {
#define MILLRACE_TARGET __attribute__((target("avx512f,avx512vl,avx512bw,avx512dq,avx2,fma")))
inline constexpr int vector_bytes = 64;
inline constexpr int vector_registers = 32;

template <class Bits>
constexpr Bits first_bits(int count) {
  return static_cast<Bits>((1U << static_cast<unsigned>(count)) - 1);
}
// The masked forms, because g++ 12 warns about its own header in the plain ones.
MILLRACE_TARGET inline void square_root(__m512& v) { v = _mm512_maskz_sqrt_ps(first_bits<__mmask16>(16), v); }
MILLRACE_TARGET inline void square_root(__m512d& v) { v = _mm512_maskz_sqrt_pd(first_bits<__mmask8>(8), v); }
MILLRACE_TARGET inline void round_lanes(__m512& v) {
  v = _mm512_maskz_cvtepi32_ps(0xFFFF, _mm512_maskz_cvtps_epi32(0xFFFF, v));
}
// The processor must have AVX-512 BF16. In assembly, so that it needs no instruction set of its own here.
MILLRACE_TARGET inline __m512 dot_pairs([[maybe_unused]] const float* a, [[maybe_unused]] __m512 b, __m512 sum) {
#if !defined(__CUDA_ARCH__)
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(b), "v"(_mm512_set1_ps(*a)));
#endif
  return sum;
}
MILLRACE_TARGET inline void load_first(__m512& v, const float* from, int count) {
  v = _mm512_maskz_loadu_ps(first_bits<__mmask16>(count), from);
}
MILLRACE_TARGET inline void load_first(__m512d& v, const double* from, int count) {
  v = _mm512_maskz_loadu_pd(first_bits<__mmask8>(count), from);
}
MILLRACE_TARGET inline void store_first(const __m512& v, float* to, int count) {
  _mm512_mask_storeu_ps(to, first_bits<__mmask16>(count), v);
}
MILLRACE_TARGET inline void store_first(const __m512d& v, double* to, int count) {
  _mm512_mask_storeu_pd(to, first_bits<__mmask8>(count), v);
}
using baseline::widen;

template <class Narrow>
MILLRACE_TARGET void widen(__m512& v, const Narrow* from) {
  __m512i words;
  if constexpr (sizeof(Narrow) == 1) {
    const __m128i narrow = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
    words = std::is_signed_v<Narrow> ? _mm512_maskz_cvtepi8_epi32(0xFFFF, narrow)
                                     : _mm512_maskz_cvtepu8_epi32(0xFFFF, narrow);
  } else {
    const auto narrow = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
    words = std::is_signed_v<Narrow> ? _mm512_maskz_cvtepi16_epi32(0xFFFF, narrow)
                                     : _mm512_maskz_cvtepu16_epi32(0xFFFF, narrow);
  }
  v = _mm512_maskz_cvtepi32_ps(0xFFFF, words);
}

#include <millrace/core/simd/pack.inl>  // NOLINT(readability-duplicate-include)
#undef MILLRACE_TARGET
}  // namespace avx512
// NOLINTEND(portability-simd-intrinsics)
#endif

/// `visit(Isa{})` for the type that stands for `set`.
template <class Visit>
auto with_isa([[maybe_unused]] InstructionSet set, const Visit& visit) {
#if defined(__x86_64__)
  if (set == InstructionSet::avx512) return visit(avx512::Isa{});
  if (set == InstructionSet::avx2) return visit(avx2::Isa{});
#endif
  return visit(baseline::Isa{});
}

/// The address of `Kernel::run`, compiled for `set`.
template <class Kernel, class... Arguments>
auto compiled(InstructionSet set) {
  return with_isa(set,
                  []<class Isa>(Isa) -> void (*)(Arguments...) { return &Isa::template entry<Kernel, Arguments...>; });
}

}  // namespace millrace::detail::cpu
