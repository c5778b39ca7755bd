#pragma once

#include <algorithm>
#include <cstddef>
#include <millrace/core/text.hpp>
#include <millrace/io/csv_rows.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

// Finds columns by name. Only .ipp files include this header.
namespace millrace::detail {

/// The position of each name in a row.
class CsvNames {
 public:
  static constexpr std::size_t several = std::string::npos;

  [[gnu::cold]] explicit CsvNames(const CsvRow& row) {
    for (std::size_t column = 0; column < row.filled; ++column) add(std::string(row[column]), column);
    // A "#" before the first name may mark the line as a comment, or be part of that name.
    if (row.is_comment) add(text("# ", row[0]), 0);
    if (row[0].size() > 1 && row[0].starts_with('#') && !find(row[0].substr(1))) add(std::string(row[0].substr(1)), 0);
  }

  /// An exact match goes before one that ignores case. The result is `several` if two columns match equally.
  [[gnu::cold]] std::optional<std::size_t> find(std::string_view name) const {
    if (const auto found = exact_.find(std::string(name)); found != exact_.end()) return found->second;
    if (const auto found = lowered_.find(lower_case(name)); found != lowered_.end()) return found->second;
    return std::nullopt;
  }

 private:
  [[gnu::cold]] void add(const std::string& name, std::size_t column) {
    if (const auto [known, is_new] = exact_.try_emplace(name, column); !is_new) known->second = several;
    if (const auto [known, is_new] = lowered_.try_emplace(lower_case(name), column); !is_new) known->second = several;
  }

  std::unordered_map<std::string, std::size_t> exact_;
  std::unordered_map<std::string, std::size_t> lowered_;
};

/// Whether there are names, and the row holds them all.
[[gnu::cold]] inline bool holds_names(const CsvRow& row, std::span<const std::string> names) {
  if (names.empty()) return false;
  // Most rows lack the first name, and need no index to show that. Quotes may be escaped in the row's source.
  const std::string start = lower_case(names[0].substr(0, names[0].find('"')));
  if (lower_case(row.source).find(start) == std::string::npos) return false;
  const CsvNames index(row);
  return std::all_of(names.begin(), names.end(), [&](const std::string& name) { return index.find(name).has_value(); });
}

}  // namespace millrace::detail
