#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <millrace/core/names.hpp>
#include <millrace/io/text_search.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Splits delimited text into rows and cells, one row at a time. Only .ipp files include this header.
namespace millrace::detail {

struct CsvCell {
  std::string_view text;  // trimmed, and without its quotes
  bool quoted = false;
};

/// One row. Its cells refer to the text that was split.
struct CsvRow {
  std::string_view operator[](std::size_t column) const {
    return column < cells.size() ? cells[column].text : std::string_view();
  }

  /// Whether the line holds nothing, not even a separator.
  bool is_blank() const { return filled == 0 && cells.size() == 1 && !cells[0].quoted; }

  std::string_view source;  // the row as it is written
  std::size_t line = 0;     // the line on which it starts, from 1
  std::vector<CsvCell> cells;
  std::size_t filled = 0;                               // the number of cells, without the empty ones at the end
  bool is_comment = false;                              // it starts with "# ", and the cells are what follows that
  bool misquoted = false;                               // a cell goes on after its closing quote
  bool open_quote = false;                              // a stray quote has swallowed the lines below
  bool follows_gap = false;                             // in a sample: an empty row stands above it
  std::vector<std::unique_ptr<std::string>> rewritten;  // the text of the cells that had quotes inside
};

/// A position in delimited text. A space as the delimiter stands for any run of spaces.
class CsvScanner {
 public:
  CsvScanner(std::string_view source, char delimiter, bool comments, std::size_t line = 1)
      : rest_(source), delimiter_(delimiter), comments_(comments), line_(line) {}

  /// Reads the next row into `row`, whose memory it reuses. Returns false at the end.
  bool next(CsvRow& row) {
    if (rest_.empty()) return false;
    const std::string_view start = rest_;
    row.line = line_;
    row.is_comment = comments_ && rest_.starts_with("# ");
    if (row.is_comment) {
      CsvScanner(take_until('\n').substr(2), delimiter_, false).split(row);
      row.open_quote = false;
    } else {
      split(row);
    }
    row.source = start.substr(0, start.size() - rest_.size());
    end_line();
    return true;
  }

  /// Moves down to the start of a line, whatever the lines above it hold.
  void skip_to(std::size_t line) {
    while (line_ < line && !rest_.empty()) {
      take_until('\n');
      end_line();
    }
  }

  std::size_t line() const { return line_; }

  /// An upper bound on the number of rows that are left.
  std::size_t most_rows() const { return most_lines(rest_); }

 private:
  bool take(char letter) {
    if (rest_.empty() || rest_.front() != letter) return false;
    rest_.remove_prefix(1);
    return true;
  }

  /// Takes the text before `stop` or the end of the line.
  std::string_view take_until(char stop) {
    const char* start = rest_.data();
    const char* end = StopFinder(start, start + rest_.size(), stop).next();
    rest_.remove_prefix(static_cast<std::size_t>(end - start));
    return {start, end};
  }

  void end_line() {
    if (take('\r') && rest_.starts_with("\r\n")) take('\r');  // Python's csv module doubles it on Windows
    take('\n');
    ++line_;
  }

  void split(CsvRow& row) {
    row.cells.clear();
    row.rewritten.clear();
    row.misquoted = row.open_quote = false;
    const char delimiter = delimiter_;
    const char* at = rest_.data();
    const char* const end = at + rest_.size();
    for (StopFinder stops(at, end, delimiter);; ++at) {
      CsvCell& cell = row.cells.emplace_back();
      if (at != end && (*at == ' ' || *at == '"')) {
        rest_ = {at, end};
        cell = take_cell(row);
        at = rest_.data();
        if (at != end) stops = StopFinder(at + 1, end, delimiter);
      } else {
        const char* start = std::exchange(at, stops.next());
        cell.text = trim({start, at});
      }
      if (at == end || *at != delimiter) break;
    }
    rest_ = {at, end};
    for (row.filled = row.cells.size(); row.filled > 0 && row.cells[row.filled - 1].text.empty();) --row.filled;
    if (delimiter_ == ' ' && row.cells.size() > 1 && row.cells.back().text.empty() && !row.cells.back().quoted)
      row.cells.pop_back();
  }

  /// Spares most cells the call of `trimmed`.
  MILLRACE_INLINE static std::string_view trim(std::string_view cell) {
    const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
    return cell.empty() || (is_visible(cell.front()) && is_visible(cell.back())) ? cell : trimmed(cell);
  }

  /// Takes a cell that may start with spaces or a quote.
  CsvCell take_cell(CsvRow& row) {
    while (take(' ')) {
    }
    const bool quoted = take('"');
    return {trim(quoted ? take_quoted(row) : take_until(delimiter_)), quoted};
  }

  /// Takes the rest of a cell whose opening quote has been taken.
  std::string_view take_quoted(CsvRow& row) {
    const std::size_t first_line = line_;
    std::string earlier;  // the text up to the last quote inside the cell
    std::string_view piece;
    for (;; earlier.append(piece) += '"') {
      piece = rest_.substr(0, rest_.find('"'));
      rest_.remove_prefix(piece.size());
      line_ += static_cast<std::size_t>(std::count(piece.begin(), piece.end(), '\n'));
      if (!take('"')) row.open_quote = true;
      // A quote inside a cell is doubled, except that R's write.table puts a backslash before it.
      if (delimiter_ == ' ' && piece.ends_with('\\') && !rest_.empty() && rest_[0] != '\r' && rest_[0] != '\n') {
        piece.remove_suffix(1);
      } else if (!take('"')) {
        break;
      }
    }
    const std::string_view after = take_until(delimiter_);
    if (earlier.empty() && after.empty()) return piece;
    if (!trimmed(after).empty()) (line_ > first_line ? row.open_quote : row.misquoted) = true;
    return *row.rewritten.emplace_back(std::make_unique<std::string>(earlier.append(piece).append(after)));
  }

  std::string_view rest_;
  char delimiter_;
  bool comments_;
  std::size_t line_;
};

/// The first rows that hold anything, from which a table's shape is decided.
[[gnu::cold]] inline std::vector<CsvRow> sample_rows(CsvScanner scanner, std::size_t most_rows = 1000) {
  constexpr std::size_t most_cells = 20'000;
  constexpr std::size_t fewest_rows = 8;
  std::vector<CsvRow> sample;
  std::size_t rows = 0;
  std::size_t cells = 0;
  bool gap = false;
  for (CsvRow row; rows < most_rows && (rows < fewest_rows || cells < most_cells) && scanner.next(row);) {
    row.follows_gap = std::exchange(gap, row.filled == 0);
    if (gap) continue;
    if (!row.is_comment) {
      ++rows;
      cells += row.cells.size();
    }
    sample.push_back(std::exchange(row, {}));
  }
  return sample;
}

}  // namespace millrace::detail
