#pragma once

#include <millrace/core/printable.hpp>
#include <millrace/core/utf8.hpp>

namespace millrace::detail {

/// Whether a terminal would act on the character: the C0 and C1 controls, and those that reverse the text after them.
constexpr bool is_control(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x202A && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

MILLRACE_API std::string printable(std::string_view words) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string out;
  while (!words.empty()) {
    const std::string_view before = words;
    const char32_t code = take_character(words);
    const bool is_invalid = words.size() == before.size();
    if (is_invalid) words.remove_prefix(1);
    const std::string_view bytes = before.substr(0, before.size() - words.size());
    if (!is_invalid && !is_control(code)) {
      out += bytes;
      continue;
    }
    for (const char byte : bytes) {
      const auto value = static_cast<unsigned char>(byte);
      out += {'\\', 'x', hex[value >> 4U], hex[value & 0xFU]};
    }
  }
  return out;
}

MILLRACE_API std::string printable_lines(std::string_view lines) {
  std::string out;
  for (std::size_t end = 0; (end = lines.find('\n')) != std::string_view::npos; lines.remove_prefix(end + 1))
    out += printable(lines.substr(0, end)) + '\n';
  return out + printable(lines);
}

}  // namespace millrace::detail
