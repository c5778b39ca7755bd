#pragma once

#include <atomic>
#include <cstddef>
#include <filesystem>
#include <millrace/core/os/input_file.hpp>
#include <millrace/core/os/mapped_file.hpp>
#include <optional>
#include <span>
#include <utility>

namespace millrace::detail::os {

/// A file of which any thread may read any part. The file may be replaced or deleted meanwhile.
///
/// It is read through a descriptor, so a file that is cut short in place gives a `FileError` where a mapping would give
/// SIGBUS. A process has few descriptors, so beyond `most_descriptors` open files, further ones are mapped. So are all
/// files on Windows, which lets nobody shorten a mapped file.
class RandomAccessFile {
 public:
#if defined(_WIN32)
  static constexpr int most_descriptors = 0;
#else
  static constexpr int most_descriptors = 128;
#endif

  explicit RandomAccessFile(std::filesystem::path path) : path_(std::move(path)) {
    if (descriptors() >= most_descriptors) {
      size_ = mapped_.emplace(path_).bytes().size();
      return;
    }
    size_ = opened_.emplace(path_).size();
    if (!is_regular_file(path_)) fail_file(path_, "it is not an ordinary file");
    ++descriptors();
  }

  RandomAccessFile(const RandomAccessFile&) = delete;
  RandomAccessFile& operator=(const RandomAccessFile&) = delete;

  ~RandomAccessFile() {
    if (opened_) --descriptors();
  }

  const std::filesystem::path& path() const { return path_; }

  /// The size that the file had when it was opened.
  std::size_t size() const { return size_; }

  /// As many bytes as `buffer` holds, from `offset` on. The result is either `buffer` or a part of the mapping.
  std::span<const std::byte> read(std::size_t offset, std::span<std::byte> buffer) const {
    if (mapped_) return mapped_->bytes().subspan(offset, buffer.size());
#if !defined(_WIN32)
    opened_->read_at(offset, buffer);
#endif
    return buffer;
  }

 private:
  static std::atomic<int>& descriptors() {
    static std::atomic<int> count{0};
    return count;
  }

  std::filesystem::path path_;
  std::optional<InputFile> opened_;
  std::optional<MappedFile> mapped_;
  std::size_t size_ = 0;
};

}  // namespace millrace::detail::os
