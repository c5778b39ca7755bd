#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <map>
#include <millrace/core/names.hpp>
#include <millrace/io/element_type.hpp>
#include <millrace/io/text_file.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Splits delimited text into records and cells. Only .ipp files include this header.
namespace millrace::detail {

struct CsvRecord {
  std::size_t line = 0;              // the line on which the record starts, from 1
  std::vector<std::string> cells{};  // trimmed, and without the empty ones at the end

  std::string_view operator[](std::size_t column) const {
    return column < cells.size() ? std::string_view(cells[column]) : "";
  }
};

/// Cuts text into records at one delimiter. A space stands for any run of spaces.
class CsvSplitter {
 public:
  CsvSplitter(std::string_view source, char delimiter) : rest_(source), delimiter_(delimiter) {}

  /// Blank lines, and those that start with "# ", are left out.
  std::vector<CsvRecord> records(std::size_t most = std::string::npos) {
    std::vector<CsvRecord> all;
    while (!rest_.empty() && all.size() < most) {
      CsvRecord record{line_};
      if (rest_.starts_with("# ")) take_until("\r\n");
      do {
        record.cells.push_back(cell());
      } while (take(delimiter_));
      take('\r');
      take('\n');
      ++line_;
      while (!record.cells.empty() && record.cells.back().empty()) record.cells.pop_back();
      if (!record.cells.empty()) all.push_back(std::move(record));
    }
    return all;
  }

  /// The line of a quote that is never closed, or 0.
  std::size_t open_quote() const { return open_quote_; }

 private:
  bool take(char letter) {
    if (!rest_.starts_with(letter)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view take_until(std::string_view stops) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(stops));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string cell() {
    while (take(' ')) {
    }
    std::string contents;
    const std::size_t first_line = line_;
    for (bool again = false; take('"'); again = true) {  // two quotes in a row stand for one
      if (again) contents += '"';
      const std::string_view quoted = take_until("\"");
      line_ += to_size(std::count(quoted.begin(), quoted.end(), '\n'));
      contents += quoted;
      if (!take('"')) open_quote_ = first_line;
    }
    contents += take_until(std::string{delimiter_, '\r', '\n'});
    return std::string(trimmed(contents));
  }

  std::string_view rest_;
  char delimiter_;
  std::size_t line_ = 1;
  std::size_t open_quote_ = 0;
};

/// The most common number of cells in a record, and the number of records that have that many.
inline std::pair<std::size_t, std::size_t> usual_width(const std::vector<CsvRecord>& records) {
  std::map<std::size_t, std::size_t> counts;
  for (const CsvRecord& record : records) ++counts[record.cells.size()];
  std::pair<std::size_t, std::size_t> usual{0, 0};
  for (const auto& [width, count] : counts) {
    if (count >= usual.second) usual = {width, count};
  }
  return usual;
}

/// The first delimiter that splits most lines. Commas come late, because they may be decimal commas.
inline char guess_delimiter(std::string_view source) {
  for (const char delimiter : {'\t', ';', '|', ',', ' '}) {
    const std::vector<CsvRecord> sample = CsvSplitter(source, delimiter).records(200);
    const auto split =
        std::count_if(sample.begin(), sample.end(), [](const CsvRecord& r) { return r.cells.size() > 1; });
    // A few lines may be titles, or have their last cells empty.
    if (2 * to_size(split) > sample.size() || (delimiter != ' ' && split > 1 && sample.back().cells.size() > 1))
      return delimiter;
  }
  for (const char delimiter : {'\t', ';', '|'}) {
    if (source.substr(0, 4096).find(delimiter) != std::string_view::npos) return delimiter;
  }
  return ',';
}

struct CsvFile {
  /// A delimiter of 0 is guessed, or taken from a first line such as "sep=;".
  [[gnu::cold]] CsvFile(Bytes bytes, std::filesystem::path file, char chosen, const std::string& encoding)
      : path(std::move(file)), delimiter(chosen) {
    std::string source = decode_text(as_text(bytes), encoding, path);
    if (source.starts_with("sep=") && source.find_first_of("\r\n") == 5) {
      if (delimiter == 0) delimiter = source[4];
      source.erase(0, 5);
    }
    if (delimiter == 0) delimiter = guess_delimiter(source);
    CsvSplitter splitter(source, delimiter);
    records = splitter.records();
    if (splitter.open_quote() > 0)
      fail_file(path, "line ", splitter.open_quote(), " opens a quote that is never closed");
    if (records.empty()) fail_file(path, "it is empty");
  }

  template <class... Pieces>
  [[noreturn]] void fail_at(const CsvRecord& record, const Pieces&... pieces) const {
    fail_file(path, "line ", record.line, ": ", pieces...);
  }

  /// Finds the column named `name` in the first `headings` records. An exact match goes before one that ignores case.
  std::optional<std::size_t> find_column(std::string_view name, std::size_t headings) const {
    for (const bool exact : {true, false}) {
      for (std::size_t row = headings; row-- > 0;) {
        const std::vector<std::string>& cells = records[row].cells;
        const auto is_it = [&](const std::string& cell) {
          return exact ? cell == name : lower_case(cell) == lower_case(name);
        };
        const auto found = std::find_if(cells.begin(), cells.end(), is_it);
        if (found == cells.end()) continue;
        if (std::any_of(found + 1, cells.end(), is_it)) fail_at(records[row], "two columns are named \"", name, '"');
        return to_size(found - cells.begin());
      }
    }
    return std::nullopt;
  }

  std::size_t column(std::string_view name, std::size_t headings) const {
    if (const auto found = find_column(name, headings)) return *found;
    fail_file(path, "it has no column named \"", name, "\"; ",
              headings == 0 ? "it has no header" : "its columns are " + joined(records[headings - 1].cells));
  }

  std::filesystem::path path;
  char delimiter;
  std::vector<CsvRecord> records;
};

}  // namespace millrace::detail
