#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <millrace/core/portable.hpp>
#include <string_view>
#include <utility>

// Searches of large texts, which look at sixteen bytes at a time. Only .ipp files include this header.
namespace millrace::detail {

using SixteenBytes [[gnu::vector_size(16)]] = signed char;

/// Packs the result of a comparison into one bit for each byte, with the first byte lowest.
MILLRACE_INLINE std::uint32_t bits_of(SixteenBytes matches) {
  constexpr bool is_little = std::endian::native == std::endian::little;
  constexpr std::uint64_t bit_for_byte = is_little ? 0x8040'2010'0804'0201 : 0x0102'0408'1020'4080;
  constexpr std::uint64_t sum_of_bytes = 0x0101'0101'0101'0101;  // which this factor puts in the top byte
  const auto [first, second] = std::bit_cast<std::array<std::uint64_t, 2>>(matches);
  return static_cast<std::uint32_t>((first & bit_for_byte) * sum_of_bytes >> 56U |
                                    (second & bit_for_byte) * sum_of_bytes >> 56U << 8U);
}

/// Finds, one after another, each delimiter and each line end in a text.
class StopFinder {
 public:
  MILLRACE_INLINE StopFinder(const char* start, const char* end, char delimiter)
      : block_(start), end_(end), delimiter_(static_cast<signed char>(delimiter)) {
    search_block();
  }

  /// The end of the text counts as a line end. Do not call this again after that one.
  MILLRACE_INLINE const char* next() {
    while (stops_ == 0) {
      block_ += sizeof(SixteenBytes);
      search_block();
    }
    return block_ + std::countr_zero(std::exchange(stops_, stops_ & (stops_ - 1)));
  }

 private:
  MILLRACE_INLINE void search_block() {
    SixteenBytes bytes;
    if (const auto left = static_cast<std::size_t>(end_ - block_); left >= sizeof bytes) {
      std::memcpy(&bytes, block_, sizeof bytes);
    } else {
      std::array<char, sizeof bytes> padded{};
      std::copy(block_, end_, padded.begin());
      padded[left] = '\n';
      bytes = std::bit_cast<SixteenBytes>(padded);
    }
    stops_ = bits_of((bytes == delimiter_) | (bytes == '\n') | (bytes == '\r'));
  }

  const char* block_;
  const char* end_;
  signed char delimiter_;
  std::uint32_t stops_ = 0;  // a bit for each stop in the block that has not been returned
};

/// The part of a text that holds all of its null characters, and all that is not ASCII.
inline std::string_view without_ascii_ends(std::string_view bytes) {
  constexpr std::size_t step = 2 * sizeof(SixteenBytes);
  const auto is_plain = [](const char* from) {
    SixteenBytes first;
    SixteenBytes second;
    std::memcpy(&first, from, sizeof first);
    std::memcpy(&second, from + sizeof first, sizeof second);
    return bits_of((first <= 0) | (second <= 0)) == 0;
  };
  while (bytes.size() >= step && is_plain(bytes.data())) bytes.remove_prefix(step);
  while (bytes.size() >= step && is_plain(&bytes[bytes.size() - step])) bytes.remove_suffix(step);
  return bytes;
}

/// An upper bound on the number of lines, whichever line ends they have.
inline std::size_t most_lines(std::string_view source) {
  constexpr std::size_t block_size = 16'384;  // so that the second search finds the block in the cache
  std::size_t count = 1;
  for (std::size_t start = 0; start < source.size(); start += block_size) {
    const std::string_view block = source.substr(start, block_size);
    for (std::size_t at = 0; (at = block.find('\n', at)) != std::string_view::npos; ++at) ++count;
    for (std::size_t at = 0; (at = block.find('\r', at)) != std::string_view::npos; ++at) {
      if (!block.substr(at).starts_with("\r\n")) ++count;
    }
  }
  return count;
}

}  // namespace millrace::detail
