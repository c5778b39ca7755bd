#pragma once

#include <filesystem>
#include <millrace/core/linkage.hpp>
#include <millrace/core/tensor.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

namespace detail {

/// Quotes a cell. Text that a spreadsheet would take for a formula gets an apostrophe before it.
std::string csv_text(std::string_view words);

/// Writes a number with all its digits, or nothing for NaN.
std::string csv_number(double value);

}  // namespace detail

/// Writes rows x columns under a heading for each column, with all their digits. NaN gives an empty cell.
/// `read_csv` with `allow_missing` reads the same table back.
void write_csv(const Tensor<double>& table, const std::filesystem::path& file,
               const std::vector<std::string>& headings);

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/io/write_csv.ipp>
#endif
