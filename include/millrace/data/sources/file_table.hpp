#pragma once

#include <concepts>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <millrace/data/sources/file_table_rows.hpp>
#include <millrace/data/sources/table_columns.hpp>
#include <string>
#include <utility>
#include <vector>

namespace millrace {
namespace detail {

/// The files of a `FileTable`, each read by a function.
template <class Reader>
class TableFiles {
  static_assert(
      std::invocable<const Reader&, const std::filesystem::path&>,
      "millrace: a table's reader must take a `const std::filesystem::path&`, and must not be mutable, because "
      "several threads call it at once");

 public:
  TableFiles(std::shared_ptr<const FileTableRows> rows, Reader reader)
      : rows_(std::move(rows)), reader_(std::make_shared<const Reader>(std::move(reader))) {}

  std::size_t size() const { return rows_->item_names().size(); }
  std::string name(std::size_t index) const { return rows_->item_names().at(index); }
  const std::filesystem::path& table_path() const { return rows_->path(); }

  auto read(std::size_t index, [[maybe_unused]] const ReadContext& context = {}) const {
    check_index(index, size());
    const std::filesystem::path file = path_of(name(index));
    if constexpr (requires { reader_->recycling(file, context); }) {
      return reader_->recycling(file, context);
    } else {
      return (*reader_)(file);
    }
  }

 private:
  std::shared_ptr<const FileTableRows> rows_;
  std::shared_ptr<const Reader> reader_;
};

}  // namespace detail

/// A CSV file with a row for each sample, and a column that names the sample's file. A name is a path from the folder,
/// or a bare name that only one file has, with or without its extension.
///
/// Each function below gives a datastore with an item for each row, so `zip` and `combine` pair them rightly.
class FileTable {
 public:
  /// Throws a `FileError` that names the line if a row has no file, or has the same one as an earlier row.
  FileTable(const std::filesystem::path& table, const std::string& file_column, const FileTableOptions& options = {})
      : rows_(std::make_shared<const detail::FileTableRows>(table, file_column, options)) {}

  /// The number of rows of data.
  std::size_t size() const { return rows_->item_names().size(); }

  /// The file that was found for a row, counted from 0.
  std::filesystem::path file(std::size_t row) const { return detail::path_of(rows_->item_names().at(row)); }

  /// What `reader(path)` gives for each row's file. For images, image.hpp has `table_images`.
  template <class Reader>
  detail::TableFiles<Reader> files(Reader reader) const {
    return {rows_, std::move(reader)};
  }

  /// A flat tensor of these columns' numbers. With `allow_missing`, a gap is NaN.
  template <Element T = float>
  detail::TableColumns<Tensor<T>> numbers(const std::vector<std::string>& columns) const {
    Tensor<T> table;
    rows_->read_numbers(columns, detail::CsvDestination(table));
    return {rows_, {std::move(table), {}}};
  }

  /// The number of each row's class. The classes are `names`, or else those found, in natural order. With
  /// `allow_missing`, a gap is `no_label`.
  detail::TableColumns<std::vector<int>> classes(const std::string& column, std::vector<std::string> names = {}) const {
    return {rows_, rows_->classes(column, std::move(names))};
  }

  /// Multi-label targets of 0 and 1, from a column for each label. A cell is 1 or 0, true or false, or yes or no.
  detail::TableColumns<Tensor<float>> labels(const std::vector<std::string>& columns) const {
    return {rows_, rows_->labels(columns)};
  }

  /// The same from one column that lists each row's labels, such as "cat;dog". `names` is as for `classes`.
  detail::TableColumns<Tensor<float>> label_lists(const std::string& column, char separator,
                                                  std::vector<std::string> names = {}) const {
    return {rows_, rows_->label_lists(column, separator, std::move(names))};
  }

 private:
  std::shared_ptr<const detail::FileTableRows> rows_;
};

}  // namespace millrace
