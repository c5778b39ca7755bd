#pragma once

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <millrace/core/os/encoding.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#if defined(_WIN32)
#include <charconv>
#include <millrace/core/text.hpp>

// These declarations agree with <windows.h>, which would put thousands of macros in the user's program.
// NOLINTBEGIN
extern "C" {
__declspec(dllimport) int __stdcall IsValidCodePage(unsigned);
__declspec(dllimport) int __stdcall MultiByteToWideChar(unsigned, unsigned long, const char*, int, wchar_t*, int);
__declspec(dllimport) int __stdcall WideCharToMultiByte(unsigned, unsigned long, const wchar_t*, int, char*, int,
                                                        const char*, int*);
}
// NOLINTEND
#else
#include <iconv.h>
#endif

namespace millrace::detail::os {

#if defined(_WIN32)

inline constexpr unsigned utf16le_page = 1200;
inline constexpr unsigned utf16be_page = 1201;
inline constexpr unsigned utf8_page = 65001;

/// Windows knows encodings by number. This gives the number for one of iconv's names, or 0.
MILLRACE_API unsigned code_page_of(std::string_view encoding) {
  std::string name = lower_case(encoding);
  std::erase_if(name, [](char letter) { return letter == '-' || letter == '_'; });
  using Entry = std::pair<std::string_view, unsigned>;
  for (const auto& [known, page] : {Entry{"utf8", utf8_page},
                                    {"utf16", utf16le_page},
                                    {"utf16le", utf16le_page},
                                    {"utf16be", utf16be_page},
                                    {"latin1", 28591},
                                    {"shiftjis", 932},
                                    {"eucjp", 20932},
                                    {"gbk", 936},
                                    {"gb18030", 54936},
                                    {"big5", 950},
                                    {"euckr", 949},
                                    {"koi8r", 20866}}) {
    if (name == known) return page;
  }
  for (const auto& [prefix, first] : {Entry{"cp", 0}, {"windows", 0}, {"iso8859", 28590}}) {
    if (!name.starts_with(prefix)) continue;
    unsigned number = 0;
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data() + prefix.size(), end, number).ptr == end && ::IsValidCodePage(first + number) != 0)
      return first + number;
  }
  return 0;
}

MILLRACE_API ConvertedText to_utf8(std::string_view bytes, const std::string& encoding) {
  constexpr unsigned long refuse_invalid_bytes = 0x08;       // MB_ERR_INVALID_CHARS
  constexpr unsigned long refuse_invalid_surrogates = 0x80;  // WC_ERR_INVALID_CHARS
  unsigned page = code_page_of(encoding);
  if (page == 0) return {ConvertedText::Status::unknown_encoding};
  if (lower_case(encoding).ends_with("16") && page == utf16le_page && bytes.starts_with("\xFE\xFF"))
    page = utf16be_page;
  const bool is_wide = page == utf16le_page || page == utf16be_page;
  const std::size_t low = page == utf16be_page ? 1 : 0;

  // Windows does not say where a conversion failed, so each line is converted by itself.
  ConvertedText result;
  while (!bytes.empty()) {
    std::wstring wide;
    if (is_wide) {
      for (; bytes.size() >= 2 && !wide.ends_with(L'\n'); bytes.remove_prefix(2))
        wide += static_cast<wchar_t>(static_cast<unsigned char>(bytes[1 - low]) << 8U |
                                     static_cast<unsigned char>(bytes[low]));
    } else {
      const int size = static_cast<int>(std::min({bytes.find('\n'), bytes.size() - 1, std::size_t{1} << 28U}) + 1);
      wide.resize(static_cast<std::size_t>(size));
      wide.resize(static_cast<std::size_t>(
          ::MultiByteToWideChar(page, refuse_invalid_bytes, bytes.data(), size, wide.data(), size)));
      bytes.remove_prefix(static_cast<std::size_t>(size));
    }
    std::string line(3 * wide.size(), '\0');
    const int size =
        ::WideCharToMultiByte(utf8_page, refuse_invalid_surrogates, wide.data(), static_cast<int>(wide.size()),
                              line.data(), static_cast<int>(line.size()), nullptr, nullptr);
    if (size == 0) return {ConvertedText::Status::invalid_bytes, std::move(result.text)};
    result.text.append(line, 0, static_cast<std::size_t>(size));
  }
  return result;
}

#else

MILLRACE_API ConvertedText to_utf8(std::string_view bytes, const std::string& encoding) {
  iconv_t converter = ::iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return {ConvertedText::Status::unknown_encoding};
  const std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> closer(converter, &::iconv_close);

  ConvertedText result;
  std::array<char, 4096> buffer{};
  char* from = const_cast<char*>(bytes.data());  // iconv only reads it
  std::size_t remaining = bytes.size();
  for (bool flushed = false; !flushed && result.status == ConvertedText::Status::complete;) {
    flushed = remaining == 0;  // some converters hold back a letter, in case an accent follows it
    char* to = buffer.data();
    std::size_t room = buffer.size();
    if (::iconv(converter, flushed ? nullptr : &from, &remaining, &to, &room) == SIZE_MAX && errno != E2BIG)
      result.status = ConvertedText::Status::invalid_bytes;
    result.text.append(buffer.data(), buffer.size() - room);
  }
  return result;
}

#endif

}  // namespace millrace::detail::os
