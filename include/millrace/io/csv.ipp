#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <limits>
#include <millrace/io/csv.hpp>
#include <millrace/io/csv_numbers.hpp>
#include <millrace/io/csv_records.hpp>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace millrace::detail {

/// The rows of numbers in a CSV file, which may follow title lines and a header.
class CsvTable {
 public:
  [[gnu::cold]] CsvTable(Bytes bytes, const std::filesystem::path& path, CsvOptions options)
      : options_(std::move(options)), file_(bytes, path, options_.delimiter, options_.encoding) {
    check_option(options_.decimal == 0 || options_.decimal == '.' || options_.decimal == ',', "the decimal mark",
                 options_.decimal, "'.' or ','");
    find_header();
    for (const std::string& name : options_.columns) columns_.push_back(file_.column(name, headings_));
    if (columns_.empty()) {
      columns_.resize(width_);
      std::iota(columns_.begin(), columns_.end(), 0);
    }
    if (options_.decimal == 0) options_.decimal = guess_decimal();
  }

  Tensor<double> values(TypeName type, bool (*fits)(double)) const {
    check_size_limit({rows().size(), columns_.size()}, 1, 64 * cells() + 4096, file_.path);
    Tensor<double> tensor({rows().size(), columns_.size()});
    double* to = tensor.data();
    for (const CsvRecord& record : rows()) {
      if (record.cells.size() > width_)
        file_.fail_at(record, "it has ", record.cells.size(), " cells, but the table has ", width_, " columns");
      for (const std::size_t column : columns_) {
        const double value = number(record, column);
        if (!fits(value)) refuse(record, column, text("which does not fit in ", type));
        *to++ = value;
      }
    }
    return tensor;
  }

 private:
  std::span<const CsvRecord> rows() const { return std::span(file_.records).subspan(headings_); }

  std::size_t cells() const {
    return std::accumulate(rows().begin(), rows().end(), std::size_t{0},
                           [](std::size_t sum, const CsvRecord& record) { return sum + record.cells.size(); });
  }

  static bool has_number(const CsvRecord& record) {
    return std::any_of(record.cells.begin(), record.cells.end(), looks_numeric);
  }

  /// The header is the last leading record that is as wide as the table and holds no numbers. A title line that
  /// holds a number is skipped only if a header follows it.
  void find_header() {
    const std::vector<CsvRecord>& records = file_.records;
    width_ = usual_width(records).first;
    const auto first_number = std::find_if(records.begin(), records.end(), has_number);
    if (first_number == records.end()) fail_file(file_.path, "it has no row of numbers");
    headings_ = to_size(first_number - records.begin());
    for (std::size_t row = headings_; row + 1 < std::min<std::size_t>(records.size(), 64); ++row) {
      const CsvRecord& record = records[row];
      if (record.cells.size() < width_) continue;
      if (has_number(record)) {
        if (row == 0 && is_numbered_header(record)) headings_ = 1;
        break;
      }
      headings_ = row + 1;  // the numbers above it were in a title
    }
    if (headings_ == 0) return;
    const CsvRecord& header = records[headings_ - 1];
    if (file_.delimiter == ',' && options_.delimiter == 0 && width_ == 2 && header.cells.size() == 1 && all_whole()) {
      file_.fail_at(rows()[0], '"', rows()[0][0], ',', rows()[0][1],
                    "\" could be two numbers or one with a decimal comma; set the delimiter, to ';' for one");
    }
    width_ = std::max(width_, header.cells.size());
  }

  /// Recognises a header such as "time,1,2,3", whose first cell is a word above a column of numbers.
  bool is_numbered_header(const CsvRecord& record) const {
    return !looks_numeric(record[0]) && !is_missing(record[0]) && looks_numeric(file_.records[1][0]) &&
           std::none_of(record[0].begin(), record[0].end(), is_digit);
  }

  bool all_whole() const {
    return std::all_of(rows().begin(), rows().end(), [](const CsvRecord& record) {
      return record[0].find('.') == std::string_view::npos &&
             std::all_of(record[1].begin(), record[1].end(), [](char c) { return c != '.'; }) &&
             !record[1].starts_with('-');
    });
  }

  /// Takes the decimal mark from the first number that can be read in only one way.
  char guess_decimal() const {
    const CsvRecord* doubtful = nullptr;
    std::size_t doubtful_column = 0;
    for (const CsvRecord& record : rows()) {
      for (std::size_t column = 0; column < record.cells.size(); ++column) {
        const bool with_point = parse_number(record[column], '.').has_value();
        if (with_point != parse_number(record[column], ',').has_value() && is_wanted(column))
          return with_point ? '.' : ',';
        if (with_point && doubtful == nullptr && record[column].find(',') != std::string_view::npos &&
            is_wanted(column)) {
          doubtful = &record;
          doubtful_column = column;
        }
      }
    }
    if (doubtful == nullptr) return '.';
    if (file_.delimiter == ';') return ',';
    refuse(*doubtful, doubtful_column, "whose comma could mark decimals or thousands; set the decimal mark");
  }

  bool is_wanted(std::size_t column) const {
    return options_.columns.empty() || std::find(columns_.begin(), columns_.end(), column) != columns_.end();
  }

  double number(const CsvRecord& record, std::size_t column) const {
    if (is_missing(record[column])) {
      if (!options_.allow_missing) refuse(record, column, "which is a missing value; fill it in, or set allow_missing");
      return std::numeric_limits<double>::quiet_NaN();
    }
    if (const auto value = parse_number(record[column], options_.decimal)) return *value;
    refuse(record, column,
           looks_numeric(record[column]) ? text("but the decimal mark here is '", options_.decimal, '\'')
                                         : "which is not a number");
  }

  [[noreturn]] void refuse(const CsvRecord& record, std::size_t column, const std::string& cause) const {
    const std::string_view name = headings_ > 0 ? file_.records[headings_ - 1][column] : "";
    file_.fail_at(record, "column ", name.empty() ? text(column + 1) : text('"', name, '"'), " holds \"",
                  record[column], "\", ", cause);
  }

  CsvOptions options_;
  CsvFile file_;
  std::size_t headings_ = 0;  // the records above the numbers
  std::size_t width_ = 0;
  std::vector<std::size_t> columns_;
};

MILLRACE_HOT_API Tensor<double> decode_csv(Bytes bytes, const std::filesystem::path& file, const CsvOptions& options,
                                           TypeName type, bool (*fits)(double)) {
  return CsvTable(bytes, file, options).values(type, fits);
}

}  // namespace millrace::detail
