#pragma once

#include <algorithm>
#include <cstddef>
#include <millrace/core/os/input_file.hpp>
#include <millrace/data/sources/label_list.hpp>
#include <millrace/io/csv_records.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace millrace::detail {

/// Matches a list's rows with a folder's files. A row may give a file's path from the folder, a longer path with that
/// ending, or a bare name that only one file has. The extension may be left out.
class LabelMatcher {
 public:
  [[gnu::cold]] LabelMatcher(const LabelList& list, const FileList& files, const Extensions& extensions)
      : csv_(os::read_file(list.file), list.file, list.delimiter, list.encoding), files_(files) {
    for (std::size_t i = 0; i < files.size(); ++i) by_path_[as_utf8(files.relative(i))] = i;
    for (const auto& [path, index] : by_path_) {
      const std::string_view name = std::string_view(path).substr(path.rfind('/') + 1);
      const std::size_t ending = name.size() - std::min(name.rfind('.'), name.size());
      for (const std::string_view form : {std::string_view(path), name}) {
        for (const std::size_t cut : {std::size_t{0}, ending}) {
          std::size_t& known = by_short_form_.try_emplace(form.substr(0, form.size() - cut), index).first->second;
          if (known != index) known = several;
        }
      }
    }
    find_columns(list, extensions);
  }

  /// Returns each file's label, which is empty if the file is not listed.
  std::vector<std::string> labels() const {
    std::vector<std::string> labels(files_.size());
    for (const CsvRecord& record : std::span(csv_.records).subspan(headings_)) {
      const std::string_view file = record[file_column_];
      const std::string_view label = record[label_column_];
      const std::optional<std::size_t> index = find(file);
      if (!index) csv_.fail_at(record, '"', file, "\" is not among the files of ", files_.folder());
      if (*index == several)
        csv_.fail_at(record, "several files are called \"", file, "\"; give its path from the folder");
      if (label.empty()) csv_.fail_at(record, '"', file, "\" has no label");
      if (record.cells.size() > width_)
        csv_.fail_at(record, "it has ", record.cells.size(), " cells, but the table has ", width_, " columns");
      if (!labels[*index].empty() && labels[*index] != label) {
        csv_.fail_at(record, '"', file, "\" is \"", label, "\" here, but \"", labels[*index], "\" above");
      }
      labels[*index] = label;
    }
    return labels;
  }

 private:
  static constexpr std::size_t several = std::string::npos;

  std::optional<std::size_t> find(std::string_view cell) const {
    std::string path(cell);
    std::replace(path.begin(), path.end(), '\\', '/');
    if (const auto found = by_path_.find(path); found != by_path_.end()) return found->second;
    if (const auto found = by_short_form_.find(path); found != by_short_form_.end()) return found->second;
    for (std::size_t slash = 0; (slash = path.find('/')) != std::string::npos;) {
      if (const auto found = by_path_.find(path.erase(0, slash + 1)); found != by_path_.end()) return found->second;
    }
    return std::nullopt;
  }

  /// The data starts at the first row that names a file, even if that file is missing.
  void find_columns(const LabelList& list, const Extensions& extensions) {
    const std::vector<CsvRecord>& records = csv_.records;
    const auto names_file = [&](const std::string& cell) { return extensions.ending_of(cell) > 0 || find(cell); };
    while (headings_ < records.size() &&
           (records[headings_].cells.size() < 2 ||
            std::none_of(records[headings_].cells.begin(), records[headings_].cells.end(), names_file)))
      ++headings_;
    if (headings_ == records.size()) fail_file(csv_.path, "no row has a file of ", files_.folder(), " and a label");
    width_ = std::max(usual_width(records).first, headings_ > 0 ? records[headings_ - 1].cells.size() : 0);
    file_column_ = list.file_column.empty() ? likeliest_file_column() : csv_.column(list.file_column, headings_);
    label_column_ = list.label_column.empty() ? usual_label_column() : csv_.column(list.label_column, headings_);
    for (std::size_t row = 0; row < headings_; ++row) {
      if (find(records[row][file_column_]))
        csv_.fail_at(records[row], '"', records[row][file_column_], "\" has no label");
    }
  }

  /// Picks the column that names the most different files. Row numbers can match files such as "0.png" too, so a
  /// column with no heading gets half the score. A tie is an error.
  std::size_t likeliest_file_column() const {
    std::vector<std::size_t> scores(width_);
    for (std::size_t column = 0; column < width_; ++column) {
      std::vector<bool> named(files_.size());
      for (const CsvRecord& record : std::span(csv_.records).subspan(headings_)) {
        const std::optional<std::size_t> index = find(record[column]);
        if (!index || *index == several || named[*index]) continue;
        named[*index] = true;
        scores[column] += record[column].find('.') != std::string_view::npos ? 2U : 1U;
      }
      if (is_unnamed(column)) scores[column] /= 2;
    }
    const auto best = std::max_element(scores.begin(), scores.end());
    if (*best > 0 && std::count(scores.begin(), scores.end(), *best) > 1)
      fail_file(csv_.path, "several columns could name the files; set file_column");
    return to_size(best - scores.begin());
  }

  bool is_unnamed(std::size_t column) const {
    return headings_ > 0 && csv_.records[headings_ - 1].cells.size() == width_ &&
           csv_.records[headings_ - 1][column].empty();
  }

  std::size_t usual_label_column() const {
    std::vector<std::size_t> others;
    for (std::size_t column = 0; column < width_; ++column) {
      if (column != file_column_ && !is_unnamed(column)) others.push_back(column);
    }
    if (others.size() == 1) return others[0];
    for (const char* name : {"label", "class", "category"}) {
      if (const auto found = csv_.find_column(name, headings_)) return *found;
    }
    fail_file(csv_.path, "cannot tell which of its ", width_, " columns has the labels; set label_column",
              headings_ > 0 ? " to one of " + joined(csv_.records[headings_ - 1].cells) : ", and give it a header");
  }

  CsvFile csv_;
  const FileList& files_;
  std::unordered_map<std::string, std::size_t> by_path_;
  std::unordered_map<std::string_view, std::size_t> by_short_form_;
  std::size_t headings_ = 0;
  std::size_t width_ = 0;
  std::size_t file_column_ = 0;
  std::size_t label_column_ = 0;
};

MILLRACE_API std::vector<std::string> listed_labels(const LabelList& list, const FileList& files,
                                                    const Extensions& extensions) {
  return LabelMatcher(list, files, extensions).labels();
}

}  // namespace millrace::detail
