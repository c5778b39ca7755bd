#pragma once

#include <cstddef>
#include <filesystem>
#include <millrace/core/error.hpp>
#include <span>
#include <string>
#include <vector>

namespace millrace::detail::os {

/// The message for the current `errno`.
std::string last_error();

/// A file that is read with as few system calls as possible, and with no buffer in between.
class InputFile {
 public:
  /// `path` must outlive the file object.
  explicit InputFile(const std::filesystem::path& path);

  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  /// The size in bytes, or 0 for a pipe.
  std::size_t size() const { return size_; }
  int descriptor() const { return descriptor_; }

  /// Returns the number of bytes read, which is less than asked for only at the end of the file.
  std::size_t read(std::span<std::byte> to) const;

  void read_exactly(std::span<std::byte> to) const;

#if !defined(_WIN32)
  /// Reads from `offset`, with no position to share between threads. It fails if the file has become shorter since it
  /// was opened, because even the part that is left may then be another file's.
  void read_at(std::size_t offset, std::span<std::byte> to) const;
#endif

  void seek(std::size_t offset) const;

  /// Reads from the current position to the end.
  std::vector<std::byte> rest() const;

 private:
  const std::filesystem::path& path_;
  int descriptor_ = -1;
  std::size_t size_ = 0;
};

std::vector<std::byte> read_file(const std::filesystem::path& path);

}  // namespace millrace::detail::os

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/os/input_file.ipp>
#endif
