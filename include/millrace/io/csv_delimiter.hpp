#pragma once

#include <algorithm>
#include <cstddef>
#include <millrace/io/csv_names.hpp>
#include <millrace/io/csv_numbers.hpp>
#include <millrace/io/csv_rows.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Finds a file's delimiter. Only .ipp files include this header.
namespace millrace::detail {

/// How much the first rows look like a table when they are split at one delimiter.
class DelimiterFit {
 public:
  [[gnu::cold]] DelimiterFit(std::string_view source, char delimiter, std::span<const std::string> names) {
    const std::vector<CsvRow> sample = sample_rows(CsvScanner(source, delimiter, true), 200);
    std::size_t rows = 0;
    std::size_t split = 0;
    std::size_t run = 0;
    std::size_t width = 0;  // of the row above, or 0 if it was not split cleanly
    for (const CsvRow& row : sample) {
      has_names_ = has_names_ || holds_names(row, names);
      if (row.is_comment) continue;
      const bool is_split = row.cells.size() > 1 && !row.open_quote;
      ++rows;
      split += is_split ? 1 : 0;
      const std::size_t numbers = is_split ? count_numbers(row) : 0;
      // Titles may outnumber the rows, so the last row counts by itself. Prose has spaces too, so they need more proof.
      splits_ = 2 * split > rows || (is_split && (delimiter == ' ' ? numbers == row.cells.size() : split > 1));
      const bool is_clean = is_split && !row.misquoted && (delimiter != ' ' || !has_other_delimiter(row));
      const bool follows_short_header = run == 1 && row.cells.size() == width + 1;
      run = is_clean ? 1 + (row.cells.size() == width || follows_short_header ? run : 0) : 0;
      width = is_clean ? row.cells.size() : 0;
      longest_run_ = std::max(longest_run_, run);
    }
  }

  bool splits() const { return splits_; }

  /// The names decide. Otherwise a delimiter must do better in one respect, and no worse in the other.
  bool beats(const DelimiterFit& other) const {
    if (has_names_ != other.has_names_) return has_names_;
    return longest_run_ >= other.longest_run_ && numeric_bytes_ >= other.numeric_bytes_ &&
           longest_run_ + numeric_bytes_ > other.longest_run_ + other.numeric_bytes_;
  }

 private:
  [[gnu::cold]] std::size_t count_numbers(const CsvRow& row) {
    std::size_t count = 0;
    for (const CsvCell& cell : row.cells) {
      if (!looks_numeric(cell.text)) continue;
      ++count;
      numeric_bytes_ += cell.text.size();
    }
    return count;
  }

  [[gnu::cold]] static bool has_other_delimiter(const CsvRow& row) {
    return std::any_of(row.cells.begin(), row.cells.end(), [](const CsvCell& cell) {
      return !cell.quoted && cell.text.find_first_of("\t;|,") != std::string_view::npos && !looks_numeric(cell.text);
    });
  }

  bool splits_ = false;
  bool has_names_ = false;
  std::size_t longest_run_ = 0;  // of rows with equally many cells
  std::size_t numeric_bytes_ = 0;
};

/// Commas and spaces come last, because numbers and notes hold them too. An earlier delimiter wins a tie.
[[gnu::cold]] inline char guess_delimiter(std::string_view source, std::span<const std::string> names) {
  std::optional<DelimiterFit> best;
  char chosen = ',';
  for (const char delimiter : {'\t', ';', '|', ',', ' '}) {
    if (source.substr(0, std::size_t{1} << 20U).find(delimiter) == std::string_view::npos) continue;
    const DelimiterFit fit(source, delimiter, names);
    if (!fit.splits() || (best && !fit.beats(*best))) continue;
    best = fit;
    chosen = delimiter;
  }
  if (best) return chosen;
  for (const char delimiter : {'\t', ';', '|'}) {
    if (source.substr(0, 4096).find(delimiter) != std::string_view::npos) return delimiter;
  }
  return ',';
}

}  // namespace millrace::detail
