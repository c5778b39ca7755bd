#pragma once

#include <cstddef>
#include <millrace/io/csv_data_rows.hpp>
#include <millrace/io/csv_numbers.hpp>
#include <millrace/io/csv_table.hpp>
#include <string>
#include <string_view>
#include <vector>

// Chooses the columns of numbers to read. Only .ipp files include this header.
namespace millrace::detail {

/// The positions of the wanted columns, in the order wanted.
class CsvColumns {
 public:
  [[gnu::cold]] CsvColumns(const CsvFile& file, CsvTable& table) : file_(file), table_(table) {
    for (const std::string& name : file.options.columns) positions_.push_back(table.column(name));
    if (table.width() == 0) fail_file(file.path, "it has no row of numbers");
    refuse_split_decimals();
    if (!positions_.empty()) return;
    for (std::size_t column = has_row_names() ? 1 : 0; column < table.width(); ++column) positions_.push_back(column);
    if (positions_.empty()) fail_file(file.path, "it has no column but the row names");
  }

  std::size_t size() const { return positions_.size(); }
  std::size_t operator[](std::size_t k) const { return positions_[k]; }

  /// Takes the decimal mark from the first wanted number that can be read in only one way.
  char guess_decimal() {
    std::string comma;  // the first cell such as 1,234
    std::string point;  // the first cell such as 1.234
    CsvDataRows rows(file_, table_);
    while (const CsvRow* row = rows.next()) {
      for (const std::size_t column : positions_) {
        const std::string_view cell = (*row)[column];
        if (cell.find_first_of(".,") == std::string_view::npos || file_.is_marker(cell)) continue;
        const bool with_point = parse_number(cell, '.').has_value();
        if (with_point != parse_number(cell, ',').has_value()) return with_point ? '.' : ',';
        std::string& first = cell.find(',') == std::string_view::npos ? point : comma;
        if (with_point && first.empty()) first = describe(*row, column);
      }
    }
    if (file_.delimiter != ';') {
      if (!comma.empty())
        fail_file(file_.path, comma, ", whose comma could mark decimals or thousands; set the decimal mark");
      return '.';
    }
    if (!comma.empty()) return ',';
    doubtful_point_ = point;
    return '.';
  }

  [[noreturn, gnu::cold]] void refuse(const CsvRow& row, std::size_t column, const std::string& cause) const {
    fail_file(file_.path, describe(row, column), ", ", cause);
  }

  [[gnu::cold]] void warn() const {
    if (!doubtful_point_.empty()) {
      warn_file("csv-decimal", file_.path, doubtful_point_,
                ", whose point was taken to mark decimals, and not thousands; set decimal to '.' or ','");
    }
    if (!file_.options.columns.empty() || file_.options.row_names) return;
    if (table_.guesses_row_names() || (table_.is_unnamed(0) && !table_.skips_first_column())) {
      warn_file("csv-row-names", file_.path, "its first column seems to have no heading, and was ",
                positions_[0] == 0 ? "read as data" : "left out",
                "; set row_names to true if it holds row names or an index, and otherwise to false");
    }
  }

 private:
  /// A first column with no heading is left out if R wrote it, or if it could not be read anyway.
  [[gnu::cold]] bool has_row_names() const {
    if (file_.options.row_names) return *file_.options.row_names;
    if (table_.skips_first_column() && !table_.guesses_row_names()) return true;
    return table_.is_unnamed(0) && !table_.sample().empty() && is_word(table_.sample()[0][0]);
  }

  /// One heading above "1,5" and "2,25" may stand above decimal commas.
  [[gnu::cold]] void refuse_split_decimals() const {
    if (file_.delimiter != ',' || file_.options.delimiter != 0 || table_.width() > 2 || !table_.has_header() ||
        table_.headings().cells.size() != 1 || file_.options.row_names)
      return;
    const CsvRow* split = nullptr;
    for (const CsvRow& row : table_.sample()) {
      if (row.cells.size() == 1) continue;
      if (row.cells[0].quoted || row[0].find('.') != std::string_view::npos ||
          !looks_numeric(text(row[0], ',', row[1])))
        return;
      if (split == nullptr) split = &row;
    }
    if (split == nullptr) return;
    file_.fail_at(*split, quoted_start(split->source),
                  " could be two numbers or one with a decimal comma; set the delimiter, to ';' for one");
  }

  [[gnu::cold]] std::string describe(const CsvRow& row, std::size_t column) const {
    const std::string_view name = table_.heading(column);
    return text("line ", row.line, ": column ", name.empty() ? text(column + 1) : quoted_start(name), " holds ",
                quoted_start(row[column]));
  }

  const CsvFile& file_;
  const CsvTable& table_;
  std::vector<std::size_t> positions_;
  std::string doubtful_point_;
};

}  // namespace millrace::detail
