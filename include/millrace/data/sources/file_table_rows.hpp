#pragma once

#include <filesystem>
#include <millrace/core/linkage.hpp>
#include <millrace/data/sources/extensions.hpp>
#include <millrace/data/sources/table_rows.hpp>
#include <string>

namespace millrace {

/// Where a `FileTable` looks for its files, and how it reads the table.
struct FileTableOptions {
  std::filesystem::path folder{};  ///< where the files are, perhaps in subfolders. By default it is the table's folder.
  Extensions extensions{};         ///< of the files that a name without an extension may stand for. By default, any.
  CsvOptions csv{};                ///< Its `columns` are not used, and rows that hold nothing are always left out.
};

namespace detail {

/// The rows of a table, each joined to the file that it names. Those files are its `item_names()`.
class FileTableRows : public TableRows {
 public:
  FileTableRows(std::filesystem::path table, const std::string& file_column, const FileTableOptions& options);
};

}  // namespace detail
}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/sources/file_table_rows.ipp>
#endif
