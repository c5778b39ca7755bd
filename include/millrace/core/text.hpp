#pragma once

#include <concepts>
#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <millrace/core/portable.hpp>
#include <string>
#include <string_view>
#include <type_traits>

// Text for messages and reports. Nothing here depends on the locale.
namespace millrace::detail {

/// The shortest text that reads back as the same number.
std::string digits(long long value);
std::string digits(unsigned long long value);
std::string digits(float value);
std::string digits(double value);
std::string digits(long double value);

template <std::integral Integer>
std::string digits(Integer value) {
  return digits(static_cast<std::conditional_t<std::is_signed_v<Integer>, long long, unsigned long long>>(value));
}

/// `value` with a fixed number of decimals.
std::string fixed(double value, int decimals);

/// `value` rounded to a number of significant digits.
std::string significant(double value, int count);

/// A path as UTF-8, on every platform.
std::string utf8(const std::filesystem::path& path);

std::filesystem::path path_of(std::string_view utf8_text);

/// Lowers the ASCII letters, and leaves every other byte as it is.
std::string lower_case(std::string_view words);

template <class Value>
void append(std::string& out, const Value& value) {
  if constexpr (std::same_as<Value, char> || std::convertible_to<Value, std::string_view>) {
    out += value;
  } else if constexpr (std::is_arithmetic_v<Value>) {
    out += digits(+value);
  } else if constexpr (std::same_as<Value, std::filesystem::path>) {
    out += utf8(value);
  } else if constexpr (requires { value.value + 0; }) {
    out += digits(value.value);
  } else {
    out += to_string(value);
  }
}

/// `append` for the `Value` at an untyped address.
template <class Value>
void append_erased(std::string& out, const void* value) {
  append(out, *static_cast<const Value*>(value));
}

#if defined(MILLRACE_COMPILED)
extern template void append_erased<char>(std::string&, const void*);
extern template void append_erased<int>(std::string&, const void*);
extern template void append_erased<long>(std::string&, const void*);
extern template void append_erased<unsigned long>(std::string&, const void*);
extern template void append_erased<double>(std::string&, const void*);
extern template void append_erased<const char*>(std::string&, const void*);
extern template void append_erased<std::string>(std::string&, const void*);
extern template void append_erased<std::string_view>(std::string&, const void*);
extern template void append_erased<std::filesystem::path>(std::string&, const void*);
#endif

/// A reference to a string, a number, a path or anything that has a `to_string`. With the types erased,
/// hundreds of messages share one function, which saves a second of compile time.
class Piece {
 public:
  Piece(const char* literal) : value_(literal), append_(&append_literal) {}  // NOLINT(*-explicit-*)

  template <class Value>
    requires(!std::is_array_v<Value>)
  Piece(const Value& value) : value_(&value), append_(&append_erased<Value>) {}  // NOLINT(*-explicit-*)

  static std::string join(std::initializer_list<Piece> pieces);

 private:
  static void append_literal(std::string& out, const void* literal);

  const void* value_;
  void (*append_)(std::string&, const void*);
};

template <class... Pieces>
MILLRACE_INLINE std::string text(const Pieces&... pieces) {
  return Piece::join({pieces...});
}

/// The items of a range, with `separator` between them.
template <class Range>
[[gnu::cold]] std::string joined(const Range& items, std::string_view separator = ", ") {
  std::string out;
  std::string_view before;
  for (const auto& item : items) {
    out += before;
    append(out, item);
    before = separator;
  }
  return out;
}

/// Like `joined`, but for messages: past `most` items it ends with, for example, ", and 19980 more".
template <class Range>
[[gnu::cold]] std::string abridged(const Range& items, std::size_t most = 20) {
  std::string out;
  std::size_t count = 0;
  for (const auto& item : items) {
    if (++count > most) continue;
    if (count > 1) out += ", ";
    append(out, item);
  }
  return count > most ? text(out, ", and ", count - most, " more") : out;
}

/// For a message about two texts that differ: `words` if it is short, and else the part where it departs from `other`.
std::string excerpt(std::string_view words, std::string_view other);

/// A size such as "812 B" or "3.4 MiB".
std::string byte_size(std::size_t bytes);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/text.ipp>
#endif
