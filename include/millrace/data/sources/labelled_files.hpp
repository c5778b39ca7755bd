#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <millrace/core/function_ref.hpp>
#include <millrace/core/linkage.hpp>
#include <millrace/data/sources/label_list.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

/// How a folder's files get their classes. By default a file's class is the name of the top subfolder that it is in.
struct FolderOptions {
  std::vector<std::string> class_names{};  ///< the classes in your own order. By default those found, in natural order.
  std::function<std::string(const std::filesystem::path&)> label{};  ///< gives a file's class, or "" to skip it
  LabelList label_list{};                                            ///< files that it does not list are skipped
  bool subfolders = true;   ///< with false, only the folder's own files are taken
  bool thread_safe = true;  ///< with false, the reader is called by one thread at a time, still in the background
};

namespace detail {

/// Gives each name its position, and refuses a name that comes twice.
std::map<std::string, int> numbers_of_classes(const std::vector<std::string>& names);

/// Warns if two classes differ only in case, as they can in a list that was typed.
void warn_of_like_names(const std::vector<std::string>& class_names, const std::filesystem::path& list);

/// A folder's files, each with the number of its class.
struct LabelledFiles {
  /// With `labelled` false, the files hold their own targets, and get no classes.
  LabelledFiles(const std::filesystem::path& folder, const Extensions& extensions, const FolderOptions& options,
                bool labelled);

  FileList files;
  std::vector<std::string> class_names;
  std::vector<int> labels;

 private:
  static std::string top_folder(std::string_view path);

  /// Warns if the classes seem to be the parts of a split, such as "train" and "val".
  void warn_of_split_folders(const std::filesystem::path& folder) const;

  /// Gives each class a number, and skips the files whose class is empty.
  void number(FunctionRef<std::string(std::size_t)> class_of, const char* reason_to_skip);
};

}  // namespace detail

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/sources/labelled_files.ipp>
#endif
