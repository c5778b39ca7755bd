#pragma once

#include <filesystem>
#include <millrace/core/linkage.hpp>
#include <millrace/data/sources/file_list.hpp>
#include <millrace/io/csv_options.hpp>
#include <optional>
#include <string>
#include <vector>

namespace millrace {

/// A CSV file with a row for each sample: its file, and the name of its class.
struct LabelList {
  std::filesystem::path file{};      ///< the CSV file. If it is empty, no list is used.
  std::string file_column{};         ///< by default, the one that names files of the folder
  std::string label_column{};        ///< by default, the only other column, or else label, class or category
  char delimiter = 0;                ///< by default, the one that the file uses
  std::string encoding{};            ///< such as "Shift_JIS"; by default UTF-8, Windows-1252, or UTF-16 with a BOM
  std::optional<int> header_line{};  ///< the line that names the columns, counted from 1, or `no_header`
  std::optional<int> data_line{};    ///< the line on which the rows of files start
  std::optional<bool> row_names{};   ///< whether a header that is one name short leaves out a first column of row names
  std::optional<bool> skip_missing{};  ///< with true, a label such as NA skips its file. With false, it is a class.
};

namespace detail {

/// Reads the list, and returns a label for each of `files`. The label is empty if the file is not listed.
std::vector<std::string> listed_labels(const LabelList& list, const FileList& files, const Extensions& extensions);

}  // namespace detail

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/sources/label_list.ipp>
#endif
