#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <filesystem>
#include <limits>
#include <millrace/core/os/input_file.hpp>
#include <millrace/core/os/mapped_file.hpp>
#include <millrace/io/csv.hpp>
#include <millrace/io/csv_columns.hpp>
#include <millrace/io/csv_data_rows.hpp>
#include <millrace/io/csv_numbers.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::detail {

/// Reads the wanted columns of each row straight into a tensor, so that no other cell is kept.
class CsvReader {
 public:
  [[gnu::cold]] CsvReader(const CsvFile& file, const CsvDestination& to)
      : file_(file),
        table_(file, HeaderSearch(file).find()),
        columns_(file, table_),
        to_(to),
        size_(to.type.bits / 8) {}

  [[gnu::cold]] void read() {
    // Most files have a decimal point, so the search for another mark waits until a cell calls for it.
    decimal_ = file_.options.decimal;
    while (!try_to_read()) decimal_ = columns_.guess_decimal();
  }

 private:
  /// Returns false if it needs the decimal mark, and that is not known yet.
  bool try_to_read() {
    prepare();
    CsvDataRows rows(file_, table_);
    auto* element = static_cast<std::byte*>(to_.storage->data());
    std::size_t count = 0;
    for (const CsvRow* row = rows.next(); row != nullptr; row = rows.next(), ++count) {
      for (std::size_t k = 0; k < columns_.size(); ++k, element += size_) {
        CsvNumber number;
        if (!parse(*row, columns_[k], number)) return false;
        if (!to_.store(number, element)) {
          columns_.refuse(*row, columns_[k],
                          text("which does not fit in ", to_.type,
                               std::isnan(number.value) ? "; read gaps as float or double" : ""));
        }
        if (std::abs(number.value) >= 0x1p24) note_merge(*row, k, number, element);
        above_[k] = number;
      }
    }
    if (count == 0) fail_file(file_.path, "it has no row of numbers");
    to_.storage->resize({count, columns_.size()}, size_);
    table_.warn_of_guesses(!file_.options.columns.empty());
    columns_.warn();
    rows.warn();
    if (!merge_.empty()) warn_file("csv-precision", file_.path, merge_);
    return true;
  }

  [[gnu::cold]] void prepare() {
    const Shape most{table_.rows().most_rows(), columns_.size()};
    if (stored_size(most, 1) > 64 * file_.source.text().size() + 4096)
      fail_file(file_.path, "it has ", columns_.size(), " columns, but nearly all of its rows are far shorter");
    to_.storage->resize(most, size_);
    above_.assign(columns_.size(), {});
    missing_values_.clear();
    for (const std::string& marker : file_.options.missing) {
      if (const auto value = parse_plain_number(marker)) missing_values_.push_back(*value);
    }
  }

  /// Returns false if it needs the decimal mark, and that is not known yet.
  bool parse(const CsvRow& row, std::size_t column, CsvNumber& number) const {
    const std::string_view cell = row[column];
    // Between semicolons, a point may well mark thousands.
    if (decimal_ == 0 && file_.delimiter == ';' && cell.find('.') != std::string_view::npos) return false;
    std::optional<double> value = parse_simple_number(cell, decimal_);
    if (!value && !is_missing(cell) && !file_.is_marker(cell)) {
      if (decimal_ == 0) return false;
      value = parse_number(cell, decimal_);
      if (!value) refuse_text(row, column);
    }
    if (!value || (!file_.options.missing.empty() && is_marked(cell, *value))) {
      if (!file_.options.allow_missing)
        columns_.refuse(row, column, "which is a missing value; fill it in, or set allow_missing");
      value = std::numeric_limits<double>::quiet_NaN();
    }
    number.value = *value;
    if (std::abs(*value) >= CsvNumber::exact_limit)
      number.magnitude = exact_magnitude(plain_number(cell, decimal_ == 0 ? '.' : decimal_));
    return true;
  }

  /// A marker such as "-999" also matches "-999.0".
  bool is_marked(std::string_view cell, double value) const {
    return file_.is_marker(cell) ||
           std::find(missing_values_.begin(), missing_values_.end(), value) != missing_values_.end();
  }

  [[noreturn, gnu::cold]] void refuse_text(const CsvRow& row, std::size_t column) const {
    const std::string_view cell = row[column];
    if (looks_numeric(cell)) columns_.refuse(row, column, text("but the decimal mark here is '", decimal_, '\''));
    const std::size_t exponent = cell.find_first_of("eE");
    if (exponent != std::string_view::npos && looks_numeric(cell.substr(0, exponent)) &&
        is_whole(cell.substr(std::min(cell.find_first_not_of("+-", exponent + 1), cell.size()))))
      columns_.refuse(row, column, text("which does not fit in ", to_.type));
    const char* advice = "if it marks a gap, add it to the option missing";
    if (!table_.has_header() && row.line == table_.sample()[0].line) {
      advice = "if this is a title or the header, set header_line";
    } else if (is_summary_label(cell)) {
      advice = "set footer_rows to leave out the last rows";
    } else if (cell == table_.heading(column)) {
      advice = "remove the repeated header";
    } else if (file_.options.columns.empty() && row.line == table_.sample()[0].line) {
      advice = "name the columns that you want, or if it marks a gap, add it to the option missing";
    } else if (row.line == table_.sample()[0].line) {
      advice = "if it marks a gap, add it to the option missing, and otherwise leave this column out";
    }
    columns_.refuse(row, column, text("which is not a number; ", advice));
  }

  /// Notes the first whole number, such as a time stamp, that rounding makes equal to a different one above it.
  void note_merge(const CsvRow& row, std::size_t k, CsvNumber number, const std::byte* element) {
    const CsvNumber above = above_[k];
    if (above.value == 0 || (above.value == number.value && above.magnitude == number.magnitude)) return;
    if (size_ > sizeof(double) || std::memcmp(element, element - size_ * columns_.size(), size_) != 0) return;
    if (!merge_.empty() || !is_whole(row[columns_[k]])) return;
    merge_ =
        text("line ", row.line, ": as ", to_.type, ", ", row[columns_[k]], " cannot be told from the number above ",
             "it; read the column as ", number.magnitude == 0 ? "double" : "std::int64_t");
  }

  const CsvFile& file_;
  CsvTable table_;
  CsvColumns columns_;
  CsvDestination to_;
  std::size_t size_;  // of an element, in bytes
  char decimal_ = 0;
  std::vector<double> missing_values_;
  std::vector<CsvNumber> above_;  // the previous row
  std::string merge_;
};

MILLRACE_API void decode_csv(Bytes bytes, const std::filesystem::path& file, const CsvOptions& options,
                             const CsvDestination& to) {
  check_option(options.decimal == 0 || options.decimal == '.' || options.decimal == ',', "the decimal mark",
               options.decimal, "'.' or ','");
  check_option(options.footer_rows.value_or(0) >= 0, "footer_rows", options.footer_rows.value_or(0), "at least 0");
  const CsvFile csv(bytes, file, options);
  CsvReader(csv, to).read();
}

MILLRACE_API void read_csv_file(const std::filesystem::path& file, const CsvOptions& options,
                                const CsvDestination& to) {
  constexpr std::size_t worth_mapping = std::size_t{1} << 20U;
  const os::InputFile input(file);
  if (input.size() < worth_mapping) return decode_csv(input.rest(), file, options, to);
  decode_csv(os::MappedFile(file).bytes(), file, options, to);
}

}  // namespace millrace::detail
