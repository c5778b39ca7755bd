#pragma once

#include <algorithm>
#include <charconv>
#include <millrace/core/names.hpp>
#include <millrace/core/text.hpp>
#include <optional>
#include <string>
#include <string_view>

// Parses numbers with a decimal point or comma, and optional thousands separators. Only .ipp files include this header.
namespace millrace::detail {

/// Whether a cell is empty, or holds one of the usual words for a missing value.
inline bool is_missing(std::string_view cell) {
  if (!cell.empty() && is_digit(cell.back())) return false;
  const std::string word = lower_case(cell);
  return word.empty() || word == "na" || word == "n/a" || word == "#n/a" || word == "nan" || word == "null" ||
         word == "none";
}

/// Rewrites a cell in ASCII: a Unicode minus becomes a hyphen, and each kind of space becomes an apostrophe.
inline std::string plain_number(std::string_view cell) {
  std::string plain;
  for (std::string_view rest = cell.substr(cell.starts_with('+') ? 1 : 0); !rest.empty();) {
    char32_t code = take_character(rest);
    if (code == U'\u2212') code = '-';
    if (code == ' ' || code == U'\u00A0' || code == U'\u202F' || code == U'\u2019') code = '\'';
    if (code > 0x7F) return {};
    plain += static_cast<char>(code);
  }
  return plain;
}

inline std::optional<double> parse_number(std::string_view cell, char decimal) {
  std::string plain = plain_number(cell);
  const std::string marks{'\'', decimal == '.' ? ',' : '.'};
  const std::size_t first_digit = plain.starts_with('-') ? 1 : 0;
  std::size_t end = std::min(plain.find_first_of(std::string{decimal, 'e', 'E'}), plain.size());
  if (plain.find_first_of(marks) < end) {  // then each mark must be followed by three digits
    for (; end > first_digit + 4 && marks.find(plain[end - 4]) != std::string::npos; end -= 4) plain.erase(end - 4, 1);
    if (end > first_digit + 3 || plain[first_digit] == '0') return std::nullopt;
  }
  if (plain.find_first_of(marks) != std::string::npos) return std::nullopt;
  std::replace(plain.begin(), plain.end(), decimal, '.');
  double value = 0;
  const auto [stop, error] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
  return error == std::errc() && stop == plain.data() + plain.size() ? std::optional(value) : std::nullopt;
}

inline bool looks_numeric(std::string_view cell) {
  return !is_missing(cell) && (parse_number(cell, '.') || parse_number(cell, ','));
}

}  // namespace millrace::detail
