#pragma once

#include <algorithm>
#include <cstddef>
#include <millrace/core/names.hpp>
#include <millrace/core/warning.hpp>
#include <millrace/data/sources/file_list.hpp>
#include <millrace/io/csv_numbers.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

// Finds the file that a cell of a label list names. Only .ipp files include this header.
namespace millrace::detail {

/// A cell may give a file's path from the folder, a longer path with that ending, or a bare name that only one file
/// has. The extension may be left out.
class ListedFiles {
 public:
  static constexpr std::size_t several = std::string::npos;

  [[gnu::cold]] explicit ListedFiles(const FileList& files) {
    for (std::size_t i = 0; i < files.size(); ++i) by_path_[as_utf8(files.relative(i))] = i;
    for (const auto& [path, index] : by_path_) {
      const std::string_view name = std::string_view(path).substr(path.rfind('/') + 1);
      const std::size_t ending = name.size() - std::min(name.rfind('.'), name.size());
      for (const std::string_view form : {std::string_view(path), name}) {
        for (const std::size_t cut : {std::size_t{0}, ending}) {
          std::size_t& known = by_short_form_.try_emplace(form.substr(0, form.size() - cut), index).first->second;
          if (known != index) known = several;
        }
      }
    }
  }

  /// Returns the file's index, or `several`.
  std::optional<std::size_t> find(std::string_view cell) const {
    std::string path(cell);
    std::replace(path.begin(), path.end(), '\\', '/');
    if (const auto found = by_path_.find(path); found != by_path_.end()) return found->second;
    if (const auto found = by_short_form_.find(path); found != by_short_form_.end()) return found->second;
    for (std::size_t slash = 0; (slash = path.find('/')) != std::string::npos;) {
      if (const auto found = by_path_.find(path.erase(0, slash + 1)); found != by_path_.end()) return found->second;
    }
    return std::nullopt;
  }

 private:
  std::unordered_map<std::string, std::size_t> by_path_;
  std::unordered_map<std::string_view, std::size_t> by_short_form_;
};

/// Whether a label is a word for a missing value. R quotes a class that is named NA, and "none" is a common name for a
/// class.
inline bool is_missing_label(std::string_view label, bool is_quoted) {
  return !is_quoted && is_missing(label) && lower_case(label) != "none";
}

inline void warn_of_label_encoding(const std::filesystem::path& list) {
  warn_file("label-encoding", list, "it is not valid UTF-8, so Windows-1252 was assumed for all of it; ",
            "set the encoding, or save the whole list as UTF-8");
}

}  // namespace millrace::detail
