#pragma once

#include <algorithm>
#include <filesystem>
#include <millrace/core/names.hpp>
#include <millrace/data/sources/file_list.hpp>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace millrace {

MILLRACE_API FileList::FileList(const std::filesystem::path& folder, const Extensions& extensions, bool subfolders)
    : root_(detail::utf8(folder / "")) {
  std::error_code error;
  if (!is_directory(folder, error))
    detail::fail_file(folder, exists(folder, error) ? "it is not a folder" : "there is no such folder");
  std::vector<std::filesystem::path> ancestors;
  walk("", extensions, subfolders, ancestors);
  if (size() == 0) {
    detail::fail_file(folder, "it holds no files", extensions.empty() ? "" : " that end in ", extensions,
                      skipped_.empty() ? ""
                                       : detail::text("; ", skipped_.size(), " were skipped, such as ",
                                                      skipped_[0].path, ", as ", skipped_[0].reason));
  }
}

MILLRACE_HOT_API bool FileList::is_system_file(std::string_view name) {
  const std::string lower = detail::lower_case(name);
  return name.starts_with('.') || lower == "__macosx" || lower == "thumbs.db" || lower == "desktop.ini" ||
         lower == "@eadir" || lower == "$recycle.bin";
}

MILLRACE_HOT_API std::vector<FileList::Entry> FileList::entries_of(const std::filesystem::path& folder) {
  std::vector<Entry> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator next(folder, error), end; !error && next != end; next.increment(error)) {
    std::error_code broken_link;
    entries.push_back(
        {detail::utf8(next->path().filename()), next->is_directory(broken_link), next->is_regular_file(broken_link)});
  }
  if (error) detail::fail_file(folder, "cannot list it: ", error.message());
  std::sort(entries.begin(), entries.end(),
            [](const Entry& a, const Entry& b) { return detail::natural_less(a.name, b.name); });
  return entries;
}

MILLRACE_HOT_API void FileList::walk(const std::string& prefix, const Extensions& extensions, bool subfolders,
                                     std::vector<std::filesystem::path>& ancestors) {
  const std::filesystem::path folder = detail::path_of(root_ + prefix);
  std::error_code error;
  const std::filesystem::path real = canonical(folder, error);
  if (!error && std::find(ancestors.begin(), ancestors.end(), real) != ancestors.end()) {
    return skipped_.push_back({folder, "it links back to a folder above it"});
  }
  ancestors.push_back(real);
  for (const Entry& entry : entries_of(folder)) {
    const auto skip = [&](const char* reason) { skipped_.push_back({folder / detail::path_of(entry.name), reason}); };
    if (is_system_file(entry.name)) {
      skip("it is hidden, or an operating system's");
    } else if (entry.is_folder) {
      subfolders ? walk(prefix + entry.name + '/', extensions, true, ancestors) : skip("it is a subfolder");
    } else if (!entry.is_file) {
      skip("it is a broken link, or not an ordinary file");
    } else if (!extensions.empty() && extensions.ending_of(entry.name) == 0) {
      skip("it has another extension");
    } else {
      ends_.push_back(((names_ += prefix) += entry.name).size());
    }
  }
  ancestors.pop_back();
}

}  // namespace millrace
