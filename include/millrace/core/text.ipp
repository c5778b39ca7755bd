#pragma once

#include <array>
#include <charconv>
#include <millrace/core/linkage.hpp>
#include <millrace/core/text.hpp>

namespace millrace::detail {

template <class Number, class... Format>
std::string format_number(Number value, Format... format) {
  std::array<char, 400> buffer{};  // the largest double has 309 digits before the point
  return {buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), value, format...).ptr};
}

MILLRACE_API std::string digits(long long value) { return format_number(value); }
MILLRACE_API std::string digits(unsigned long long value) { return format_number(value); }
MILLRACE_API std::string digits(float value) { return format_number(value); }
MILLRACE_API std::string digits(double value) { return format_number(value); }
MILLRACE_API std::string digits(long double value) { return format_number(value); }

MILLRACE_API std::string fixed(double value, int decimals) {
  return format_number(value, std::chars_format::fixed, decimals);
}

MILLRACE_API std::string significant(double value, int count) {
  return format_number(value, std::chars_format::general, count);
}

MILLRACE_HOT_API std::string utf8(const std::filesystem::path& path) {
  const std::u8string encoded = path.u8string();
  return {encoded.begin(), encoded.end()};
}

MILLRACE_HOT_API std::filesystem::path path_of(std::string_view utf8_text) {
  return std::u8string_view(reinterpret_cast<const char8_t*>(utf8_text.data()), utf8_text.size());
}

MILLRACE_HOT_API std::string lower_case(std::string_view words) {
  std::string lower(words);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

MILLRACE_API std::string Piece::join(std::initializer_list<Piece> pieces) {
  std::string out;
  for (const Piece& piece : pieces) piece.append_(out, piece.value_);
  return out;
}

MILLRACE_API std::string excerpt(std::string_view words, std::string_view other) {
  constexpr std::size_t most = 300;
  if (words.size() <= most) return std::string(words);
  std::size_t same = 0;
  while (same < words.size() && same < other.size() && words[same] == other[same]) ++same;
  const std::size_t first = same > most / 2 ? same - most / 2 : 0;
  return text(first > 0 ? "..." : "", words.substr(first, most), first + most < words.size() ? "..." : "");
}

MILLRACE_API std::string byte_size(std::size_t bytes) {
  if (bytes < 1024) return text(bytes, " B");
  constexpr std::array units{" KiB", " MiB", " GiB", " TiB"};
  double value = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; value >= 1024 && unit + 1 < units.size(); ++unit) value /= 1024;
  return fixed(value, 1) + units[unit];
}

MILLRACE_API void Piece::append_literal(std::string& out, const void* literal) {
  out += static_cast<const char*>(literal);
}

}  // namespace millrace::detail
