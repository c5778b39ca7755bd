#pragma once

#include <millrace/core/error.hpp>
#include <millrace/core/host_memory.hpp>
#include <millrace/core/linkage.hpp>
#include <millrace/core/os/pages.hpp>

namespace millrace::detail {

[[gnu::noinline]] MILLRACE_HOT_API HostMemory::HostMemory(std::size_t bytes) : size_(bytes) {
  if (bytes == 0) return;
  data_ = ::operator new(bytes, alignment, std::nothrow);
  if (data_ == nullptr) fail("out of memory: cannot allocate ", byte_size(bytes));
  os::prefer_huge_pages(data_, bytes);
}

[[gnu::noinline]] MILLRACE_HOT_API void HostMemory::reserve(std::size_t bytes) {
  if (bytes <= size_) return;
  *this = HostMemory();  // free first, so that the two blocks never add up
  *this = HostMemory(bytes);
}

}  // namespace millrace::detail
