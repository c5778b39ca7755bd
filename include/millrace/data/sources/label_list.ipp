#pragma once

#include <algorithm>
#include <cstddef>
#include <millrace/core/os/input_file.hpp>
#include <millrace/data/sources/label_list.hpp>
#include <millrace/data/sources/label_list_files.hpp>
#include <millrace/data/sources/label_list_header.hpp>
#include <millrace/io/csv_table.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace millrace::detail {

/// Matches a list's rows with a folder's files.
class LabelMatcher {
 public:
  [[gnu::cold]] LabelMatcher(const LabelList& list, const CsvFile& csv, const FileList& files,
                             const Extensions& extensions)
      : list_(list), csv_(csv), files_(files), listed_(files), table_(csv, find_header(extensions)) {
    if (table_.sample().empty()) fail_file(csv.path, "it has no row below its header");
    file_column_ = list.file_column.empty() ? likeliest_file_column() : table_.column(list.file_column);
    label_column_ = list.label_column.empty() ? usual_label_column() : table_.column(list.label_column);
    if (label_column_ == file_column_)
      fail_file(csv.path, "the files and the labels are in the same column; set file_column and label_column");
    for (const CsvRow& title : csv.sample) {
      if (list.header_line || list.data_line || title.line >= table_.sample()[0].line) break;
      if (title.filled == 1 && !title.is_comment && listed_.find(title[file_column_]))
        csv.fail_at(title, '"', title[file_column_], "\" has no label");
    }
  }

  /// Returns each file's label, which is empty if the file is not listed.
  std::vector<std::string> labels() {
    std::vector<std::string> labels(files_.size());
    CsvRow row;
    for (CsvScanner rows = table_.rows(); rows.next(row);) {
      if (row.is_comment) {
        if (!listed_.find(text("# ", row[0]))) continue;
        CsvScanner(row.source, csv_.delimiter, false, row.line).next(row);  // a file's name starts with "# "
      }
      if (row.filled == 0) continue;
      const std::size_t index = file_of(row);
      const std::string_view label = label_of(row);
      if (label.empty()) continue;
      if (!labels[index].empty() && labels[index] != label)
        csv_.fail_at(row, '"', row[file_column_], "\" is \"", label, "\" here, but \"", labels[index], "\" above");
      labels[index] = label;
    }
    table_.warn_of_guesses(by_name_);
    if (!missing_label_.empty()) warn_file("label-missing", csv_.path, missing_label_);
    return labels;
  }

 private:
  [[gnu::cold]] CsvHeader find_header(const Extensions& extensions) const {
    const LabelHeaderSearch search(
        csv_, [&](std::string_view cell) { return extensions.ending_of(cell) > 0 || listed_.find(cell); });
    if (!search.found_file()) {
      fail_file(csv_.path, "no row has a file of ", files_.folder(), " and a label, down to line ",
                csv_.sample.back().line);
    }
    return search.find();
  }

  std::size_t file_of(const CsvRow& row) const {
    const std::string_view file = row[file_column_];
    const std::optional<std::size_t> index = listed_.find(file);
    if (!index) csv_.fail_at(row, '"', file, "\" is not among the files of ", files_.folder());
    if (*index == ListedFiles::several)
      csv_.fail_at(row, "several files are called \"", file, "\"; give its path from the folder");
    return *index;
  }

  /// Returns nothing for a file that is to be skipped.
  std::string_view label_of(const CsvRow& row) {
    const std::string_view label = row[label_column_];
    if (label.empty() && list_.skip_missing != true)
      csv_.fail_at(row, '"', row[file_column_], "\" has no label; give it one, or set skip_missing");
    table_.check(row);
    if (label.empty()) return label;
    if (by_name_ && csv_.delimiter == ' ' && row.cells.size() < table_.width()) {
      csv_.fail_at(row, "it has ", row.cells.size(), " cells, but the table has ", table_.width(),
                   " columns; quote any heading that holds a space, and leave no cell empty");
    }
    if (!is_missing_label(label, row.cells[label_column_].quoted)) return label;
    if (!list_.skip_missing && missing_label_.empty()) {
      missing_label_ =
          text("line ", row.line, ": the label ", label, " was taken for a class, but it may mark a ",
               "missing value; set skip_missing to true to skip such files, or to false to keep the class");
    }
    return list_.skip_missing == true ? std::string_view() : label;
  }

  /// Picks the column that names the most different files. Row numbers can match files such as "0.png" too, so a
  /// column with no heading gets half the score. A tie is an error.
  std::size_t likeliest_file_column() const {
    std::vector<std::size_t> scores(table_.width());
    std::vector<std::vector<bool>> named(table_.width());
    CsvRow row;
    for (CsvScanner rows = table_.rows(); rows.next(row);) {
      for (std::size_t column = 0; column < std::min(row.filled, scores.size()) && !row.is_comment; ++column) {
        const std::optional<std::size_t> index = listed_.find(row[column]);
        if (!index || *index == ListedFiles::several) continue;
        named[column].resize(files_.size());
        if (!named[column][*index]) scores[column] += row[column].find('.') != std::string_view::npos ? 2U : 1U;
        named[column][*index] = true;
      }
    }
    for (std::size_t column = 0; column < scores.size(); ++column) {
      if (table_.is_unnamed(column)) scores[column] /= 2;
    }
    const auto best = std::max_element(scores.begin(), scores.end());
    if (*best > 0 && std::count(scores.begin(), scores.end(), *best) > 1)
      fail_file(csv_.path, "several columns could name the files; set file_column");
    return to_size(best - scores.begin());
  }

  [[gnu::cold]] std::size_t usual_label_column() {
    if (table_.width() == 2 && table_.guesses_row_names()) return 1 - file_column_;  // the one heading may be a title
    std::vector<std::size_t> others;
    for (std::size_t column = 0; column < table_.width(); ++column) {
      const bool is_row_names = column == 0 && list_.row_names == true;
      if (column != file_column_ && !is_row_names && !table_.is_unnamed(column)) others.push_back(column);
    }
    by_name_ = by_name_ || table_.guesses_row_names();
    if (others.size() == 1) return others[0];
    if (table_.width() == 2 && file_column_ == 0) return 1;
    by_name_ = true;
    for (const char* name : {"label", "class", "category"}) {
      if (const auto found = table_.find_column(name)) return *found;
    }
    fail_file(csv_.path, "cannot tell which of its ", table_.width(), " columns has the labels; set label_column",
              table_.has_header() ? " to one of " + table_.listed_headings() : ", and give it a header");
  }

  const LabelList& list_;
  const CsvFile& csv_;
  const FileList& files_;
  ListedFiles listed_;
  CsvTable table_;
  bool by_name_ = !csv_.options.columns.empty();  // a column was chosen by its heading
  std::size_t file_column_ = 0;
  std::size_t label_column_ = 0;
  std::string missing_label_;  // the warning for the first label such as NA
};

MILLRACE_API std::vector<std::string> listed_labels(const LabelList& list, const FileList& files,
                                                    const Extensions& extensions) {
  CsvOptions options{.delimiter = list.delimiter,
                     .encoding = list.encoding,
                     .header_line = list.header_line,
                     .data_line = list.data_line,
                     .row_names = list.row_names};
  for (const std::string& name : {list.file_column, list.label_column}) {
    if (!name.empty()) options.columns.push_back(name);
  }
  const std::vector<std::byte> bytes = os::read_file(list.file);
  const CsvFile csv(bytes, list.file, options);
  if (csv.source.assumed_windows_1252()) warn_of_label_encoding(list.file);
  return LabelMatcher(list, csv, files, extensions).labels();
}

}  // namespace millrace::detail
