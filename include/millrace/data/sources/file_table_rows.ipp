#pragma once

#include <algorithm>
#include <millrace/data/sources/file_table_rows.hpp>
#include <millrace/data/sources/label_list_files.hpp>
#include <millrace/io/csv_data_rows.hpp>
#include <optional>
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

MILLRACE_API FileTableRows::FileTableRows(std::filesystem::path table, const std::string& file_column,
                                          const FileTableOptions& options)
    : TableRows(std::move(table), file_column, options.csv) {
  const std::filesystem::path beside = path().has_parent_path() ? path().parent_path() : ".";
  FileFinder finder(options.folder.empty() ? beside : options.folder, options.extensions);
  const std::filesystem::path here = std::filesystem::current_path();
  std::unordered_map<std::string, std::size_t> first_lines;
  read_keys([&](const CsvFile& csv) { return header_with(csv, file_column, finder); },
            [&](const CsvFile& csv, const CsvRow& row, std::size_t column) {
              const std::string_view cell = row[column];
              add_item(finder.find(csv, row, std::string(cell)));
              const std::string whole = utf8((here / path_of(item_names().back())).lexically_normal());
              if (const auto [first, is_new] = first_lines.emplace(whole, row.line); !is_new)
                csv.fail_at(row, '"', cell, "\" is listed on line ", first->second, " too; keep one of the two rows");
            });
}

}  // namespace millrace::detail
