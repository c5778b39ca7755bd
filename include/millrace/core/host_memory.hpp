#pragma once

#include <cstddef>
#include <new>
#include <utility>

namespace millrace::detail {

/// Uninitialised host memory that starts on a cache line.
class HostMemory {
 public:
  HostMemory() = default;
  explicit HostMemory(std::size_t bytes);
  HostMemory(HostMemory&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  HostMemory& operator=(HostMemory&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  HostMemory(const HostMemory&) = delete;
  HostMemory& operator=(const HostMemory&) = delete;
  ~HostMemory() { ::operator delete(data_, alignment); }

  void* data() const { return data_; }
  std::size_t size() const { return size_; }

  /// Makes room for `bytes`. The contents are lost if the block has to grow.
  void reserve(std::size_t bytes);

 private:
  static constexpr std::align_val_t alignment{64};

  void* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/host_memory.ipp>
#endif
