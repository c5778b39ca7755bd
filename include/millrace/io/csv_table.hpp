#pragma once

#include <algorithm>
#include <cstddef>
#include <millrace/io/csv_file.hpp>
#include <millrace/io/csv_header.hpp>
#include <millrace/io/csv_names.hpp>
#include <millrace/io/csv_row_kinds.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// A table's shape, which is decided once, before its rows are read. Only .ipp files include this header.
namespace millrace::detail {

/// Says where the data starts, how many columns it has, and which heading belongs to which column.
class CsvTable {
 public:
  [[gnu::cold]] CsvTable(const CsvFile& file, CsvHeader header) : file_(file), header_(std::move(header)) {
    first_line_ = has_header() ? file.line_below(header_.rows.back()) : file.top_line;
    if (file.options.data_line) first_line_ = to_size(*file.options.data_line);
    sample_ = sample_rows(rows());
    std::erase_if(sample_, [](const CsvRow& row) { return row.is_comment; });
    usual_ = usual_width(sample_);
    width_ = usual_.filled;
    if (has_header()) align_header();
  }

  CsvScanner rows() const { return file_.rows_from(first_line_); }
  const std::vector<CsvRow>& sample() const { return sample_; }
  std::size_t width() const { return width_; }
  bool has_header() const { return !header_.rows.empty(); }

  /// The header as it is written. There must be one.
  const CsvRow& headings() const { return header_.rows[0]; }

  /// Whether the header starts at the second column, as R's does above row names.
  bool skips_first_column() const { return skipped_ == 1; }

  /// Whether that rests only on the header's width.
  bool guesses_row_names() const { return guesses_row_names_; }

  /// A column's name, which is empty if it has none.
  std::string_view heading(std::size_t column) const {
    return has_header() && is_aligned_ && column >= skipped_ ? headings()[column - skipped_] : std::string_view();
  }

  /// Whether there is a header, and it leaves this column without a name.
  bool is_unnamed(std::size_t column) const { return has_header() && is_aligned_ && heading(column).empty(); }

  /// Looks for a name in the header's rows, from the top.
  [[gnu::cold]] std::optional<std::size_t> find_column(std::string_view name) {
    for (std::size_t i = 0; i < header_.rows.size(); ++i) {
      if (i == names_.size()) names_.emplace_back(header_.rows[i]);
      const std::optional<std::size_t> found = names_[i].find(name);
      if (!found) continue;
      if (*found == CsvNames::several) file_.fail_at(header_.rows[i], "two columns are named \"", name, '"');
      if (!is_aligned_) {
        file_.fail_at(headings(), "it has ", headings().filled, " heading(s) for ", width_,
                      " columns; name them all, or set row_names to false if the headings start at the first column");
      }
      return *found + skipped_;
    }
    return std::nullopt;
  }

  [[gnu::cold]] std::size_t column(std::string_view name) {
    if (const auto found = find_column(name)) return *found;
    fail_file(
        file_.path, "it has no column named \"", name, "\"; ",
        has_header() ? "its columns are " + listed_headings() : "it has no header",
        file_.source.assumed_windows_1252() ? ". It was read as Windows-1252; set the encoding if that is wrong" : "",
        file_.options.header_line ? "" : ". If the header is on another line, set header_line");
  }

  [[gnu::cold]] std::string listed_headings() const {
    std::vector<std::string_view> names(headings().filled);
    for (std::size_t i = 0; i < names.size(); ++i) names[i] = headings()[i];
    return abridged(names);
  }

  /// Refuses a row whose cells cannot be matched with the columns.
  void check(const CsvRow& row) const {
    file_.check_quotes(row);
    if (row.filled > width_ || (guesses_row_names_ && row.cells.size() < width_)) {
      file_.fail_at(row, "it has ", std::max(row.filled, std::min(row.cells.size(), width_)),
                    " cells, but the table has ", width_, " columns");
    }
  }

  /// Gives the warnings for the guesses about the header. `by_name` says that a column was chosen by its name.
  [[gnu::cold]] void warn_of_guesses(bool by_name) const {
    if (!header_.doubt.empty()) warn_file("csv-header", file_.path, header_.doubt);
    if (header_.rows.size() > 1 && !file_.options.data_line) {
      warn_file("csv-units", file_.path, header_.rows.size() - 1, " row(s) below the header on line ", headings().line,
                " were taken for units and skipped, starting with ", quoted_start(header_.rows[1].source),
                "; set data_line to ", first_line_, " if the data starts on that line");
    }
    if (by_name && guesses_row_names_) {
      warn_file("csv-row-names", file_.path, "the header on line ", headings().line,
                " is one name short, so the first ",
                "column was taken for row names; set row_names to true, or to false if the last column lacks the name");
    }
    if (may_have_index_) {
      warn_file("csv-row-names", file_.path, "its rows end in a separator, and its first column counts from 0; that ",
                "column was read as data; set row_names to true if it is an index with no heading, or else to false");
    }
  }

 private:
  [[gnu::cold]] void align_header() {
    const CsvRow& header = headings();
    const std::optional<bool> row_names = file_.options.row_names;
    const auto is_longer = [&](const CsvRow& row) { return row.cells.size() > header.cells.size(); };
    const bool all_longer = !sample_.empty() && std::all_of(sample_.begin(), sample_.end(), is_longer);
    const bool one_short = usual_.cells == header.cells.size() + 1 || usual_.filled == header.filled + 1;
    // If the longer rows only end in a separator, they have no row names, unless R left its last column empty.
    const bool overflows = usual_.filled > header.filled;
    if (all_longer && one_short && row_names.value_or(overflows || has_row_numbers_of_r())) {
      skipped_ = 1;
      guesses_row_names_ = !row_names && !has_quotes_of_r();
    } else if (overflows && usual_.cells > header.cells.size() && row_names != false) {
      is_aligned_ = !all_longer;  // if only some rows are too long, they are at fault
      if (is_aligned_ && header.filled > 1) width_ = 0;
    } else if (all_longer && one_short && !row_names) {
      may_have_index_ = has_row_numbers_of_pandas();
    }
    width_ = std::max(width_, header.filled + skipped_);
  }

  /// R quotes its headings and row names, but not its numbers.
  [[gnu::cold]] bool has_quotes_of_r() const {
    const auto starts_quoted = [](const CsvRow& row) { return row.cells[0].quoted; };
    return starts_quoted(headings()) && std::all_of(sample_.begin(), sample_.end(), starts_quoted);
  }

  [[gnu::cold]] bool has_row_numbers_of_r() const {
    const CsvRow& first = sample_[0];
    return has_quotes_of_r() && first[0] == "1" && !first.cells[1].quoted;
  }

  [[gnu::cold]] bool has_row_numbers_of_pandas() const {
    std::size_t next = 0;
    return std::all_of(sample_.begin(), sample_.end(), [&](const CsvRow& row) { return row[0] == text(next++); });
  }

  const CsvFile& file_;
  CsvHeader header_;
  std::vector<CsvNames> names_;  // an index for each of the header's rows that has been searched
  std::size_t first_line_ = 1;
  std::vector<CsvRow> sample_;  // the first rows of data
  CsvWidth usual_;
  std::size_t width_ = 0;
  std::size_t skipped_ = 0;  // the columns to the left of the first heading
  bool is_aligned_ = true;   // false if the header is too short to tell which columns it names
  bool guesses_row_names_ = false;
  bool may_have_index_ = false;  // an index and an empty last column look like rows that end in a separator
};

}  // namespace millrace::detail
