#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <filesystem>
#include <map>
#include <millrace/core/index.hpp>
#include <millrace/core/names.hpp>
#include <millrace/core/warning.hpp>
#include <millrace/data/sources/labelled_files.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::detail {

MILLRACE_API LabelledFiles::LabelledFiles(const std::filesystem::path& folder, const Extensions& extensions,
                                          const FolderOptions& options, bool labelled)
    : files(folder, extensions, options.subfolders), class_names(options.class_names) {
  if (!labelled) return;
  if (!options.label_list.file.empty()) {
    if (options.label) fail("give a folder's labels by a function or by a list, not both");
    const std::vector<std::string> listed = listed_labels(options.label_list, files, extensions);
    number([&](std::size_t i) { return listed[i]; }, "the list of labels does not have it");
    if (options.class_names.empty()) warn_of_like_names(class_names, options.label_list.file);
  } else if (options.label) {
    number([&](std::size_t i) { return as_utf8(options.label(files[i])); }, "its label is empty");
  } else {
    number([&](std::size_t i) { return top_folder(files.relative(i)); }, "it is not in a class's subfolder");
    if (options.class_names.empty()) warn_of_split_folders(folder);
  }
  if (labels.empty()) {
    fail_file(folder,
              "none of its files has a class; put them in a subfolder for each class, or set label or label_list");
  }
}

MILLRACE_API std::string LabelledFiles::top_folder(std::string_view path) {
  const std::size_t slash = path.find('/');
  return slash == std::string_view::npos ? "" : as_utf8(path.substr(0, slash));
}

MILLRACE_API void LabelledFiles::warn_of_split_folders(const std::filesystem::path& folder) const {
  constexpr std::array parts{"train", "training", "val", "valid", "validation", "dev", "eval", "test", "testing"};
  std::vector<std::string> found;
  for (const std::string& name : class_names) {
    if (std::find(parts.begin(), parts.end(), lower_case(name)) != parts.end()) found.push_back(name);
  }
  if (found.size() < 2) return;  // One class of vehicles may well be "train".
  warn_file("split-folders", folder, "its subfolders ", joined(found, " and "),
            " were taken for classes, but they look like the parts of a split; open each of them as a folder of its "
            "own, or set class_names");
}

MILLRACE_API std::map<std::string, int> numbers_of_classes(const std::vector<std::string>& names) {
  std::map<std::string, int> numbers;
  for (const std::string& name : names) {
    if (!numbers.emplace(name, numbers.size()).second) fail("the class \"", name, "\" is in class_names twice");
  }
  return numbers;
}

MILLRACE_API void warn_of_like_names(const std::vector<std::string>& class_names, const std::filesystem::path& list) {
  std::map<std::string, int> numbers;
  for (std::size_t i = 0; i < class_names.size(); ++i) {
    const auto [known, is_new] = numbers.emplace(lower_case(class_names[i]), i);
    if (is_new) continue;
    return warn_file("label-case", list, '"', class_names[to_size(known->second)], "\" and \"", class_names[i],
                     "\" were taken for two classes; spell them alike, or set class_names to keep both");
  }
}

MILLRACE_API void LabelledFiles::number(FunctionRef<std::string(std::size_t)> class_of, const char* reason_to_skip) {
  const bool given = !class_names.empty();
  std::map<std::string, int> numbers = numbers_of_classes(class_names);
  files.keep_if(
      [&](std::size_t i) {
        const std::string name = class_of(i);
        if (name.empty()) return false;
        const auto [known, is_new] = numbers.emplace(name, numbers.size());
        if (is_new && given) fail_file(files[i], "its class, \"", name, "\", is not one of ", abridged(class_names));
        labels.push_back(known->second);
        return true;
      },
      reason_to_skip);
  if (given) return;

  for (const auto& [name, first_number] : numbers) class_names.push_back(name);
  std::sort(class_names.begin(), class_names.end(), natural_less);
  std::vector<int> sorted(class_names.size());
  for (std::size_t i = 0; i < sorted.size(); ++i) sorted[to_size(numbers[class_names[i]])] = static_cast<int>(i);
  for (int& label : labels) label = sorted[to_size(label)];
}

}  // namespace millrace::detail
