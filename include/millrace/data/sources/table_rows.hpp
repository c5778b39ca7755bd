#pragma once

#include <cstddef>
#include <filesystem>
#include <millrace/core/function_ref.hpp>
#include <millrace/core/linkage.hpp>
#include <millrace/io/csv.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::detail {

class CsvFile;
struct CsvHeader;
struct CsvRow;

/// A class for each row, or a 0 or a 1 for each row and label.
template <class Values>
struct NamedTargets {
  Values values;
  std::vector<std::string> names;
  bool found_names = false;  // The names were collected from the cells, and not given.
};

/// A table that has a header, and a column of keys such as files or ids. Its layout is found once, so that every column
/// has the same rows.
class TableRows {
 public:
  const std::filesystem::path& path() const { return path_; }

  /// The name of each item that the rows make up.
  const std::vector<std::string>& item_names() const { return item_names_; }

  /// These four have an entry for each row, and are described at `FileTable`.
  void read_numbers(const std::vector<std::string>& columns, const CsvDestination& to) const;
  NamedTargets<std::vector<int>> classes(const std::string& column, std::vector<std::string> names) const;
  NamedTargets<Tensor<float>> labels(const std::vector<std::string>& columns) const;
  NamedTargets<Tensor<float>> label_lists(const std::string& column, char separator,
                                          std::vector<std::string> names) const;

  /// The headings of all the columns but the keys and `left_out`. A first column of row names has no heading.
  std::vector<std::string> columns_except(const std::vector<std::string>& left_out) const;

 protected:
  using KeyVisitor = FunctionRef<void(const CsvFile& csv, const CsvRow& row, std::size_t key_column)>;

  /// A derived class calls `read_keys` once, in its constructor.
  TableRows(std::filesystem::path table, const std::string& key_column, CsvOptions options);
  void read_keys(FunctionRef<CsvHeader(const CsvFile&)> find_header, KeyVisitor visit);

  void add_item(std::string name) { item_names_.push_back(std::move(name)); }
  std::size_t line_of(std::size_t row) const { return lines_[row]; }
  [[noreturn]] void refuse(std::size_t row, const std::string& column, const std::string& cause) const;

 private:
  struct Cell {
    std::string text;
    bool is_missing;
  };

  std::vector<Cell> cells(const std::string& column) const;

  /// Numbers the names in each row's list. Without `names`, it first collects them, in natural order.
  std::vector<std::vector<int>> numbered(const std::vector<std::vector<std::string>>& lists, const std::string& column,
                                         std::vector<std::string>& names) const;

  std::filesystem::path path_;
  std::vector<std::byte> bytes_;
  CsvOptions layout_;
  std::vector<std::size_t> lines_;
  std::vector<std::string> item_names_;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/sources/table_rows.ipp>
#endif
