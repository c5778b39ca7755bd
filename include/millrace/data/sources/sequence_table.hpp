#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <millrace/core/pixels.hpp>
#include <millrace/data/sources/sequence_table_rows.hpp>
#include <millrace/data/sources/table_columns.hpp>
#include <string>
#include <vector>

namespace millrace {
namespace detail {

/// For each list of rows, those rows of a table. The table is rows x columns, or has one value for each row.
template <class T>
std::vector<Tensor<T>> gather_rows(const Tensor<T>& table, const std::vector<std::vector<std::size_t>>& lists) {
  const Shape row_shape = table.shape().unstacked();
  const std::size_t width = to_size(row_shape.elements());
  std::vector<Tensor<T>> all;
  all.reserve(lists.size());
  for (const std::vector<std::size_t>& rows : lists) {
    T* to = all.emplace_back(row_shape.stacked(std::ssize(rows))).data();
    for (const std::size_t row : rows) to = std::copy_n(table.data() + row * width, width, to);
  }
  return all;
}

}  // namespace detail

/// A CSV file with a row for each step, and a column of ids that says which sequence the step belongs to. The steps are
/// in the file's order, and the sequences are in the order in which their ids first appear.
///
/// Each function below gives a datastore with an item for each sequence, so `zip` and `combine` pair them rightly.
class SequenceTable {
 public:
  /// Reads the table, and groups its rows by the column whose heading is `id_column`.
  SequenceTable(const std::filesystem::path& table, const std::string& id_column,
                const SequenceTableOptions& options = {})
      : rows_(std::make_shared<const detail::SequenceTableRows>(table, id_column, options)) {}

  /// The number of sequences, and not of rows.
  std::size_t size() const { return rows_->ids().size(); }

  /// The text that a sequence has in the column of ids.
  const std::string& id(std::size_t sequence) const { return rows_->ids().at(sequence); }

  /// The names of all the columns but the ids and these.
  std::vector<std::string> columns_except(const std::vector<std::string>& left_out) const {
    return rows_->columns_except(left_out);
  }

  /// These columns' numbers, as length x columns. With `allow_missing`, a gap is NaN.
  template <Element T = float>
  detail::TableColumns<std::vector<Tensor<T>>> steps(const std::vector<std::string>& columns) const {
    return {rows_, {detail::gather_rows(all_rows<T>(columns), rows_->sequences()), {}}};
  }

  /// A flat tensor of these columns' numbers, which must not change within a sequence.
  template <Element T = float>
  detail::TableColumns<Tensor<T>> numbers(const std::vector<std::string>& columns) const {
    const Tensor<T> table = all_rows<T>(columns);
    Tensor<T> firsts({size(), columns.size()});
    for (std::size_t k = 0; k < columns.size(); ++k) {
      rows_->require_constant(columns[k], [&](std::size_t row, std::size_t other) {
        const auto is_gap = [&](std::size_t at) { return std::isnan(static_cast<double>(table(at, k))); };
        return table(row, k) == table(other, k) || (is_gap(row) && is_gap(other));
      });
      for (std::size_t i = 0; i < size(); ++i) firsts(i, k) = table(rows_->sequences()[i][0], k);
    }
    return {rows_, {std::move(firsts), {}}};
  }

  /// The number of each sequence's class, on which its rows must agree. The classes are `names`, or else those found,
  /// in natural order. With `allow_missing`, some of the rows may have a gap, and a sequence with only gaps has
  /// `no_label`.
  detail::TableColumns<std::vector<int>> classes(const std::string& column, std::vector<std::string> names = {}) const {
    detail::NamedTargets<std::vector<int>> found = rows_->classes(column, std::move(names));
    for (const std::vector<std::size_t>& rows : rows_->sequences()) {
      int named = no_label;
      for (const std::size_t row : rows) named = named == no_label ? found.values[row] : named;
      for (const std::size_t row : rows) found.values[row] = found.values[row] == no_label ? named : found.values[row];
    }
    rows_->require_constant(
        column, [&](std::size_t row, std::size_t other) { return found.values[row] == found.values[other]; });
    for (std::size_t i = 0; i < size(); ++i)
      found.values[i] = found.values[rows_->sequences()[i][0]];  // That row is not before `i`.
    found.values.resize(size());
    return {rows_, std::move(found)};
  }

  /// The same, but with a class for each step.
  detail::TableColumns<std::vector<Tensor<int>>> step_classes(const std::string& column,
                                                              std::vector<std::string> names = {}) const {
    detail::NamedTargets<std::vector<int>> found = rows_->classes(column, std::move(names));
    const Tensor<int> labels({found.values.size()}, found.values);
    return {rows_, {detail::gather_rows(labels, rows_->sequences()), std::move(found.names), found.found_names}};
  }

 private:
  template <Element T>
  Tensor<T> all_rows(const std::vector<std::string>& columns) const {
    Tensor<T> table;
    rows_->read_numbers(columns, detail::CsvDestination(table));
    return table;
  }

  std::shared_ptr<const detail::SequenceTableRows> rows_;
};

/// Groups the rows of a table of numbers, such as one that has no header, by the id in one column, counted from 0. Each
/// sequence keeps all the columns.
template <class T>
std::vector<Tensor<T>> sequences_by_id(const Tensor<T>& table, Extent id_column) {
  if (table.shape().rank() != 2 || id_column < 0 || id_column >= table.shape()[1])
    detail::fail<ShapeError>("a table of ", table.shape(), " has no column ", id_column, "; it must be rows x columns");
  std::map<T, std::size_t> numbers;
  std::vector<std::vector<std::size_t>> lists;
  for (std::size_t row = 0; row < detail::to_size(table.shape()[0]); ++row) {
    const T id = table(row, id_column.value);
    if (std::isnan(static_cast<double>(id))) detail::fail<DataError>("row ", row, " of the table has no id");
    if (numbers.emplace(id, lists.size()).second) lists.emplace_back();
    lists[numbers[id]].push_back(row);
  }
  return detail::gather_rows(table, lists);
}

}  // namespace millrace
