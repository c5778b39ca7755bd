#pragma once

#include <algorithm>
#include <millrace/core/linkage.hpp>
#include <millrace/core/printable.hpp>
#include <millrace/core/table.hpp>

namespace millrace::detail {

MILLRACE_API std::size_t display_width(std::string_view cell) {
  return static_cast<std::size_t>(
      std::count_if(cell.begin(), cell.end(), [](char c) { return (static_cast<unsigned char>(c) & 0xC0U) != 0x80U; }));
}

MILLRACE_API std::string table(const std::vector<std::vector<std::string>>& rows, std::size_t left_columns) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], display_width(printable(row[i])));
  }
  std::string out;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      const std::size_t gap = widths[i] - display_width(cell);
      out.append((i > 0 ? 2 : 0) + (i < left_columns ? 0 : gap), ' ');
      out += cell;
      out.append(i < left_columns && i + 1 < row.size() ? gap : 0, ' ');
    }
    out += '\n';
  }
  return out;
}

}  // namespace millrace::detail
