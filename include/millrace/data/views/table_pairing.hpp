#pragma once

#include <cstddef>
#include <millrace/core/names.hpp>
#include <millrace/core/warning.hpp>
#include <millrace/data/views/adaptor.hpp>
#include <string>
#include <unordered_set>

// What `zip` and `combine` check if their datastores come from a `FileTable`.
namespace millrace::detail {

/// Items are paired by position, so two tables that list the same files must list them in the same order.
template <class First, class Second>
void check_rows_match([[maybe_unused]] const First& first, [[maybe_unused]] const Second& second) {
  if constexpr (FromTable<First> && FromTable<Second>) {
    if (first.table_path() == second.table_path()) return;
    std::unordered_set<std::string> files;
    for (std::size_t i = 0; i < first.size(); ++i) files.insert(first.name(i));
    for (std::size_t i = 0; i < first.size(); ++i) {
      if (first.name(i) == second.name(i) || !files.contains(second.name(i))) continue;
      fail<DataError>(first.table_path(), " and ", second.table_path(), " list their files in different orders, so ",
                      first.name(i), " would be paired with ", second.name(i),
                      "; sort them alike, or merge them into one table");
    }
  }
}

/// Only the first target's classes are matched by name, so another table could give these classes other numbers.
template <class D>
void warn_of_lost_names([[maybe_unused]] const D& later) {
  if constexpr (requires { later.found_names(); }) {
    if (!later.found_names()) return;
    warn_file("label-numbers", later.table_path(), "the classes ", abridged(later.class_names()),
              " are not first in a zip, so only their numbers are kept, and another table may number them differently; "
              "list them in the call that reads their column");
  }
}

}  // namespace millrace::detail
