#pragma once

#include <cstddef>
#include <filesystem>
#include <millrace/core/os/input_file.hpp>
#include <span>

namespace millrace::detail::os {

/// A file as memory that the system pages in on demand. Any thread may read any part, with no position to share.
/// The file may be replaced or deleted meanwhile, but not cut short in place.
class MappedFile {
 public:
  explicit MappedFile(std::filesystem::path path);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  ~MappedFile();

  const std::filesystem::path& path() const { return path_; }
  std::span<const std::byte> bytes() const { return {static_cast<const std::byte*>(start_), size_}; }

 private:
  std::filesystem::path path_;
  void* start_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace millrace::detail::os

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/os/mapped_file.ipp>
#endif
