#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <millrace/core/error.hpp>
#include <millrace/core/os/input_file.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::detail::os {

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

/// Opens a file for writing. The result is null on failure, with the cause in `last_error`.
File create_file(const std::filesystem::path& path);

/// Writes a file that is either whole or absent: the bytes go to a temporary file in the same folder, which `commit`
/// syncs and renames. Without a commit, whatever was at the path before is untouched. A file that is replaced keeps
/// its permissions.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);

  /// Warns if the file system cannot sync a file.
  void commit();

 private:
  // Renaming onto a symbolic link would replace the link, and leave the file that it names as it was.
  static std::filesystem::path followed(const std::filesystem::path& path);

  void check(bool succeeded) const;

  std::filesystem::path folder() const { return path_.has_parent_path() ? path_.parent_path() : "."; }

  // Makes the rename itself survive a power cut, on the file systems that can sync a folder.
  void sync_folder() const;

  std::filesystem::path path_;
  std::filesystem::path temporary_;  // empty once it has been renamed
  File file_;
};

/// Fails now if writing to `path` would fail later because a folder or a permission is missing.
void check_can_write(const std::filesystem::path& path);

std::filesystem::path made_folder(std::filesystem::path path);

void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace millrace::detail::os

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/os/files.ipp>
#endif
