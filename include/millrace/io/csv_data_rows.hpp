#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <millrace/io/csv_table.hpp>
#include <string>
#include <string_view>
#include <utility>

// Streams the rows of a table of numbers. Only .ipp files include this header.
namespace millrace::detail {

/// Gives the rows below the header one by one, and keeps account of those that it leaves out.
class CsvDataRows {
 public:
  [[gnu::cold]] CsvDataRows(const CsvFile& file, const CsvTable& table)
      : file_(file), table_(table), scanner_(table.rows()) {
    const std::size_t footer = to_size(file.options.footer_rows.value_or(0));
    if (footer == 0) return;
    std::size_t count = 0;
    for (CsvScanner all = scanner_; all.next(row_);) count += holds_data(row_) ? 1U : 0U;
    rows_left_ = count - std::min(count, footer);
  }

  /// Returns the next row, which lasts until the next call, or null at the end. A row of bare separators is a gap.
  const CsvRow* next() {
    while (rows_left_ > 0 && scanner_.next(row_)) {
      if (holds_data(row_)) return accept();
      if (row_.is_comment) {
        const bool may_be_header = accepted_ == 0 && !table_.has_header();
        if (!may_be_header && row_.cells.size() == table_.width() && has_number(row_)) comments_.add(row_);
      } else if (!file_.options.skip_empty_rows && is_gap()) {
        if (file_.options.allow_missing && !row_.is_blank()) return &row_;
        (row_.is_blank() ? blank_lines_ : empty_rows_).add(row_);
      }
    }
    return nullptr;
  }

  /// Warns of what was left out or is doubtful. Call it after the last row.
  [[gnu::cold]] void warn() const {
    const CsvOptions& options = file_.options;
    if (empty_rows_.count > 0) {
      warn_file("csv-empty-rows", file_.path, empty_rows_.count, " empty row(s) were skipped, from line ",
                empty_rows_.first_line, " on; set allow_missing to read them as NaN, or skip_empty_rows");
    }
    if (blank_lines_.count > 0) {
      warn_file("csv-empty-rows", file_.path, blank_lines_.count, " blank line(s) were skipped, from line ",
                blank_lines_.first_line, " on; write NA on those that are gaps, or set skip_empty_rows");
    }
    if (rows_below_data_.count > 0 && options.allow_missing && !options.last_gaps) {
      warn_file("csv-last-gaps", file_.path, rows_below_data_.count, " empty row(s) below the data were ignored, from ",
                "line ", rows_below_data_.first_line, " on; set last_gaps to true to read them as NaN, or to false");
    }
    if (comments_.count > 0 && !options.comments) {
      warn_file("csv-comments", file_.path, comments_.count, " comment(s) that look like rows were skipped, from line ",
                comments_.first_line, " on; set comments to true, or to false to read them");
    }
    if (most_cells_ < table_.width() && !options.short_rows) {
      warn_file("csv-short-rows", file_.path, "it has ", table_.width(), " columns, but no row has more than ",
                most_cells_, " cells, so the last columns were taken to be empty; quote any heading that holds the ",
                "delimiter, or set short_rows");
    }
    if (options.footer_rows) return;
    warn_of_totals();
    if (footer_.count > 0 && most_cells_ > 1 && !options.short_rows) {
      warn_file("csv-footer", file_.path, "its last ", footer_.count, " row(s), from line ", footer_.first_line,
                " on, have only one cell, but were read as data; set footer_rows to ", footer_.count,
                " to leave them out, or to 0 to keep them");
    }
  }

 private:
  struct Tally {
    void add(const CsvRow& row) {
      if (count++ == 0) first_line = row.line;
    }

    std::size_t count = 0;
    std::size_t first_line = 0;
  };

  static bool holds_data(const CsvRow& row) { return row.filled > 0 && !row.is_comment; }

  const CsvRow* accept() {
    table_.check(row_);
    if (file_.delimiter == ' ' && row_.cells.size() < table_.width() && !file_.options.short_rows) {
      file_.fail_at(
          row_, "it has ", row_.cells.size(), " cells, but the table has ", table_.width(),
          " columns, and spaces do not show which is missing; quote any heading that holds a space, write NA ",
          "in the gaps, or set short_rows if rows lack their last cells");
    }
    most_cells_ = std::max(most_cells_, row_.cells.size());
    if (row_.cells.size() == 1) {
      footer_.add(row_);
    } else {
      footer_ = {};
    }
    last_rows_[accepted_++ % last_rows_.size()] = {row_.source, row_.line};
    --rows_left_;
    return &row_;
  }

  /// Whether the current row, which holds nothing, could be a row of missing values.
  bool is_gap() {
    if (row_.is_blank()) {  // as a row of gaps looks in one column, or between spaces
      if (row_.source.size() + 1 != table_.width() || (table_.width() > 1 && file_.delimiter != ' ')) return false;
    } else if (row_.cells[0].quoted && (row_.cells.size() == 1 || !row_.cells[1].quoted)) {
      return true;  // pandas and write_csv mark a gap in this way, so it counts even at the end
    }
    if (is_above_data()) return true;
    if (row_.is_blank()) return false;
    rows_below_data_.add(row_);  // Spreadsheets write rows that were never used in the same way.
    return file_.options.last_gaps == true;
  }

  bool is_above_data() {
    if (row_.line >= next_data_line_) {
      CsvScanner ahead = scanner_;
      next_data_line_ = std::string::npos;
      for (CsvRow row; next_data_line_ == std::string::npos && ahead.next(row);) {
        if (holds_data(row)) next_data_line_ = row.line;
      }
    }
    return next_data_line_ != std::string::npos;
  }

  /// Looks at the last rows for a label such as "Total", unless that is a usual value in its column.
  [[gnu::cold]] void warn_of_totals() const {
    CsvRow row;
    for (std::size_t from_end = std::min(last_rows_.size(), accepted_ - 1); from_end > 0 && accepted_ > 0; --from_end) {
      const auto& [source, line] = last_rows_[(accepted_ - from_end) % last_rows_.size()];
      CsvScanner(source, file_.delimiter, false).next(row);
      for (std::size_t column = 0; column < row.filled; ++column) {
        const auto has_it_above = [&, last = line](const CsvRow& other) {
          return other.line < last && other[column] == row[column];
        };
        if (!is_summary_label(row[column]) || std::any_of(table_.sample().begin(), table_.sample().end(), has_it_above))
          continue;
        return warn_file("csv-totals", file_.path, "line ", line, " is named \"", row[column], "\", but was read as ",
                         "data; set footer_rows to ", from_end, " to leave it out, or to 0 to keep it");
      }
    }
  }

  const CsvFile& file_;
  const CsvTable& table_;
  CsvScanner scanner_;
  CsvRow row_;
  std::size_t rows_left_ = std::string::npos;  // above the footer
  std::size_t accepted_ = 0;
  std::size_t most_cells_ = 0;
  std::array<std::pair<std::string_view, std::size_t>, 4> last_rows_{};  // their text and line
  std::size_t next_data_line_ = 0;  // below a run of empty rows, so that each run is searched once
  Tally empty_rows_;
  Tally rows_below_data_;
  Tally blank_lines_;
  Tally comments_;
  Tally footer_;  // the latest run of rows with a single cell, such as "End of report"
};

}  // namespace millrace::detail
