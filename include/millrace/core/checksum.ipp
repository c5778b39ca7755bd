#pragma once

#include <array>
#include <millrace/core/checksum.hpp>
#include <millrace/core/linkage.hpp>

namespace millrace::detail {

using CrcTables = std::array<std::array<std::uint32_t, 256>, 8>;

// Not constexpr, because the compiler would then compute the tables in every header-only file.
MILLRACE_API CrcTables make_crc_tables() {
  CrcTables tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t remainder = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) remainder = (remainder >> 1U) ^ ((remainder & 1U) * 0x82F63B78U);
      table[byte] = remainder;
    }
  }
  return tables;
}

MILLRACE_HOT_API std::uint32_t crc32c(std::span<const std::byte> bytes, std::uint32_t crc) {
  static const CrcTables tables = make_crc_tables();
  crc = ~crc;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    std::uint64_t carried = crc;
    crc = 0;
    for (std::size_t i = 0; i < 8; ++i, carried >>= 8U) {
      crc ^= tables[7 - i][(std::to_integer<std::uint64_t>(bytes[i]) ^ carried) & 0xFFU];
    }
  }
  for (const std::byte byte : bytes)
    crc = (crc >> 8U) ^ tables[0][(std::to_integer<std::uint32_t>(byte) ^ crc) & 0xFFU];
  return ~crc;
}

}  // namespace millrace::detail
