#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <cerrno>
#include <millrace/core/linkage.hpp>
#include <millrace/core/os/files.hpp>
#include <millrace/core/warning.hpp>
#include <system_error>

#if defined(_WIN32)
#include <io.h>
#include <process.h>
#else
#include <unistd.h>
#endif

namespace millrace::detail::os {

MILLRACE_API File create_file(const std::filesystem::path& path) {
#if defined(_WIN32)
  return File(::_wfopen(path.c_str(), L"wb"));
#else
  return File(std::fopen(path.c_str(), "wbe"));
#endif
}

/// Creates `path`, unless something is there already, with the permissions of `replaced` if that exists. The result is
/// null on failure, with the cause in `errno`.
MILLRACE_API File create_replacement(const std::filesystem::path& path,
                                     [[maybe_unused]] const std::filesystem::path& replaced) {
#if defined(_WIN32)
  const int descriptor = ::_wopen(path.c_str(), _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY, _S_IREAD | _S_IWRITE);
  return File(descriptor >= 0 ? ::_fdopen(descriptor, "wb") : nullptr);
#else
  struct stat earlier{};
  const bool replaces = ::stat(replaced.c_str(), &earlier) == 0;
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666);
  if (descriptor < 0) return nullptr;
  if (replaces) {  // Only root may keep the owner, and some file systems have neither owners nor modes.
    [[maybe_unused]] const bool kept_group = ::fchown(descriptor, earlier.st_uid, earlier.st_gid) == 0 ||
                                             ::fchown(descriptor, static_cast<uid_t>(-1), earlier.st_gid) == 0;
    ::fchmod(descriptor, earlier.st_mode & 0777U);
  }
  return File(::fdopen(descriptor, "wb"));
#endif
}

MILLRACE_API AtomicFile::AtomicFile(const std::filesystem::path& path) : path_(followed(path)) {
  static std::atomic<unsigned> serial{0};
  std::error_code ignored;
  if (const auto status = std::filesystem::status(path_, ignored); exists(status) && !is_regular_file(status)) {
    fail_file(path, "cannot write it: it is there already, and is not an ordinary file");
  }
  while (!file_) {  // A name can be taken, because processes in different containers can have the same id.
    temporary_ = path_;
    temporary_ += text(".", ::getpid(), "-", serial++, ".partial");
    file_ = create_replacement(temporary_, path_);
    if (!file_ && errno != EEXIST) fail_file(path, "cannot write it: ", last_error());
  }
}

MILLRACE_API AtomicFile::~AtomicFile() {
  file_.reset();
  std::error_code ignored;
  if (!temporary_.empty()) std::filesystem::remove(temporary_, ignored);
}

MILLRACE_HOT_API void AtomicFile::write(std::span<const std::byte> bytes) {
  if (!bytes.empty()) check(std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
}

MILLRACE_API void AtomicFile::commit() {
  check(std::fflush(file_.get()) == 0);
#if defined(_WIN32)
  const bool synced = ::_commit(::_fileno(file_.get())) == 0;
#else
  const bool synced = ::fsync(::fileno(file_.get())) == 0;
#endif
  check(synced || errno == EINVAL || errno == ENOSYS || errno == ENOTSUP);
  check(std::fclose(file_.release()) == 0);
  std::error_code error;
  std::filesystem::rename(temporary_, path_, error);
  if (error) fail_file(path_, "cannot write it: ", error.message());
  temporary_.clear();
  sync_folder();
  if (synced) return;
  warn_file(
      "no-file-sync", folder(),
      "its file system cannot sync a file, so a power cut soon after a save can damage the saved file; to be safe "
      "from that, save on another file system");
}

MILLRACE_API std::filesystem::path AtomicFile::followed(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_symlink(path, error)) return path;
  const std::filesystem::path target = std::filesystem::canonical(path, error);
  return error ? path : target;
}

MILLRACE_HOT_API void AtomicFile::check(bool succeeded) const {
  if (!succeeded) fail_file(path_, "cannot write it: ", last_error());
}

MILLRACE_API void AtomicFile::sync_folder() const {
#if !defined(_WIN32)
  const int descriptor = ::open(folder().c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  ::fsync(descriptor);
  ::close(descriptor);
#endif
}

MILLRACE_API void check_can_write(const std::filesystem::path& path) { const AtomicFile trial(path); }

MILLRACE_API std::filesystem::path made_folder(std::filesystem::path path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) fail_file(path, "cannot make that folder: ", error.message());
  return path;
}

MILLRACE_API void write_file(const std::filesystem::path& path, std::string_view contents) {
  AtomicFile out(path);
  out.write(std::as_bytes(std::span(contents)));
  out.commit();
}

}  // namespace millrace::detail::os
