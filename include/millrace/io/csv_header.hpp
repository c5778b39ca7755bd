#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <millrace/io/csv_file.hpp>
#include <millrace/io/csv_names.hpp>
#include <millrace/io/csv_row_kinds.hpp>
#include <optional>
#include <span>
#include <string>
#include <utility>

// Finds the header among a file's first rows. Only .ipp files include this header.
namespace millrace::detail {

/// The rows that stand between a file's titles and its data.
struct CsvHeader {
  std::span<const CsvRow> rows{};  // the names of the columns, and then any units. It is empty if there is no header.
  std::string doubt{};             // the warning to give if the choice was a guess
};

class HeaderSearch {
 public:
  [[gnu::cold]] explicit HeaderSearch(const CsvFile& file) : file_(file), rows_(file.sample) {
    width_ = usual_width(rows_, starts_with_value);
    if (width_.cells == 0) width_ = usual_width(rows_, has_number);
    if (width_.cells == 0) width_ = usual_width(rows_);
  }

  /// Finds the header of a table of numbers.
  [[gnu::cold]] CsvHeader find() const {
    if (file_.options.header_line == no_header) return {};
    if (file_.options.header_line) return with_units(0);
    if (const auto row = row_with(file_.options.columns)) return with_units(*row);
    const Choice choice = choose({});
    const std::size_t first = choice.first_values;
    const bool has_no_words = !choice.header || fit(*choice.header) == Fit::poor;
    if (first > 0 && first < rows_.size() && is_numbered_header(first - 1) &&
        (has_no_words || !rows_[first - 1].cells[0].quoted)) {
      const CsvRow& row = rows_[first - 1];
      return with_units(first - 1, counts_up(row, 1) ? "" : doubt(row, "the header, but it holds numbers"));
    }
    if (has_no_words && first + 1 < rows_.size() && (!choice.header || *choice.header + 1 == first) &&
        is_numeric_header(rows_[first], rows_[first + 1]))
      return with_units(first);
    if (choice.header) return with_units(*choice.header);
    if (first > 0 && numbers_columns_above_row_names(rows_[0])) return with_units(0);
    if (!file_.options.data_line && first + 1 < rows_.size() && could_be_header(first))
      return {.doubt = doubt(rows_[first], "data, but it could be a header of numbers")};
    return {};
  }

  /// The row that holds all the names.
  std::optional<std::size_t> row_with(std::span<const std::string> names) const {
    return names.empty() ? std::nullopt : choose(names).header;
  }

  [[gnu::cold]] static std::string doubt(const CsvRow& row, const char* reading) {
    return text("line ", row.line, ", ", quoted_start(row.source), ", was taken for ", reading,
                "; set header_line to the header's line, or to 0 if there is none");
  }

 private:
  /// How well a row's width suits a header. A close fit has too many names, or leaves out one for the row names.
  enum class Fit : std::uint8_t { poor, close, exact };

  struct Choice {
    std::optional<std::size_t> header;
    std::size_t first_values;  // the row that ended the search, because it is plainly data
  };

  [[gnu::cold]] Fit fit(std::size_t index) const {
    const CsvRow& row = rows_[index];
    std::size_t names = row.filled;
    while (names > 1 && is_missing(row[names - 1])) --names;
    if (names == width_.filled || (names > width_.filled && row.cells.size() == width_.cells)) return Fit::exact;
    return names + 1 >= width_.filled ? Fit::close : Fit::poor;
  }

  /// Goes down the rows until the data starts, and keeps the best candidate. Instruments write their settings above the
  /// header, so a candidate may replace one above some numbers, but only if rows that start with values follow it.
  [[gnu::cold]] Choice choose(std::span<const std::string> names) const {
    // A name such as "1" also turns up among the data, so its row must stand at the top of the table.
    const bool numeric_names = std::all_of(names.begin(), names.end(), looks_numeric);  // or no names
    std::optional<std::size_t> best;
    std::optional<std::size_t> above_numbers;
    bool apart = false;  // a gap or a number stands between `best` and this row
    for (std::size_t i = 0; i < rows_.size() && is_above_data_line(i); ++i) {
      const CsvRow& row = rows_[i];
      apart = apart || row.follows_gap;
      const bool is_candidate =
          names.empty() ? !row.is_comment && is_words(row) && !(best && starts_with_value(row))
                        : holds_names(row, names) && (!numeric_names || is_block_start(i) || tops_values(i));
      if (is_candidate && (!best || replaces(i, *best, apart))) {
        best = i;
        apart = has_number(row);
      } else if (!row.is_comment) {
        if (starts_data(row, best, numeric_names)) return {best, i};
        if (!best || !has_number(row)) continue;
        apart = true;
        if (!above_numbers && fit(*best) != Fit::poor) above_numbers = best;
      }
    }
    return {above_numbers && !file_.options.data_line ? above_numbers : best, rows_.size()};
  }

  /// Whether the search can end at this row. Names that are words are sought further, until a row holds them.
  [[gnu::cold]] bool starts_data(const CsvRow& row, std::optional<std::size_t> header, bool numeric_names) const {
    if (!starts_with_value(row)) return false;
    if (header && fit(*header) == Fit::exact && !rows_[*header].is_comment) return true;
    return row.filled >= width_.filled && (header || numeric_names);
  }

  /// Of two equally good rows that stand together, the first holds the names and the second the units.
  [[gnu::cold]] bool replaces(std::size_t later, std::size_t earlier, bool apart) const {
    if (rows_[later].is_comment) return rows_[earlier].is_comment && fit(later) >= fit(earlier);
    if (has_number(rows_[later]))
      return (fit(earlier) == Fit::poor || (has_number(rows_[earlier]) && !starts_with_value(rows_[earlier]))) &&
             tops_values(later);
    if (rows_[earlier].is_comment) return true;
    if (rows_[later].source == rows_[earlier].source) return false;
    return fit(later) > fit(earlier) || (fit(later) == fit(earlier) && (apart || fit(later) == Fit::poor));
  }

  bool is_above_data_line(std::size_t i) const {
    return !file_.options.data_line || rows_[i].line < to_size(*file_.options.data_line);
  }

  /// Whether no row of the table's width stands directly above this one.
  [[gnu::cold]] bool is_block_start(std::size_t i) const {
    return i == 0 || rows_[i].follows_gap || rows_[i - 1].is_comment || fit(i - 1) != Fit::exact;
  }

  /// Whether values follow this row, and it differs from them.
  [[gnu::cold]] bool tops_values(std::size_t i) const {
    return i + 1 < rows_.size() && starts_with_value(rows_[i + 1]) &&
           (!starts_with_value(rows_[i]) || could_be_header(i));
  }

  /// Recognises a header such as "time,1,2,3", whose first cell is a word above a column of numbers.
  [[gnu::cold]] bool is_numbered_header(std::size_t i) const {
    const CsvRow& row = rows_[i];
    return !row.is_comment && fit(i) == Fit::exact && is_block_start(i) && is_word(row[0]) && has_number(row) &&
           !is_placeholder(row[0]) && !is_digit(row[0][0]);
  }

  /// Recognises pandas' default names above an index, and quoted numbers above bare ones.
  [[gnu::cold]] static bool is_numeric_header(const CsvRow& row, const CsvRow& next) {
    if (!row[0].empty()) return is_all_quoted(row) && !next.cells[0].quoted;
    const bool may_be_data = row.cells.size() == 2 && next[0] != "0" && !is_word(next[0]);  // a gap, and a zero
    return !next[0].empty() && ((is_default_names(row, 1) && !may_be_data) || is_all_quoted(row));
  }

  [[gnu::cold]] bool numbers_columns_above_row_names(const CsvRow& row) const {
    return !row.is_comment && row.cells.size() + 1 == width_.cells && (is_default_names(row, 0) || is_all_quoted(row));
  }

  /// Whether a first row of numbers is pandas' default names, or counts up in whole numbers above mostly fractions.
  [[gnu::cold]] bool could_be_header(std::size_t first) const {
    const CsvRow& row = rows_[first];
    const auto below = rows_.subspan(first + 1);
    if (row.filled > 1 && is_default_names(row, 0)) return true;
    return (row.filled > 1 || row[0] == "0") && counts_up(row, 0) &&
           2 * std::count_if(below.begin(), below.end(), has_whole_number) <= std::ssize(below);
  }

  /// Whether a row holds words, and no numbers, in the columns that have numbers further down.
  [[gnu::cold]] bool is_units(std::size_t i) const {
    const CsvRow& row = rows_[i];
    if (row.is_comment || starts_with_value(row)) return false;
    const auto below = rows_.subspan(i + 1);
    bool has_unit = false;
    for (std::size_t column = 0; column < row.filled; ++column) {
      const auto has_number_here = [&](const CsvRow& other) {
        return !other.is_comment && looks_numeric(other[column]);
      };
      const bool is_sign = is_placeholder(row[column]) && row[column] != "-";  // a dash can stand for no unit
      if (is_missing(row[column]) || is_sign || file_.is_marker(row[column]) ||
          std::none_of(below.begin(), below.end(), has_number_here))
        continue;
      if (looks_numeric(row[column])) return false;
      has_unit = true;
    }
    return has_unit;
  }

  [[gnu::cold]] CsvHeader with_units(std::size_t header, std::string doubt = {}) const {
    std::size_t end = header + 1;
    while (end < rows_.size() && (file_.options.data_line ? is_above_data_line(end) : is_units(end))) ++end;
    return {rows_.subspan(header, end - header), std::move(doubt)};
  }

  const CsvFile& file_;
  std::span<const CsvRow> rows_;
  CsvWidth width_;
};

}  // namespace millrace::detail
