#pragma once

#include <optional>
#include <string>
#include <vector>

namespace millrace {

/// The `header_line` of a file that has no header.
inline constexpr int no_header = 0;

/// How a CSV file is read.
/// Lines are counted from 1, as editors and error messages count them. An option that is not set is inferred.
struct CsvOptions {
  std::vector<std::string> columns{};  ///< by name, in the order wanted; by default all. The others may hold anything.
  bool allow_missing = false;          ///< an empty cell, or one such as "NA", becomes NaN, and is not an error
  char delimiter = 0;                  ///< by default, the one that the file uses
  char decimal = 0;                    ///< '.' or ','; by default, the one that the numbers show
  std::string encoding{};              ///< such as "Shift_JIS"; by default UTF-8, Windows-1252, or UTF-16 with a BOM
  std::optional<int> header_line{};    ///< the line that names the columns, or `no_header`
  std::optional<int> data_line{};      ///< the line on which the data starts, below any units
  std::optional<int> footer_rows{};    ///< the number of rows to leave out at the end, such as totals
  std::vector<std::string> missing{};  ///< further markers of a missing value, such as "?" or "-999"
  std::optional<bool> row_names{};     ///< whether the first column holds row names or an index, and is not data
  std::optional<bool> comments{};      ///< whether a line that starts with "# " is a comment
  bool skip_empty_rows = false;        ///< a row of bare separators is left out, and is not a gap
  std::optional<bool> last_gaps{};     ///< whether such rows are gaps below the data too
  bool short_rows = false;             ///< a row with too few cells lacks its last ones
};

}  // namespace millrace
