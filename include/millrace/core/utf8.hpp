#pragma once

#include <millrace/core/linkage.hpp>
#include <string_view>

// Decodes and validates UTF-8. These functions never throw, because error messages are escaped with their help.
namespace millrace::detail {

/// Removes the first code point of UTF-8 text, and returns it. For invalid UTF-8, it removes nothing and returns
/// 0xFFFFFFFF.
char32_t take_character(std::string_view& rest);

bool is_utf8(std::string_view bytes);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/utf8.ipp>
#endif
