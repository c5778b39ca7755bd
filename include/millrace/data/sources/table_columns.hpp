#pragma once

#include <memory>
#include <millrace/data/sources/arrays.hpp>
#include <millrace/data/sources/table_rows.hpp>
#include <string>
#include <vector>

namespace millrace::detail {

/// Some columns of a `FileTable` or a `SequenceTable`, whose items are named after their files or their ids.
template <class Container>
class TableColumns : public Items<Container> {
 public:
  TableColumns(std::shared_ptr<const TableRows> rows, NamedTargets<Container> columns)
      : Items<Container>(std::move(columns.values), std::move(columns.names)),
        rows_(std::move(rows)),
        found_names_(columns.found_names) {}

  std::string name(std::size_t index) const { return rows_->item_names().at(index); }
  const std::filesystem::path& table_path() const { return rows_->path(); }
  bool found_names() const { return found_names_; }

  /// Returns a copy of the names, because this object is often a temporary.
  std::vector<std::string> class_names() const { return Items<Container>::class_names(); }

 private:
  std::shared_ptr<const TableRows> rows_;
  bool found_names_;
};

}  // namespace millrace::detail
