#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <filesystem>
#include <millrace/core/os/files.hpp>
#include <millrace/io/write_csv.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

namespace detail {

MILLRACE_HOT_API std::string csv_text(std::string_view words) {
  std::string cell = words.find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
  for (const char letter : words) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

MILLRACE_HOT_API std::string csv_number(double value) { return std::isnan(value) ? "" : digits(value); }

}  // namespace detail

MILLRACE_API void write_csv(const Tensor<double>& table, const std::filesystem::path& file,
                            const std::vector<std::string>& headings) {
  if (table.shape().rank() != 2 || table.shape()[1] != std::ssize(headings))
    detail::fail<ShapeError>("a table of ", table.shape(), " cannot have ", headings.size(), " headings");
  std::string out;
  const auto after = [&](std::size_t cell) { return (cell + 1) % headings.size() == 0 ? '\n' : ','; };
  for (std::size_t i = 0; i < headings.size(); ++i) out += detail::csv_text(headings[i]) + after(i);
  const auto is_gap = [](double value) { return std::isnan(value); };
  for (std::size_t i = 0; i < table.size(); ++i) {
    // Readers skip a blank line, and bare separators at the end. Quotes show that a row of gaps is meant.
    if (i % headings.size() == 0 && std::all_of(&table[i], &table[i] + headings.size(), is_gap)) out += "\"\"";
    out += detail::csv_number(table[i]) + after(i);
  }
  detail::os::write_file(file, out);
}

}  // namespace millrace
