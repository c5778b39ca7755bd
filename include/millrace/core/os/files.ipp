#pragma once

#include <fcntl.h>

#include <atomic>
#include <millrace/core/linkage.hpp>
#include <millrace/core/os/files.hpp>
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

MILLRACE_API AtomicFile::AtomicFile(const std::filesystem::path& path) : path_(followed(path)), temporary_(path_) {
  static std::atomic<unsigned> serial{0};
  std::error_code ignored;
  if (const auto status = std::filesystem::status(path_, ignored); exists(status) && !is_regular_file(status)) {
    fail_file(path, "cannot write it: it is there already, and is not an ordinary file");
  }
  temporary_ += text(".", ::getpid(), "-", serial++, ".partial");
  file_ = create_file(temporary_);
  if (!file_) fail_file(path, "cannot write it: ", last_error());
}

MILLRACE_API AtomicFile::~AtomicFile() {
  file_.reset();
  std::error_code already_renamed;
  std::filesystem::remove(temporary_, already_renamed);
}

MILLRACE_HOT_API void AtomicFile::write(std::span<const std::byte> bytes) {
  if (!bytes.empty()) check(std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
}

MILLRACE_API void AtomicFile::commit() {
  check(std::fflush(file_.get()) == 0);
#if defined(_WIN32)
  check(::_commit(::_fileno(file_.get())) == 0);
#else
  check(::fsync(::fileno(file_.get())) == 0);
#endif
  check(std::fclose(file_.release()) == 0);
  std::error_code error;
  std::filesystem::rename(temporary_, path_, error);
  if (error) fail_file(path_, "cannot write it: ", error.message());
  sync_folder();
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
  const int folder = ::open(path_.has_parent_path() ? path_.parent_path().c_str() : ".", O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  ::fsync(folder);
  ::close(folder);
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
