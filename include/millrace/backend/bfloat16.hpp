#pragma once

#include <cstdint>
#include <cstring>
#include <millrace/core/portable.hpp>
#include <type_traits>

namespace millrace::detail {

/// The upper half of a float. It is a type for storage only, and arithmetic is done in `float`.
struct Bfloat16 {
  Bfloat16() = default;

  /// Rounds to nearest, ties to even. A NaN stays a NaN.
  MILLRACE_PORTABLE explicit Bfloat16(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    std::uint32_t word = 0;
    std::memcpy(&word, &value, sizeof word);
    const bool is_nan = (word & 0x7FFFFFFFU) > 0x7F800000U;
    bits = static_cast<std::uint16_t>((is_nan ? word | 0x400000U : word + 0x7FFFU + (word >> 16U & 1U)) >> 16U);
#endif
  }

  MILLRACE_PORTABLE explicit operator float() const {
    const std::uint32_t word = static_cast<std::uint32_t>(bits) << 16U;
    float value = 0;
    std::memcpy(&value, &word, sizeof value);
    return value;
  }

  std::uint16_t bits;
};

/// The type in which values that are stored as `S` are computed with.
template <class S>
using ArithmeticOf = std::conditional_t<std::is_same_v<S, Bfloat16>, float, S>;

}  // namespace millrace::detail
