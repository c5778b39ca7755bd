#pragma once

#include <cstdint>
#include <cstring>
#include <millrace/core/utf8.hpp>
#include <string_view>

namespace millrace::detail {

MILLRACE_HOT_API char32_t take_character(std::string_view& rest) {
  constexpr char32_t invalid = 0xFFFFFFFF;
  const auto first = static_cast<unsigned char>(rest[0]);
  const unsigned more = (first >= 0xC0 ? 1U : 0U) + (first >= 0xE0 ? 1U : 0U) + (first >= 0xF0 ? 1U : 0U);
  if ((first >= 0x80 && first < 0xC2) || first > 0xF4 || rest.size() <= more) return invalid;
  char32_t code = more == 0 ? first : first & (0x3FU >> more);
  for (unsigned i = 1; i <= more; ++i) {
    const auto next = static_cast<unsigned char>(rest[i]);
    if ((next & 0xC0U) != 0x80U) return invalid;
    code = (code << 6U) | (next & 0x3FU);
  }
  if ((more == 2 && code < 0x800) || (more == 3 && code < 0x10000) || code > 0x10FFFF || code >> 11U == 0x1B)
    return invalid;
  rest.remove_prefix(more + 1);
  return code;
}

MILLRACE_HOT_API bool is_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    std::uint64_t eight = 0x80;  // ASCII, in which no byte has its top bit set, is passed eight bytes at a time
    if (bytes.size() >= sizeof eight) std::memcpy(&eight, bytes.data(), sizeof eight);
    if ((eight & 0x8080'8080'8080'8080U) == 0) {
      bytes.remove_prefix(sizeof eight);
    } else if (take_character(bytes) > 0x10FFFF) {
      return false;
    }
  }
  return true;
}

}  // namespace millrace::detail
