#pragma once

#include <cstddef>
#include <filesystem>
#include <millrace/core/error.hpp>
#include <millrace/core/linkage.hpp>
#include <millrace/data/sources/extensions.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace millrace {

/// Something in a folder that is not a sample.
struct SkippedFile {
  std::filesystem::path path;  ///< a file or a subfolder
  std::string reason;          ///< why it was left out, as a phrase for the user
};

/// The files under a folder, in natural order ("9" before "10"), whatever the locale and the file system.
/// Links are followed. Hidden files, and operating systems' own files such as Thumbs.db, are skipped.
class FileList {
 public:
  /// Lists the folder once, and opens no file. With `subfolders`, it goes to any depth.
  explicit FileList(const std::filesystem::path& folder, const Extensions& extensions = {}, bool subfolders = true);

  /// The number of files, without the skipped ones.
  std::size_t size() const { return ends_.size(); }

  /// The path from the folder, in UTF-8 with forward slashes.
  std::string_view relative(std::size_t index) const {
    const std::size_t start = index == 0 ? 0 : ends_[index - 1];
    return std::string_view(names_).substr(start, ends_[index] - start);
  }

  /// A file's path with the folder in front, in UTF-8.
  std::string name(std::size_t index) const { return root_ + std::string(relative(index)); }

  /// The path by which to open a file.
  std::filesystem::path operator[](std::size_t index) const { return detail::path_of(name(index)); }

  /// The folder that `relative` starts from.
  std::filesystem::path folder() const { return detail::path_of(root_); }

  /// The entries that are not in the list, each with the reason.
  const std::vector<SkippedFile>& skipped() const { return skipped_; }

  /// Skips the files for which `keep(index)` is false.
  void keep_if(const auto& keep, const char* reason) {
    std::string names;
    std::vector<std::size_t> ends;
    for (std::size_t i = 0; i < size(); ++i) {
      if (keep(i)) {
        ends.push_back((names += relative(i)).size());
      } else {
        skipped_.push_back({(*this)[i], reason});
      }
    }
    names_ = std::move(names);
    ends_ = std::move(ends);
  }

 private:
  struct Entry {
    std::string name;
    bool is_folder;
    bool is_file;
  };

  static bool is_system_file(std::string_view name);

  static std::vector<Entry> entries_of(const std::filesystem::path& folder);

  void walk(const std::string& prefix, const Extensions& extensions, bool subfolders,
            std::vector<std::filesystem::path>& ancestors);

  // The names share one string, because a million `path` objects would take half a gigabyte.
  std::string root_;
  std::string names_;
  std::vector<std::size_t> ends_;
  std::vector<SkippedFile> skipped_;
};

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/sources/file_list.ipp>
#endif
