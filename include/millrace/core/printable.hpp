#pragma once

#include <millrace/core/linkage.hpp>
#include <string>
#include <string_view>

// The names of files and classes can hold anything, and a terminal obeys the escape sequences in what it prints.
namespace millrace::detail {

/// Shows each control character, and each byte that is not UTF-8, as an escape such as `\x1b`.
std::string printable(std::string_view words);

/// Like `printable`, but keeps the line feeds of a message that has several lines.
std::string printable_lines(std::string_view lines);

}  // namespace millrace::detail

namespace millrace {

/// Makes a name safe to print: control characters, and bytes that are not UTF-8, become escapes such as `\x1b`.
using detail::printable;  // NOLINT(misc-unused-using-decls)

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/printable.ipp>
#endif
