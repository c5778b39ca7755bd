#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <millrace/core/linkage.hpp>
#include <millrace/core/os/input_file.hpp>
#include <new>
#include <system_error>
#include <utility>

#if defined(_WIN32)
#include <io.h>
#else
#include <unistd.h>
#endif

namespace millrace::detail::os {

MILLRACE_API std::string last_error() { return std::generic_category().message(errno); }

MILLRACE_HOT_API InputFile::InputFile(const std::filesystem::path& path) : path_(path) {
#if defined(_WIN32)
  descriptor_ = ::_wopen(path.c_str(), _O_RDONLY | _O_BINARY);
  struct _stat64 status{};
  const bool known = descriptor_ >= 0 && ::_fstat64(descriptor_, &status) == 0;
#else
  descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status{};
  const bool known = descriptor_ >= 0 && ::fstat(descriptor_, &status) == 0;
#endif
  if (descriptor_ < 0) fail_file(path, "cannot open it: ", last_error());
  if (known && (status.st_mode & S_IFMT) == S_IFREG) size_ = static_cast<std::size_t>(status.st_size);
}

MILLRACE_HOT_API InputFile::~InputFile() { ::close(descriptor_); }

MILLRACE_HOT_API std::size_t InputFile::read(std::span<std::byte> to) const {
  std::size_t filled = 0;
  while (filled < to.size()) {
    const auto piece = static_cast<unsigned>(std::min(to.size() - filled, std::size_t{1} << 30U));
    const auto count = ::read(descriptor_, to.data() + filled, piece);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_file(path_, "cannot read it: ", last_error());
    if (count > 0) filled += static_cast<std::size_t>(count);
  }
  return filled;
}

MILLRACE_HOT_API void InputFile::read_exactly(std::span<std::byte> to) const {
  if (read(to) != to.size()) fail_file(path_, "it became shorter while it was being read");
}

#if !defined(_WIN32)
MILLRACE_HOT_API void InputFile::read_at(std::size_t offset, std::span<std::byte> to) const {
  while (!to.empty()) {
    const std::size_t piece = std::min(to.size(), std::size_t{1} << 30U);
    const auto count = ::pread(descriptor_, to.data(), piece, static_cast<off_t>(offset));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_file(path_, "cannot read it: ", last_error());
    if (count < 0) continue;
    offset += static_cast<std::size_t>(count);
    to = to.subspan(static_cast<std::size_t>(count));
  }
  struct stat status{};
  if (to.empty() && (::fstat(descriptor_, &status) != 0 || std::cmp_greater_equal(status.st_size, size_))) return;
  fail_file(path_,
            "it was overwritten or cut short while it was open; open it again, and to replace a file that is "
            "in use, write the new one beside it and rename that");
}
#endif

MILLRACE_HOT_API void InputFile::seek(std::size_t offset) const {
#if defined(_WIN32)
  const bool moved = ::_lseeki64(descriptor_, static_cast<long long>(offset), SEEK_SET) >= 0;
#else
  const bool moved = ::lseek(descriptor_, static_cast<off_t>(offset), SEEK_SET) >= 0;
#endif
  if (!moved) fail_file(path_, "cannot read it: ", last_error());
}

MILLRACE_HOT_API std::vector<std::byte> InputFile::rest() const try {
  std::vector<std::byte> bytes(size_ + 1);
  std::size_t filled = read(bytes);
  while (filled == bytes.size()) {
    bytes.resize(2 * filled + 4096);
    filled += read(std::span(bytes).subspan(filled));
  }
  bytes.resize(filled);
  return bytes;
} catch (const std::bad_alloc&) {
  fail_file(path_, "there is not enough memory to read it");
}

MILLRACE_HOT_API std::vector<std::byte> read_file(const std::filesystem::path& path) { return InputFile(path).rest(); }

}  // namespace millrace::detail::os
