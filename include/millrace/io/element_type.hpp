#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <limits>
#include <millrace/core/linkage.hpp>
#include <millrace/core/recycler.hpp>
#include <millrace/core/tensor.hpp>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

// Numbers as files store them.
namespace millrace::detail {

using Bytes = std::span<const std::byte>;

/// The number at the start of `from`, which need not be aligned.
template <class T>
T read_number(const std::byte* from, std::endian order) {
  std::array<std::byte, sizeof(T)> bytes{};
  std::memcpy(bytes.data(), from, sizeof(T));
  if (order != std::endian::native) std::reverse(bytes.begin(), bytes.end());
  return std::bit_cast<T>(bytes);
}

/// Converts an IEEE half-precision number.
float from_half(std::uint16_t bits);

/// The name of an element type, such as "uint8" or "float32".
struct TypeName {
  const char* kind;
  std::size_t bits;

  friend std::string to_string(const TypeName& name) { return text(name.kind, name.bits); }
};

template <class T>
inline constexpr TypeName type_name{std::is_signed_v<T> ? "int" : "uint", 8 * sizeof(T)};
template <std::floating_point T>
inline constexpr TypeName type_name<T>{"float", 8 * sizeof(T)};

/// Whether `value` can be converted to `To`. An integer type must hold it exactly. A floating-point type may round it,
/// but not to an infinity.
template <class To, class From>
bool can_hold(From value) {
  if constexpr (std::is_floating_point_v<To> && std::is_floating_point_v<From> && sizeof(To) < sizeof(From)) {
    return std::isfinite(static_cast<To>(value)) || !std::isfinite(value);
  } else if constexpr (std::is_floating_point_v<To> || std::is_same_v<To, From>) {
    return true;
  } else if constexpr (std::is_integral_v<From>) {
    return std::cmp_greater_equal(+value, +std::numeric_limits<To>::lowest()) &&
           std::cmp_less_equal(+value, +std::numeric_limits<To>::max());
  } else {
    const auto exact = static_cast<long double>(value);
    return exact >= std::numeric_limits<To>::lowest() && exact <= std::numeric_limits<To>::max() &&
           exact == std::floor(exact);
  }
}

/// The number of bytes that the values of `shape` take. On overflow, it returns the largest `uint64_t`.
std::uint64_t stored_size(const Shape& shape, std::size_t element_size);

/// The default for the `max_bytes` of the readers of images and arrays.
inline constexpr std::size_t default_size_limit = std::size_t{1} << 30U;

void check_size_limit(const Shape& shape, std::size_t element_size, std::size_t limit,
                      const std::filesystem::path& file);

inline std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

/// Decodes a file's `Stored` numbers, which must be exactly those of `shape`, as a tensor of `T`.
template <class T, class Stored>
Tensor<T> decode_numbers(Bytes bytes, const Shape& shape, std::endian order, const std::filesystem::path& file,
                         Recycler* recycler = nullptr) {
  if (const std::uint64_t needed = stored_size(shape, sizeof(Stored)); needed != bytes.size()) {
    fail_file(file, shape, " values of ", type_name<Stored>, " take ", needed, " bytes, but there are ", bytes.size());
  }
  Tensor<T> tensor = take_from<T>(recycler, shape);
  if (std::is_same_v<T, Stored> && (sizeof(T) == 1 || order == std::endian::native) && !bytes.empty()) {
    std::memcpy(tensor.data(), bytes.data(), bytes.size());
    return tensor;
  }
  for (std::size_t i = 0; i < tensor.size(); ++i) {
    const auto value = read_number<Stored>(bytes.data() + i * sizeof(Stored), order);
    if (!can_hold<T>(value)) {
      fail_file(file, "it holds the ", type_name<Stored>, " value ", +value, ", which does not fit in ", type_name<T>,
                "; read it as a wider type");
    }
    tensor[i] = static_cast<T>(value);  // NOLINT(bugprone-signed-char-misuse,cert-str34-c): a number, not a letter
  }
  return tensor;
}

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/io/element_type.ipp>
#endif
