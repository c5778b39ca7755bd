#pragma once

#include <millrace/core/linkage.hpp>
#include <string>
#include <string_view>

// The names of files, classes and columns, as people write them.
namespace millrace::detail {

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Orders by bytes, except that runs of digits count as numbers: "9" comes before "10". It ignores the locale.
bool natural_less(std::string_view a, std::string_view b);

/// Composes Latin letters with the combining accents that follow them, because macOS stores names decomposed.
std::string with_accents_joined(std::string_view words);

/// Returns UTF-8 with composed accents, so that names can be compared. Invalid UTF-8 is read as Windows-1252.
std::string as_utf8(std::string_view bytes);

/// Removes spaces, tabs and no-break spaces from both ends.
std::string_view trimmed(std::string_view words);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/names.ipp>
#endif
