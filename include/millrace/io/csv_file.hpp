#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <millrace/core/index.hpp>
#include <millrace/core/utf8.hpp>
#include <millrace/core/warning.hpp>
#include <millrace/io/csv_delimiter.hpp>
#include <millrace/io/csv_options.hpp>
#include <millrace/io/csv_other_formats.hpp>
#include <millrace/io/csv_rows.hpp>
#include <millrace/io/element_type.hpp>
#include <millrace/io/text_file.hpp>
#include <string>
#include <string_view>
#include <vector>

// The first stage of reading a table. Only .ipp files include this header.
namespace millrace::detail {

/// The start of a text, for a message.
[[gnu::cold]] inline std::string quoted_start(std::string_view words) {
  std::string_view rest = words;
  for (int count = 0; count < 60 && !rest.empty(); ++count) take_character(rest);
  return text('"', words.substr(0, words.size() - rest.size()), rest.empty() ? "\"" : "...\"");
}

/// A file's text, its delimiter and its first rows. The constructor's arguments must outlive it.
class CsvFile {
 public:
  [[gnu::cold]] CsvFile(Bytes bytes, const std::filesystem::path& file, const CsvOptions& chosen)
      : path(file),
        options(chosen),
        source(unless_other_format(as_text(bytes), file), chosen.encoding, file),
        delimiter(chosen.delimiter) {
    const int header_line = options.header_line.value_or(no_header);
    check_option(header_line >= 0, "header_line", header_line, "a line counted from 1, or 0 for no header");
    check_option(!options.data_line || *options.data_line > header_line, "data_line", options.data_line.value_or(0),
                 "a line below the header, counted from 1");
    if (source.text().starts_with("sep=") && source.text().find_first_of("\r\n") == 5) {
      if (delimiter == 0) delimiter = source.text()[4];
      top_line = 2;
    }
    if (header_line != no_header) top_line = to_size(header_line);
    if (options.header_line == no_header && options.data_line) top_line = to_size(*options.data_line);
    if (CsvRow top; delimiter == 0 && rows_from(top_line).next(top))
      delimiter =
          guess_delimiter(source.text().substr(to_size(top.source.data() - source.text().data())), options.columns);
    sample = sample_rows(rows_from(top_line));
    if (header_line != no_header && (sample.empty() || sample[0].line != top_line))
      fail_file(path, "header_line is ", header_line, ", but it has nothing on that line");
    if (sample.empty()) fail_file(path, "it is empty", top_line > 1 ? text(" from line ", top_line, " on") : "");
    for (const CsvRow& row : sample) check_quotes(row);
  }

  CsvScanner rows_from(std::size_t line) const {
    CsvScanner scanner(source.text(), delimiter, options.comments.value_or(true));
    scanner.skip_to(line);
    return scanner;
  }

  /// The first line below a row, which may have line breaks in its cells.
  [[gnu::cold]] std::size_t line_below(const CsvRow& row) const {
    CsvScanner scanner = rows_from(row.line);
    CsvRow same;
    scanner.next(same);
    return scanner.line();
  }

  /// Whether a cell holds one of the caller's markers of a missing value.
  bool is_marker(std::string_view cell) const {
    return !options.missing.empty() &&
           std::find(options.missing.begin(), options.missing.end(), cell) != options.missing.end();
  }

  void check_quotes(const CsvRow& row) const {
    if (row.open_quote) fail_file(path, "line ", row.line, " opens a quote that is never closed");
  }

  template <class... Pieces>
  [[noreturn]] MILLRACE_INLINE void fail_at(const CsvRow& row, const Pieces&... pieces) const {
    fail_file(path, "line ", row.line, ": ", pieces...);
  }

  const std::filesystem::path& path;
  const CsvOptions& options;
  TextFile source;
  char delimiter;
  std::size_t top_line = 1;    // the lines above it are ignored
  std::vector<CsvRow> sample;  // the first rows from there on that hold anything
};

}  // namespace millrace::detail
