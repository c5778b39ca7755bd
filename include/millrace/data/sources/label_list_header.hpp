#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <millrace/core/function_ref.hpp>
#include <millrace/io/csv_header.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// Finds the header of a label list. Only .ipp files include this header.
namespace millrace::detail {

/// A list holds words from top to bottom, so its header is sought above the first row that names a file. The rows
/// between the two may name files that are missing, and must not pass for titles.
class LabelHeaderSearch {
 public:
  [[gnu::cold]] LabelHeaderSearch(const CsvFile& file, FunctionRef<bool(std::string_view)> names_file)
      : file_(file), rows_(file.sample) {
    for (; first_ < rows_.size(); ++first_) {
      const CsvRow& row = rows_[first_];
      if (row.is_comment || row.filled < 2 || row.line < to_size(file.options.data_line.value_or(0))) continue;
      for (column_ = row.filled; column_-- > 0;) {  // from the right, because row numbers can match files too
        if (names_file(row[column_])) return;
      }
    }
  }

  bool found_file() const { return first_ < rows_.size(); }

  [[gnu::cold]] CsvHeader find() const {
    if (file_.options.header_line == no_header) return {};
    if (file_.options.header_line) return with_units(0);
    if (const auto row = HeaderSearch(file_).row_with(file_.options.columns)) return with_units(*row);
    for (std::size_t i = 0; i < first_; ++i) {
      if (rows_[i].filled > 1 && rows_[i].filled + 1 >= width() && has_usual_headings(rows_[i])) return with_units(i);
    }
    std::optional<std::size_t> best;
    for (std::size_t i = 0; i < first_ && !(is_written_like_file(rows_[i]) && resembles_data(rows_[i])); ++i) {
      if (!rows_[i].is_comment && (!best || rows_[*best].filled < width() || rows_[i].follows_gap)) best = i;
    }
    if (!best) return {};
    CsvHeader header = with_units(*best);
    const CsvRow& row = rows_[*best];
    if (resembles_data(row) ||
        (is_written_like_file(row) && !is_pandas_header(row) && !has_cell(row, suggests_heading)))
      header.doubt = HeaderSearch::doubt(row, "the header, but it could name a missing file");
    return header;
  }

 private:
  std::size_t width() const { return rows_[first_].filled; }

  [[gnu::cold]] bool has_usual_headings(const CsvRow& row) const {
    const auto is_label = [](std::string_view cell) {
      return is_one_of(lower_case(cell), {"label", "class", "category"});
    };
    return has_cell(row, is_label) || is_one_of(lower_case(row[column_]), {"file", "filename", "id", "image", "path"});
  }

  [[gnu::cold]] bool is_pandas_header(const CsvRow& row) const {
    return !is_whole(rows_[first_][column_]) && is_default_names(row, row[0].empty() ? 1 : 0);
  }

  [[gnu::cold]] static bool suggests_heading(std::string_view cell) {
    constexpr std::array words{"file", "name", "path", "image", "img", "label", "class"};
    const std::string heading = lower_case(cell);
    const auto is_in_heading = [&](const char* word) { return heading.find(word) != std::string::npos; };
    return heading.ends_with("id") || std::any_of(words.begin(), words.end(), is_in_heading);
  }

  /// Whether the row is as wide as the list, and has an extension in the files' column just if the first file has one.
  [[gnu::cold]] bool is_written_like_file(const CsvRow& row) const {
    const auto has_extension = [&](const CsvRow& any) { return any[column_].find('.') != std::string_view::npos; };
    return !row.is_comment && row.cells.size() >= width() && !row[column_].empty() && row.filled > 1 &&
           has_extension(row) == has_extension(rows_[first_]);
  }

  /// Whether a row of the list's width has a digit or a folder in the file's name, or a label that turns up further
  /// down.
  [[gnu::cold]] bool resembles_data(const CsvRow& row) const {
    if (row.is_comment || row.filled < width() || is_pandas_header(row)) return false;
    if (row[column_].find_first_of("0123456789/\\") != std::string_view::npos) return true;
    for (const CsvRow& below : rows_.subspan(first_)) {
      for (std::size_t column = 0; column < row.filled; ++column) {
        if (!row[column].empty() && row[column] == below[column]) return true;
      }
    }
    return false;
  }

  [[gnu::cold]] CsvHeader with_units(std::size_t header) const {
    std::size_t end = header + 1;
    const auto is_units = [&](const CsvRow& row) {
      return !row.is_comment && row.filled > 1 && !is_written_like_file(row) && !resembles_data(row);
    };
    while (end < first_ && is_units(rows_[end])) ++end;
    return {rows_.subspan(header, end - header)};
  }

  const CsvFile& file_;
  std::span<const CsvRow> rows_;
  std::size_t first_ = 0;   // the first row that names a file, even if that file is missing
  std::size_t column_ = 0;  // where it does so
};

}  // namespace millrace::detail
