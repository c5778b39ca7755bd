#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <millrace/core/os/input_file.hpp>
#include <millrace/core/pixels.hpp>
#include <millrace/data/sources/label_list_files.hpp>
#include <millrace/data/sources/labelled_files.hpp>
#include <millrace/data/sources/table_rows.hpp>
#include <millrace/io/csv_data_rows.hpp>
#include <millrace/io/csv_numbers.hpp>
#include <optional>
#include <set>
#include <utility>

namespace millrace::detail {

/// A spreadsheet may write one class as both 1 and 1.0.
[[gnu::cold]] inline void warn_of_equal_numbers(const std::vector<std::string>& names,
                                                const std::filesystem::path& table) {
  std::map<double, std::string> spellings;
  for (const std::string& name : names) {
    const std::optional<double> number = parse_number(name, '.');
    if (!number || !std::isfinite(*number) || spellings.emplace(*number, name).second) continue;
    return warn_file("label-case", table, '"', spellings[*number], "\" and \"", name,
                     "\" were taken for two classes; spell them alike, or list the classes to keep both");
  }
}

MILLRACE_API TableRows::TableRows(std::filesystem::path table, const std::string& key_column, CsvOptions options)
    : path_(std::move(table)), bytes_(os::read_file(path_)), layout_(std::move(options)) {
  layout_.columns = {key_column};
  layout_.skip_empty_rows = true;
}

MILLRACE_API void TableRows::read_keys(FunctionRef<CsvHeader(const CsvFile&)> find_header, KeyVisitor visit) {
  const CsvFile csv(bytes_, path_, layout_);
  const CsvHeader header = find_header(csv);
  CsvTable shape(csv, header);
  const std::size_t column = shape.column(layout_.columns[0]);
  CsvDataRows rows(csv, shape);
  while (const CsvRow* row = rows.next()) {
    visit(csv, *row, column);
    lines_.push_back(row->line);
  }
  if (lines_.empty()) fail_file(path_, "it has no row below its header");
  shape.warn_of_guesses(true);
  rows.warn();
  if (csv.source.assumed_windows_1252()) warn_of_label_encoding(path_);
  layout_.delimiter = csv.delimiter;
  layout_.header_line = static_cast<int>(header.rows[0].line);
  layout_.data_line = static_cast<int>(lines_[0]);
}

MILLRACE_API std::vector<std::string> TableRows::columns_except(const std::vector<std::string>& left_out) const {
  const CsvFile csv(bytes_, path_, layout_);
  CsvTable shape(csv, HeaderSearch(csv).find());
  std::set<std::size_t> unwanted{shape.column(layout_.columns[0])};
  for (const std::string& name : left_out) unwanted.insert(shape.column(name));
  // pandas gives the name "Unnamed: 0" to an index column that it has read back.
  const bool seems_index = shape.is_unnamed(0) || shape.heading(0) == "Unnamed: 0";
  if (layout_.row_names.value_or(seems_index)) unwanted.insert(0);
  if (!layout_.row_names && seems_index && !shape.skips_first_column())
    warn_file("csv-row-names", path_,
              "its first column has no heading of its own, and was left out; give it one, or set row_names to true");
  std::vector<std::string> names;
  for (std::size_t column = 0; column < shape.width(); ++column) {
    if (unwanted.contains(column)) continue;
    if (shape.is_unnamed(column))
      fail_file(path_, "its column ", column + 1, " has no heading; give it one, or name the columns that you want");
    names.emplace_back(shape.heading(column));
  }
  return names;
}

MILLRACE_API void TableRows::read_numbers(const std::vector<std::string>& columns, const CsvDestination& to) const {
  if (columns.empty()) fail("name at least one column of ", path_);
  CsvOptions options = layout_;
  options.columns = columns;
  decode_csv(bytes_, path_, options, to);
}

MILLRACE_API std::vector<TableRows::Cell> TableRows::cells(const std::string& column) const {
  const CsvFile csv(bytes_, path_, layout_);
  CsvTable shape(csv, HeaderSearch(csv).find());
  const std::size_t position = shape.column(column);
  std::vector<Cell> all;
  CsvDataRows rows(csv, shape);
  while (const CsvRow* row = rows.next()) {
    const std::string_view cell = (*row)[position];
    const bool is_gap = cell.empty() || csv.is_marker(cell) || is_missing_label(cell, row->cells[position].quoted);
    all.push_back({std::string(cell), is_gap});
  }
  return all;
}

MILLRACE_API std::vector<std::vector<int>> TableRows::numbered(const std::vector<std::vector<std::string>>& lists,
                                                               const std::string& column,
                                                               std::vector<std::string>& names) const {
  if (names.empty()) {
    std::set<std::string, decltype(&natural_less)> found(natural_less);
    for (const std::vector<std::string>& list : lists) found.insert(list.begin(), list.end());
    if (found.empty()) fail_file(path_, "its column \"", column, "\" is empty");
    names.assign(found.begin(), found.end());
    warn_of_like_names(names, path_);
    warn_of_equal_numbers(names, path_);
  }
  std::map<std::string, int> numbers = numbers_of_classes(names);
  std::vector<std::vector<int>> result(lists.size());
  for (std::size_t row = 0; row < lists.size(); ++row) {
    for (const std::string& name : lists[row]) {
      if (!numbers.contains(name))
        refuse(row, column, text(quoted_start(name), ", which is not one of ", abridged(names)));
      result[row].push_back(numbers[name]);
    }
  }
  return result;
}

MILLRACE_API NamedTargets<std::vector<int>> TableRows::classes(const std::string& column,
                                                               std::vector<std::string> names) const {
  std::vector<std::vector<std::string>> lists;
  for (const Cell& cell : cells(column)) {
    const bool is_gap = cell.is_missing && std::find(names.begin(), names.end(), cell.text) == names.end();
    if (is_gap && !layout_.allow_missing) {
      refuse(lists.size(), column,
             text(quoted_start(cell.text),
                  ", which is a missing value; fill it in, list it among the class names, or set allow_missing"));
    }
    lists.emplace_back(is_gap ? 0 : 1, cell.text);
  }
  const bool finds_names = names.empty();
  std::vector<int> labels;
  for (const std::vector<int>& own : numbered(lists, column, names)) labels.push_back(own.empty() ? no_label : own[0]);
  return {std::move(labels), std::move(names), finds_names};
}

MILLRACE_API NamedTargets<Tensor<float>> TableRows::labels(const std::vector<std::string>& columns) const {
  if (columns.empty()) fail("name at least one column of ", path_);
  Tensor<float> table({lines_.size(), columns.size()});
  for (std::size_t k = 0; k < columns.size(); ++k) {
    const std::vector<Cell> own = cells(columns[k]);
    for (std::size_t row = 0; row < own.size(); ++row) {
      const std::string word = lower_case(own[row].text);
      const std::optional<double> number = parse_number(word, word.find(',') != std::string::npos ? ',' : '.');
      const bool is_set = number == 1 || is_one_of(word, {"true", "yes"});
      if (!is_set && number != 0 && !is_one_of(word, {"false", "no"}))
        refuse(row, columns[k], quoted_start(own[row].text) + ", but a label is 1 or 0, true or false, or yes or no");
      table(row, k) = is_set ? 1 : 0;
    }
  }
  return {std::move(table), columns.size() > 1 ? columns : std::vector<std::string>()};
}

MILLRACE_API NamedTargets<Tensor<float>> TableRows::label_lists(const std::string& column, char separator,
                                                                std::vector<std::string> names) const {
  std::vector<std::vector<std::string>> lists;
  for (const Cell& cell : cells(column)) {
    if (cell.is_missing && !cell.text.empty())
      refuse(lists.size(), column,
             quoted_start(cell.text) + ", which is a missing value; leave the cell empty if the file has no label");
    std::vector<std::string>& list = lists.emplace_back();
    CsvRow names_in_cell;
    CsvScanner(cell.text, separator, false).next(names_in_cell);
    for (const CsvCell& name : names_in_cell.cells) {
      if (!name.text.empty()) list.emplace_back(name.text);
    }
  }
  const bool finds_names = names.empty();
  const std::vector<std::vector<int>> labels = numbered(lists, column, names);
  Tensor<float> table({labels.size(), names.size()});
  for (std::size_t row = 0; row < labels.size(); ++row) {
    for (const int label : labels[row]) table(row, label) = 1;
  }
  if (names.size() == 1) names.clear();  // A single score stands for two classes, so one name would not fit it.
  const bool found_names = finds_names && !names.empty();
  return {std::move(table), std::move(names), found_names};
}

MILLRACE_API void TableRows::refuse(std::size_t row, const std::string& column, const std::string& cause) const {
  fail_file(path_, "line ", lines_[row], ": column ", quoted_start(column), " holds ", cause);
}

}  // namespace millrace::detail
