#pragma once

#include <cstddef>
#include <filesystem>
#include <millrace/core/linkage.hpp>
#include <millrace/data/sources/extensions.hpp>
#include <millrace/io/csv.hpp>
#include <string>
#include <vector>

namespace millrace {

struct FileTableOptions {
  std::filesystem::path folder{};  ///< where the files are, perhaps in subfolders. By default it is the table's folder.
  Extensions extensions{};         ///< of the files that a name without an extension may stand for. By default, any.
  CsvOptions csv{};                ///< Its `columns` are not used, and rows that hold nothing are always left out.
};

namespace detail {

/// A class for each row, or a 0 or a 1 for each row and label.
template <class Values>
struct NamedTargets {
  Values values;
  std::vector<std::string> names;
  bool found_names = false;  // The names were collected from the cells, and not given.
};

/// The rows of a table, each joined to the file that it names. The table's layout is found once, so that every column
/// has the same rows.
class FileTableRows {
 public:
  FileTableRows(std::filesystem::path table, const std::string& file_column, const FileTableOptions& options);

  const std::filesystem::path& path() const { return path_; }
  const std::vector<std::string>& files() const { return files_; }

  /// These four are described at `FileTable`.
  void read_numbers(const std::vector<std::string>& columns, const CsvDestination& to) const;
  NamedTargets<std::vector<int>> classes(const std::string& column, std::vector<std::string> names) const;
  NamedTargets<Tensor<float>> labels(const std::vector<std::string>& columns) const;
  NamedTargets<Tensor<float>> label_lists(const std::string& column, char separator,
                                          std::vector<std::string> names) const;

 private:
  struct Cell {
    std::string text;
    bool is_missing;
  };

  std::vector<Cell> cells(const std::string& column) const;

  /// Numbers the names in each row's list. Without `names`, it first collects them, in natural order.
  std::vector<std::vector<int>> numbered(const std::vector<std::vector<std::string>>& lists, const std::string& column,
                                         std::vector<std::string>& names) const;

  [[noreturn]] void refuse(std::size_t row, const std::string& column, const std::string& cause) const;

  std::filesystem::path path_;
  std::vector<std::byte> bytes_;
  CsvOptions layout_;
  std::vector<std::size_t> lines_;
  std::vector<std::string> files_;
};

}  // namespace detail
}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/sources/file_table_rows.ipp>
#endif
