#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <millrace/core/names.hpp>
#include <millrace/core/text.hpp>
#include <millrace/core/utf8.hpp>
#include <optional>
#include <string>
#include <string_view>

// Parses numbers with a decimal point or comma, and optional thousands separators. Only .ipp files include this header.
namespace millrace::detail {

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

/// Whether a cell is empty, holds one of the usual words for a missing value, or holds NaN as a C library prints it.
inline bool is_missing(std::string_view cell) {
  if (cell.empty()) return true;
  if (cell.find_first_of("nN") == std::string_view::npos) return false;
  const std::string word = lower_case(cell.substr(cell[0] == '-' || cell[0] == '+' ? 1 : 0));
  return is_one_of(word, {"na", "n/a", "#n/a", "<na>", "nan", "null", "none"}) ||
         (word.starts_with("nan(") && word.ends_with(')')) || word.starts_with("1.#ind") || word.starts_with("1.#qnan");
}

/// Rewrites a cell in ASCII: a Unicode minus becomes a hyphen, and each kind of space becomes an apostrophe.
inline std::string in_ascii(std::string_view cell) {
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

/// Rewrites a number as C writes it. The result is empty if a thousands separator is out of place.
inline std::string plain_number(std::string_view cell, char decimal) {
  std::string plain = in_ascii(cell);
  const auto is_separator = [&](char letter) { return letter == '\'' || letter == (decimal == '.' ? ',' : '.'); };
  if (std::any_of(plain.begin(), plain.end(), is_separator)) {  // then each must be followed by three digits
    const std::size_t first_digit = plain.starts_with('-') ? 1 : 0;
    std::size_t end = std::min(plain.find_first_of(std::string{decimal, 'e', 'E'}), plain.size());
    for (; end > first_digit + 4 && is_separator(plain[end - 4]); end -= 4) plain.erase(end - 4, 1);
    if (end > first_digit + 3 || plain[first_digit] == '0' || std::any_of(plain.begin(), plain.end(), is_separator))
      return {};
  }
  std::replace(plain.begin(), plain.end(), decimal, '.');
  return plain;
}

/// Parses a number as C writes it. NaN is not a number here.
inline std::optional<double> parse_plain_number(std::string_view plain) {
  double value = 0;
  const auto [stop, error] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
  if (error != std::errc() || stop != plain.data() + plain.size() || std::isnan(value)) return std::nullopt;
  return value;
}

/// Parses the common kind of number, which is short and has no thousands separator, without an allocation.
inline std::optional<double> parse_simple_number(std::string_view cell, char decimal) {
  if (decimal != ',') return parse_plain_number(cell);
  std::array<char, 32> plain{};
  if (cell.size() > plain.size()) return std::nullopt;
  // The two marks change places, so that a point is refused.
  std::transform(cell.begin(), cell.end(), plain.begin(), [](char letter) {
    return letter == ',' || letter == '.' ? static_cast<char>(',' + '.' - letter) : letter;
  });
  return parse_plain_number({plain.data(), cell.size()});
}

inline std::optional<double> parse_number(std::string_view cell, char decimal) {
  return parse_plain_number(plain_number(cell, decimal));
}

inline bool looks_numeric(std::string_view cell) {
  if (parse_plain_number(cell)) return true;
  constexpr std::size_t longest = 64;  // split at the wrong delimiter, a cell can be a whole line
  return !cell.empty() && cell.size() <= longest && (is_digit(cell.back()) || is_digit(cell.front())) &&
         (parse_number(cell, '.') || parse_number(cell, ','));
}

/// The exact absolute value of a plain number such as "-17e2" or "1700.0". It is 0 if that value is not whole, or does
/// not fit in 64 bits.
inline std::uint64_t exact_magnitude(std::string_view plain) {
  const std::size_t mark = std::min(plain.find_first_of("eE"), plain.size());
  const std::size_t sign = plain.starts_with('-') ? 1 : 0;
  std::string figures(plain.substr(sign, mark - sign));
  const std::size_t point = std::min(figures.find('.'), figures.size());
  figures.erase(point, 1);
  const double exponent = mark == plain.size() ? 0 : parse_number(plain.substr(mark + 1), '.').value_or(0);
  const auto whole = static_cast<std::size_t>(std::clamp(static_cast<double>(point) + exponent, 0.0, 400.0));
  if (figures.find_first_not_of('0', whole) != std::string::npos) return 0;
  figures.resize(whole, '0');
  std::uint64_t magnitude = 0;  // an error leaves it as it is
  std::from_chars(figures.data(), figures.data() + figures.size(), magnitude);
  return magnitude;
}

}  // namespace millrace::detail
