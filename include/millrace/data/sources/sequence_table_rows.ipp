#pragma once

#include <millrace/data/sources/label_list_files.hpp>
#include <millrace/data/sources/sequence_table_rows.hpp>
#include <millrace/io/csv_data_rows.hpp>
#include <unordered_map>

namespace millrace::detail {

MILLRACE_API SequenceTableRows::SequenceTableRows(std::filesystem::path table, const std::string& id_column,
                                                  const SequenceTableOptions& options)
    : TableRows(std::move(table), id_column, options.csv) {
  std::unordered_map<std::string, std::size_t> numbers;
  std::size_t rows = 0;
  std::string comeback;
  const auto add_row = [&](const CsvFile& csv, const CsvRow& row, std::size_t column) {
    const std::string_view id = row[column];
    if (id.empty() || csv.is_marker(id) || is_missing_label(id, row.cells[column].quoted))
      csv.fail_at(row, "column ", quoted_start(id_column),
                  " has no id; every row needs that of its sequence, in quotes if it is a word such as NA");
    const auto [entry, is_new] = numbers.emplace(id, ids_.size());
    if (is_new) {
      ids_.emplace_back(id);
      sequences_.emplace_back();
      add_item(text(utf8(path()), ", ", id_column, ' ', id));
    }
    std::vector<std::size_t>& own = sequences_[entry->second];
    if (!is_new && own.back() + 1 != rows && comeback.empty())
      comeback = text("line ", row.line, ": the id ", quoted_start(id));
    own.push_back(rows++);
  };
  read_keys([](const CsvFile& csv) { return HeaderSearch(csv).find(); }, add_row);
  if (!comeback.empty() && !options.interleaved) {
    warn_file("sequence-ids", path(), comeback,
              " comes back after other ids, and its rows were taken for one sequence; give each sequence an id of its "
              "own, or set interleaved");
  }
  if (rows > 1 && ids_.size() == rows)
    warn_file("sequence-ids", path(), "every row has another ", quoted_start(id_column),
              ", so each sequence has one step; name the column that a sequence's rows share");
}

MILLRACE_API void SequenceTableRows::require_constant(
    const std::string& column, FunctionRef<bool(std::size_t row, std::size_t other)> are_equal) const {
  for (std::size_t i = 0; i < sequences_.size(); ++i) {
    for (const std::size_t row : sequences_[i]) {
      if (are_equal(row, sequences_[i][0])) continue;
      refuse(row, column,
             text("another value than on line ", line_of(sequences_[i][0]), ", where the sequence ",
                  quoted_start(ids_[i]), " starts; give a sequence one value, or read a value for each step"));
    }
  }
}

}  // namespace millrace::detail
