#pragma once

#include <filesystem>
#include <millrace/core/os/fork.hpp>

namespace millrace::detail::os {

/// An exclusive lock on a file, which also excludes other locks in this process. The operating system releases the
/// lock if the process dies. On a file system that has no locks, it warns and counts as held.
class FileLock {
 public:
  explicit FileLock(const std::filesystem::path& path);

  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

  ~FileLock();

  /// False if another `FileLock` holds the file.
  bool held() const { return held_; }

 private:
  int descriptor_ = -1;
  bool held_ = false;
  ForkWatch fork_;
};

}  // namespace millrace::detail::os

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/os/lock.ipp>
#endif
