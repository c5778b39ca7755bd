#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <millrace/io/element_type.hpp>

namespace millrace::detail {

MILLRACE_HOT_API float from_half(std::uint16_t bits) {
  const auto exponent = static_cast<int>(bits >> 10U & 31U);
  const auto fraction = static_cast<float>(bits & 1023U);
  float size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31)
    size = fraction == 0 ? std::numeric_limits<float>::infinity() : std::numeric_limits<float>::quiet_NaN();
  return bits >> 15U != 0 ? -size : size;
}

MILLRACE_HOT_API std::uint64_t stored_size(const Shape& shape, std::size_t element_size) {
  std::uint64_t size = element_size;
  for (const Index extent : shape) {  // with an extent of 0, the product of the others must still fit
    if (__builtin_mul_overflow(size, static_cast<std::uint64_t>(std::max<Index>(extent, 1)), &size) ||
        size >> 62U != 0) {
      return std::numeric_limits<std::uint64_t>::max();
    }
  }
  return std::find(shape.begin(), shape.end(), 0) != shape.end() ? 0 : size;
}

MILLRACE_HOT_API void check_size_limit(const Shape& shape, std::size_t element_size, std::size_t limit,
                                       const std::filesystem::path& file) {
  if (stored_size(shape, element_size) <= limit) return;
  fail_file(file, "its header claims ", shape, " values, which is over the limit of ", byte_size(limit),
            "; if that is right, raise max_bytes in the reader's options");
}

}  // namespace millrace::detail
