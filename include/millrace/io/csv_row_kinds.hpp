#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <millrace/io/csv_numbers.hpp>
#include <millrace/io/csv_rows.hpp>
#include <span>
#include <string>
#include <string_view>

// The signs by which titles, headers, data and totals are told apart. Only .ipp files include this header.
namespace millrace::detail {

inline bool is_word(std::string_view cell) { return !is_missing(cell) && !looks_numeric(cell); }

/// Whether a cell holds a sign such as "?" or "--", or a spreadsheet's error such as "#DIV/0!", in place of a value.
inline bool is_placeholder(std::string_view cell) {
  return cell.find_first_not_of("?-.*") == std::string_view::npos || (cell.starts_with('#') && cell.ends_with('!'));
}

inline bool is_whole(std::string_view cell) { return !cell.empty() && std::all_of(cell.begin(), cell.end(), is_digit); }

[[gnu::cold]] inline bool has_cell(const CsvRow& row, bool (*is_it)(std::string_view)) {
  return std::any_of(row.cells.begin(), row.cells.end(), [&](const CsvCell& cell) { return is_it(cell.text); });
}

inline bool has_number(const CsvRow& row) { return has_cell(row, looks_numeric); }

inline bool has_whole_number(const CsvRow& row) { return has_cell(row, is_whole); }

inline bool is_words(const CsvRow& row) { return !has_number(row) && has_cell(row, is_word); }

/// Whether each cell has quotes that it does not need for a decimal comma.
[[gnu::cold]] inline bool is_all_quoted(const CsvRow& row) {
  return std::all_of(row.cells.begin(), row.cells.end(),
                     [](const CsvCell& cell) { return cell.quoted && cell.text.find(',') == std::string_view::npos; });
}

/// Whether the first cell that is not missing holds a number, a date or a time.
[[gnu::cold]] inline bool starts_with_value(const CsvRow& row) {
  for (const CsvCell& cell : row.cells) {
    if (is_missing(cell.text)) continue;
    return looks_numeric(cell.text) ||
           (is_digit(cell.text[0]) && cell.text.find_first_of("-/:.") != std::string_view::npos &&
            std::count_if(cell.text.begin(), cell.text.end(), is_digit) >= 3);
  }
  return false;
}

/// Whether the cells from `first` on are 0, 1, 2 and so on, as pandas names columns by default.
[[gnu::cold]] inline bool is_default_names(const CsvRow& row, std::size_t first) {
  for (std::size_t column = first; column < row.cells.size(); ++column) {
    if (row[column] != digits(column - first)) return false;
  }
  return first < row.cells.size();
}

/// Whether the cells from `first` on are whole numbers that rise, as years and channel numbers do.
[[gnu::cold]] inline bool counts_up(const CsvRow& row, std::size_t first) {
  for (std::size_t column = first; column < row.filled; ++column) {
    if (!is_whole(row[column]) || (column > first && !natural_less(row[column - 1], row[column]))) return false;
  }
  return true;
}

/// Whether a cell is a label that spreadsheets give to a summary of the rows above it.
[[gnu::cold]] inline bool is_summary_label(std::string_view cell) {
  const std::string label = lower_case(cell.substr(0, cell.find_last_not_of(": ") + 1));
  return label.starts_with("total ") || label.ends_with(" total") ||
         is_one_of(label, {"total", "totals", "subtotal", "sum", "mean", "average", "avg", "all", "overall", "summe",
                           "gesamt", "ergebnis", "totale", "totaal", "somme", "suma"});
}

struct CsvWidth {
  std::size_t cells = 0;   // the most common number of cells in a row
  std::size_t filled = 0;  // the most that any such row fills. Separators at the end of every row do not count.
};

/// Measures the rows that are not comments, and that `counts` accepts.
[[gnu::cold]] inline CsvWidth usual_width(std::span<const CsvRow> rows, bool (*counts)(const CsvRow&) = nullptr) {
  struct Tally {
    std::size_t rows = 0;
    std::size_t filled = 0;
  };
  std::map<std::size_t, Tally> by_cells;
  for (const CsvRow& row : rows) {
    if (row.is_comment || (counts != nullptr && !counts(row))) continue;
    Tally& tally = by_cells[row.cells.size()];
    tally = {tally.rows + 1, std::max(tally.filled, row.filled)};
  }
  CsvWidth usual;
  std::size_t most = 0;
  for (const auto& [cells, tally] : by_cells) {
    if (tally.rows < most) continue;
    most = tally.rows;
    usual = {cells, tally.filled};
  }
  return usual;
}

}  // namespace millrace::detail
