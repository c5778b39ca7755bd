#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <millrace/core/error.hpp>
#include <millrace/core/names.hpp>
#include <millrace/core/os/encoding.hpp>
#include <millrace/core/utf8.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace millrace::detail {

MILLRACE_HOT_API bool natural_less(std::string_view a, std::string_view b) {
  const auto take_number = [](std::string_view& rest) {
    while (rest.size() > 1 && rest[0] == '0' && is_digit(rest[1])) rest.remove_prefix(1);
    const std::string_view number =
        rest.substr(0, static_cast<std::size_t>(std::find_if_not(rest.begin(), rest.end(), is_digit) - rest.begin()));
    rest.remove_prefix(number.size());
    return number;
  };
  std::string_view left = a;
  std::string_view right = b;
  while (!left.empty() && !right.empty()) {
    if (is_digit(left[0]) && is_digit(right[0])) {
      const std::string_view x = take_number(left);
      const std::string_view y = take_number(right);
      if (x != y) return x.size() != y.size() ? x.size() < y.size() : x < y;
    } else {
      if (left[0] != right[0]) return left.substr(0, 1) < right.substr(0, 1);
      left.remove_prefix(1);
      right.remove_prefix(1);
    }
  }
  return left.empty() && right.empty() ? a < b : left.empty();
}

MILLRACE_HOT_API std::string with_accents_joined(std::string_view words) {
  constexpr char lead = '\xCC';  // in UTF-8, each of these accents is this byte and one more
  if (words.find(lead) == std::string_view::npos) return std::string(words);
  struct Accent {
    char32_t mark;
    std::string_view plain;
    std::u8string_view joined;  // two bytes for each letter of `plain`
  };
  static constexpr std::array<Accent, 12> accents{{{0x300, "AEIOUaeiou8", u8"ÀÈÌÒÙàèìòù"},
                                                   {0x301, "ACEILNORSUYZaceilnorsuyz", u8"ÁĆÉÍĹŃÓŔŚÚÝŹáćéíĺńóŕśúýź"},
                                                   {0x302, "AEIOUaeiou8", u8"ÂÊÎÔÛâêîôû"},
                                                   {0x303, "ANOano", u8"ÃÑÕãñõ"},
                                                   {0x306, "AGag", u8"ĂĞăğ"},
                                                   {0x307, "EZez", u8"ĖŻėż"},
                                                   {0x308, "AEIOUYaeiouy", u8"ÄËÏÖÜŸäëïöüÿ"},
                                                   {0x30A, "AUau8", u8"ÅŮåů"},
                                                   {0x30B, "OUou8", u8"ŐŰőű"},
                                                   {0x30C, "CDELNRSTZcdelnrstz", u8"ČĎĚĽŇŘŠŤŽčďěľňřšťž"},
                                                   {0x327, "CSTcst", u8"ÇŞŢçşţ"},
                                                   {0x328, "AEIUaeiu8", u8"ĄĘĮŲąęįų"}}};
  std::string out;
  for (const char byte : words) {
    out += byte;
    if (out.size() < 3 || out[out.size() - 2] != lead) continue;
    const char32_t mark = 0x300U | (static_cast<unsigned char>(byte) & 0x3FU);
    const auto* accent = std::find_if(accents.begin(), accents.end(), [&](const Accent& a) { return a.mark == mark; });
    const std::size_t letter =
        accent == accents.end() ? std::string_view::npos : accent->plain.find(out[out.size() - 3]);
    if (letter != std::string_view::npos)
      out.replace(out.size() - 3, 3, reinterpret_cast<const char*>(&accent->joined[2 * letter]), 2);
  }
  return out;
}

MILLRACE_API std::string from_windows_1252(std::string_view bytes) {
  std::string assigned(bytes);
  for (char& byte : assigned) {  // these five bytes have no character, and converters disagree about them
    if (std::string_view("\x81\x8D\x8F\x90\x9D").find(byte) != std::string_view::npos) byte = '?';
  }
  os::ConvertedText converted = os::to_utf8(assigned, "WINDOWS-1252");
  if (converted.status != os::ConvertedText::Status::complete)
    fail("some text is not UTF-8, and this system has no converter for Windows-1252; save the text as UTF-8");
  return std::move(converted.text);
}

MILLRACE_HOT_API std::string as_utf8(std::string_view bytes) {
  return is_utf8(bytes) ? with_accents_joined(bytes) : from_windows_1252(bytes);
}

MILLRACE_HOT_API std::string_view trimmed(std::string_view words) {
  for (std::size_t before = words.size() + 1; words.size() < before;) {
    before = words.size();
    for (const std::string_view blank : {" ", "\t", "\xC2\xA0"}) {
      if (words.starts_with(blank)) words.remove_prefix(blank.size());
      if (words.ends_with(blank)) words.remove_suffix(blank.size());
    }
  }
  return words;
}

}  // namespace millrace::detail
