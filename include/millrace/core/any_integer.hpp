#pragma once

#include <concepts>
#include <cstdint>
#include <millrace/core/index.hpp>

namespace millrace {

/// A `T` that braces accept from an integer of any type, where a plain `T` would be a narrowing error.
template <std::integral T>
struct AnyInteger {
  /// Converts as `static_cast` does.
  template <std::integral Integer>
  constexpr AnyInteger(Integer integer) : value(static_cast<T>(integer)) {}  // NOLINT(*-explicit-*)

  /// Lets the integer stand wherever a `T` does.
  constexpr operator T() const { return value; }  // NOLINT(*-explicit-*)

  T value;  ///< for where a template would not apply the conversion
};

/// One entry of a shape, or a count in an options struct.
using Extent = AnyInteger<Index>;

/// The number that decides a series of random draws. It takes an integer of any type.
using Seed = AnyInteger<std::uint64_t>;

}  // namespace millrace
