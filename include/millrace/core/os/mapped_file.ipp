#pragma once

#include <millrace/core/linkage.hpp>
#include <millrace/core/os/mapped_file.hpp>
#include <utility>

#if defined(_WIN32)
#include <io.h>

#include <millrace/core/os/windows.hpp>
#else
#include <sys/mman.h>
#endif

namespace millrace::detail::os {

MILLRACE_API MappedFile::MappedFile(std::filesystem::path path) : path_(std::move(path)) {
  const InputFile file(path_);
  if (!is_regular_file(path_)) fail_file(path_, "it is not an ordinary file");
  size_ = file.size();
  if (size_ == 0) return;
#if defined(_WIN32)
  void* handle = reinterpret_cast<void*>(::_get_osfhandle(file.descriptor()));
  if (void* mapping = ::CreateFileMappingW(handle, nullptr, windows::page_read_only, 0, 0, nullptr)) {
    start_ = ::MapViewOfFile(mapping, windows::file_map_read, 0, 0, 0);
    ::CloseHandle(mapping);
  }
  if (start_ == nullptr) fail_file(path_, "cannot map it into memory");
#else
  start_ = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, file.descriptor(), 0);
  if (start_ == MAP_FAILED) fail_file(path_, "cannot map it into memory: ", last_error());
#endif
}

MILLRACE_API MappedFile::~MappedFile() {
#if defined(_WIN32)
  if (size_ > 0) ::UnmapViewOfFile(start_);
#else
  if (size_ > 0) ::munmap(start_, size_);
#endif
}

}  // namespace millrace::detail::os
