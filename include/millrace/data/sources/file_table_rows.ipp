#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <millrace/core/os/input_file.hpp>
#include <millrace/core/pixels.hpp>
#include <millrace/data/sources/file_table_rows.hpp>
#include <millrace/data/sources/label_list_files.hpp>
#include <millrace/data/sources/labelled_files.hpp>
#include <millrace/io/csv_data_rows.hpp>
#include <millrace/io/csv_numbers.hpp>
#include <optional>
#include <set>
#include <system_error>
#include <unordered_map>
#include <utility>

namespace millrace::detail {

/// Finds the file that a cell names. The folder is listed only if some cell is not simply a path from it.
class FileFinder {
 public:
  FileFinder(std::filesystem::path folder, const Extensions& extensions)
      : folder_(std::move(folder)), extensions_(extensions) {}

  /// Whether some file has this name, which has no folder and no extension.
  bool has_file_called(const std::string& name) { return listed().find(name).has_value(); }

  [[gnu::cold]] std::string find(const CsvFile& csv, const CsvRow& row, std::string cell) {
    if (cell.empty()) csv.fail_at(row, "the row names no file");
    std::replace(cell.begin(), cell.end(), '\\', '/');
    const std::filesystem::path direct = (folder_ / path_of(cell)).lexically_normal();
    if (std::error_code error; is_regular_file(direct, error)) return utf8(direct);
    const std::optional<std::size_t> index = listed().find(cell);
    if (!index || (*index != ListedFiles::several && is_elsewhere(*index, cell))) {
      csv.fail_at(row, '"', cell, "\" is not among the files of ", folder_,
                  is_summary_label(cell) ? "; set footer_rows to leave out the last rows" : "");
    }
    if (*index == ListedFiles::several)
      csv.fail_at(row, "several files are called \"", cell, "\"; give its path from ", folder_,
                  " with its extension, or set extensions");
    return utf8((*files_)[*index].lexically_normal());
  }

 private:
  /// A cell's leading folders may be those of another machine. But if they are in this folder, its file must be in
  /// them.
  bool is_elsewhere(std::size_t index, const std::string& cell) const {
    const std::filesystem::path named = path_of(cell).parent_path();
    std::error_code error;
    return !named.empty() && named.is_relative() && is_directory(folder_ / named, error) &&
           !equivalent(folder_ / named, (*files_)[index].parent_path(), error);
  }

  const ListedFiles& listed() { return listed_ ? *listed_ : listed_.emplace(files_.emplace(folder_, extensions_)); }

  std::filesystem::path folder_;
  const Extensions& extensions_;
  std::optional<FileList> files_;
  std::optional<ListedFiles> listed_;
};

/// The header is the row with the files' column. A row below it may hold units, unless it names a file.
[[gnu::cold]] inline CsvHeader header_with(const CsvFile& csv, const std::string& file_column, FileFinder& finder) {
  CsvHeader header = HeaderSearch(csv).find();
  const std::size_t column = CsvTable(csv, header).column(file_column);
  const auto could_be_units = [&](const CsvRow& row) {
    const std::string cell(row[column]);
    if (csv.options.data_line || cell.empty()) return true;
    return cell.find_first_of("0123456789./\\") == std::string::npos && !finder.has_file_called(cell);
  };
  const auto end = std::find_if_not(header.rows.begin() + 1, header.rows.end(), could_be_units);
  header.rows = header.rows.first(to_size(end - header.rows.begin()));
  return header;
}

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

MILLRACE_API FileTableRows::FileTableRows(std::filesystem::path table, const std::string& file_column,
                                          const FileTableOptions& options)
    : path_(std::move(table)), bytes_(os::read_file(path_)), layout_(options.csv) {
  layout_.columns = {file_column};
  layout_.skip_empty_rows = true;
  const CsvFile csv(bytes_, path_, layout_);
  const std::filesystem::path beside = path_.has_parent_path() ? path_.parent_path() : ".";
  FileFinder finder(options.folder.empty() ? beside : options.folder, options.extensions);
  const CsvHeader header = header_with(csv, file_column, finder);
  CsvTable shape(csv, header);
  const std::size_t column = shape.column(file_column);
  const std::filesystem::path here = std::filesystem::current_path();
  std::unordered_map<std::string, std::size_t> first_lines;
  CsvDataRows rows(csv, shape);
  while (const CsvRow* row = rows.next()) {
    const std::string& file = files_.emplace_back(finder.find(csv, *row, std::string((*row)[column])));
    if (const auto [first, is_new] = first_lines.emplace(utf8((here / path_of(file)).lexically_normal()), row->line);
        !is_new)
      csv.fail_at(*row, '"', (*row)[column], "\" is listed on line ", first->second, " too; keep one of the two rows");
    lines_.push_back(row->line);
  }
  if (files_.empty()) fail_file(path_, "it has no row below its header");
  shape.warn_of_guesses(true);
  rows.warn();
  if (csv.source.assumed_windows_1252()) warn_of_label_encoding(path_);
  layout_.delimiter = csv.delimiter;
  layout_.header_line = static_cast<int>(header.rows[0].line);
  layout_.data_line = static_cast<int>(lines_[0]);
}

MILLRACE_API void FileTableRows::read_numbers(const std::vector<std::string>& columns, const CsvDestination& to) const {
  if (columns.empty()) fail("name at least one column of ", path_);
  CsvOptions options = layout_;
  options.columns = columns;
  decode_csv(bytes_, path_, options, to);
}

MILLRACE_API std::vector<FileTableRows::Cell> FileTableRows::cells(const std::string& column) const {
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

MILLRACE_API std::vector<std::vector<int>> FileTableRows::numbered(const std::vector<std::vector<std::string>>& lists,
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

MILLRACE_API NamedTargets<std::vector<int>> FileTableRows::classes(const std::string& column,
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

MILLRACE_API NamedTargets<Tensor<float>> FileTableRows::labels(const std::vector<std::string>& columns) const {
  if (columns.empty()) fail("name at least one column of ", path_);
  Tensor<float> table({files_.size(), columns.size()});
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

MILLRACE_API NamedTargets<Tensor<float>> FileTableRows::label_lists(const std::string& column, char separator,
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

MILLRACE_API void FileTableRows::refuse(std::size_t row, const std::string& column, const std::string& cause) const {
  fail_file(path_, "line ", lines_[row], ": column ", quoted_start(column), " holds ", cause);
}

}  // namespace millrace::detail
