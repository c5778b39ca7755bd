#pragma once

#include <algorithm>
#include <filesystem>
#include <millrace/core/error.hpp>
#include <millrace/core/names.hpp>
#include <millrace/core/os/encoding.hpp>
#include <millrace/core/utf8.hpp>
#include <millrace/io/text_search.hpp>
#include <string>
#include <string_view>
#include <utility>

// Turns the bytes of a text file into UTF-8. Only .ipp files include this header.
namespace millrace::detail {

inline constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

inline bool has_utf16_mark(std::string_view bytes) {
  return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
}

[[gnu::cold]] inline std::string convert_text(std::string_view bytes, const std::string& encoding,
                                              const std::filesystem::path& file) {
  auto [status, converted] = os::to_utf8(bytes, encoding);
  if (status == os::ConvertedText::Status::unknown_encoding) {
    fail_file(file, "this system knows no encoding named \"", encoding,
              "\"; use a name such as UTF-8, UTF-16LE, windows-1250, ISO-8859-2 or Shift_JIS");
  }
  if (status == os::ConvertedText::Status::invalid_bytes) {
    const auto count = [&valid = converted](char letter) { return std::count(valid.begin(), valid.end(), letter); };
    fail_file(file, "line ", 1 + std::max(count('\n'), count('\r')), " is not valid ", encoding,
              "; set the encoding to the one that the file was saved in");
  }
  return std::move(converted);
}

/// Refuses a byte-order mark that `encoding` would read as letters, because the file is then in another encoding.
[[gnu::cold]] inline void check_byte_order_mark(std::string_view bytes, const std::string& encoding,
                                                const std::filesystem::path& file) {
  const bool has_utf8_mark = bytes.starts_with(utf8_mark);
  if (!has_utf8_mark && !has_utf16_mark(bytes)) return;
  const std::string mark = os::to_utf8(bytes.substr(0, has_utf8_mark ? 3 : 2), encoding).text;
  if (mark.empty() || mark == utf8_mark) return;
  fail_file(file, "it starts with the byte-order mark of ", has_utf8_mark ? "UTF-8" : "UTF-16",
            ", which does not match ", encoding, "; leave the encoding unset");
}

/// Removes byte-order marks, and DOS's end-of-file character.
inline std::string_view without_marks(std::string_view source) {
  while (source.starts_with(utf8_mark)) source.remove_prefix(utf8_mark.size());
  if (source.ends_with('\x1A')) source.remove_suffix(1);
  return source;
}

/// A file's text in UTF-8. Bytes that need no conversion are not copied, so they must outlive it.
class TextFile {
 public:
  /// With no `encoding`, a file is UTF-16 if it has that byte-order mark, UTF-8 if it is valid as that, and otherwise
  /// Windows-1252.
  [[gnu::cold]] TextFile(std::string_view bytes, const std::string& encoding, const std::filesystem::path& file) {
    const std::string_view unusual = without_ascii_ends(bytes);
    if (!encoding.empty()) {
      check_byte_order_mark(bytes, encoding, file);
      if (lower_case(encoding) != "utf-8" || !is_utf8(unusual))
        bytes = converted_ = convert_text(bytes, encoding, file);
      if (bytes.find('\0') != std::string_view::npos)
        fail_file(file, "read as ", encoding, " it holds null characters, so it is binary or in another encoding");
    } else if (has_utf16_mark(bytes)) {  // an odd byte at the end is ignored
      const char* utf16 = bytes[0] == '\xFF' ? "UTF-16LE" : "UTF-16BE";
      bytes = converted_ = convert_text(bytes.substr(2, bytes.size() / 2 * 2 - 2), utf16, file);
    } else if (unusual.find('\0') != std::string_view::npos) {
      fail_file(file, "it is binary, or UTF-16 with no byte-order mark; save it as UTF-8, or set the encoding");
    } else if (!is_utf8(unusual)) {
      assumed_windows_1252_ = true;
      bytes = converted_ = as_utf8(without_marks(bytes));
    }
    text_ = without_marks(bytes);
    const bool may_have_accents = !converted_.empty() || unusual.find('\xCC') != std::string_view::npos;
    if (may_have_accents && text_.find('\xCC') != std::string_view::npos)
      text_ = converted_ = with_accents_joined(text_);
  }

  TextFile(const TextFile&) = delete;
  TextFile& operator=(const TextFile&) = delete;
  ~TextFile() = default;

  std::string_view text() const { return text_; }
  bool assumed_windows_1252() const { return assumed_windows_1252_; }

 private:
  std::string converted_;
  std::string_view text_;
  bool assumed_windows_1252_ = false;
};

}  // namespace millrace::detail
