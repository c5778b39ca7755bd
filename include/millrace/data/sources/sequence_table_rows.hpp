#pragma once

#include <millrace/core/linkage.hpp>
#include <millrace/data/sources/table_rows.hpp>
#include <string>
#include <vector>

namespace millrace {

/// How a `SequenceTable` reads its rows.
struct SequenceTableOptions {
  CsvOptions csv{};  ///< Its `columns` are not used, and rows that hold nothing are always left out.

  /// The rows of different sequences may alternate, as in a table that is sorted by time. Without this, an id that
  /// comes back after another gets a warning, because two tables whose ids both start at 1 look the same when they are
  /// joined.
  bool interleaved = false;
};

namespace detail {

/// The rows of a long table, grouped by their ids.
class SequenceTableRows : public TableRows {
 public:
  SequenceTableRows(std::filesystem::path table, const std::string& id_column, const SequenceTableOptions& options);

  const std::vector<std::string>& ids() const { return ids_; }

  /// The rows of each sequence, in the table's order.
  const std::vector<std::vector<std::size_t>>& sequences() const { return sequences_; }

  /// Refuses a column that is meant to describe whole sequences, if it changes within one.
  void require_constant(const std::string& column,
                        FunctionRef<bool(std::size_t row, std::size_t other)> are_equal) const;

 private:
  std::vector<std::string> ids_;
  std::vector<std::vector<std::size_t>> sequences_;
};

}  // namespace detail
}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/sources/sequence_table_rows.ipp>
#endif
