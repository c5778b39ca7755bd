#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::detail {

/// The number of characters in UTF-8 text.
std::size_t display_width(std::string_view cell);

/// Rows of cells as aligned lines. The first `left_columns` columns are flush left, the rest flush right.
std::string table(const std::vector<std::vector<std::string>>& rows, std::size_t left_columns);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/table.ipp>
#endif
