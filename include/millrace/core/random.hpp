#pragma once

#include <cmath>
#include <cstdint>
#include <millrace/core/error.hpp>
#include <millrace/core/index.hpp>
#include <numbers>
#include <string_view>

namespace millrace {
namespace detail {

/// A bijection on 64-bit words in which every input bit affects every output bit (SplitMix64's constants).
MILLRACE_PORTABLE constexpr std::uint64_t scramble(std::uint64_t word) {
  word = (word ^ (word >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  word = (word ^ (word >> 27U)) * 0x94D049BB133111EBULL;
  return word ^ (word >> 31U);
}

/// The key of branch `branch` under `key`. Different paths of branches give unrelated keys.
MILLRACE_PORTABLE constexpr std::uint64_t derive_key(std::uint64_t key, std::uint64_t branch) {
  return scramble(scramble(key + 0x9E3779B97F4A7C15ULL) + branch * 0x9E3779B97F4A7C15ULL);
}

constexpr std::uint64_t derive_key(std::uint64_t key, std::string_view purpose) {
  for (const char letter : purpose) key = derive_key(key, static_cast<unsigned char>(letter));
  return key;
}

/// Replaces a 32-bit counter, or a vector of them, by 24 random bits. This generator uses only
/// 32-bit multiplications, which every vector unit has.
template <class Words>
MILLRACE_PORTABLE constexpr void draw_24_bits(Words& counter, std::uint64_t key) {
  counter = (counter ^ static_cast<std::uint32_t>(key)) * 0x9E3779B1U;
  counter = (counter ^ (counter >> 16U)) * 0x7FEB352DU + static_cast<std::uint32_t>(key >> 32U);
  counter = (counter ^ (counter >> 15U)) * 0x846CA68BU;
  counter = (counter ^ (counter >> 16U)) * 0x9E3779B1U;
  counter = counter >> 8U;
}

}  // namespace detail

/// Random numbers that are a function of a key and a count of draws, so they are the same with
/// every thread count and standard library. Not for cryptography.
class Random {
 public:
  /// Generators with the same seed make the same draws.
  constexpr explicit Random(std::uint64_t seed) : key_(seed) {}

  /// An independent generator for a numbered or named purpose. It ignores the draws made so far.
  constexpr Random branch(std::uint64_t number) const { return Random(detail::derive_key(key_, number)); }
  constexpr Random branch(std::string_view purpose) const { return Random(detail::derive_key(key_, purpose)); }

  /// The seed that makes this generator again.
  constexpr std::uint64_t seed() const { return key_; }

  /// 64 random bits.
  constexpr std::uint64_t bits() { return detail::derive_key(~key_, draws_++); }

  /// Uniform in [low, high).
  constexpr double uniform(double low = 0, double high = 1) {
    return low + (high - low) * (static_cast<double>(bits() >> 11U) * 0x1p-53);
  }

  /// Uniform among the integers from `low` to `high`, both included.
  constexpr Index integer(Index low, Index high) {
    if (high < low) detail::fail("cannot draw an integer from ", low, " to ", high, ": the range is empty");
    const std::uint64_t span = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low) + 1;
    return static_cast<Index>(static_cast<std::uint64_t>(low) + (span == 0 ? bits() : bits() % span));
  }

  /// True with the given probability.
  constexpr bool chance(double probability) { return uniform() < probability; }

  /// Normally distributed.
  double normal(double mean = 0, double deviation = 1) {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return mean + deviation * radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  std::uint64_t key_;
  std::uint64_t draws_ = 0;
};

}  // namespace millrace
