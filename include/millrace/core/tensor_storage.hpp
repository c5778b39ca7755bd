#pragma once

#include <cstddef>
#include <millrace/core/host_memory.hpp>
#include <millrace/core/lengths.hpp>
#include <millrace/core/shape.hpp>
#include <span>
#include <utility>
#include <vector>

namespace millrace::detail {

/// A tensor's shape and memory without its element type, for code that is compiled once for all types.
class TensorStorage {
 public:
  TensorStorage() = default;
  explicit TensorStorage(HostMemory memory) : memory_(std::move(memory)) {}

  const Shape& shape() const { return shape_; }
  std::size_t size() const { return size_; }
  void* data() const { return memory_.data(); }

  /// See `Tensor::reshape`.
  void reshape(const Shape& shape);

  /// See `Tensor::resize`.
  void resize(const Shape& shape, std::size_t element_size);

  /// See `Tensor::lengths`.
  const std::vector<Length>& lengths() const { return lengths_; }
  std::vector<Length>& lengths() { return lengths_; }
  void set_lengths(std::span<const Length> lengths);

  /// Lengthens the second axis to `steps`. The first `filled` samples keep their values, and are padded with zeros.
  void pad_to(Index steps, Index filled, std::size_t element_size);

  /// Shortens the first axis, keeping the values and their lengths.
  void keep_first(Index samples);

  /// The row-major position of the element at some coordinates, which are checked.
  Index position_of(const Shape& at) const;

  /// Gives up the memory for reuse, and leaves the tensor empty.
  HostMemory release() {
    clear();
    return std::move(memory_);
  }

  void swap(TensorStorage& other) noexcept {
    std::swap(shape_, other.shape_);
    std::swap(size_, other.size_);
    std::swap(memory_, other.memory_);
    lengths_.swap(other.lengths_);
  }

 private:
  static constexpr Shape empty_shape{0};

  void clear() {
    shape_ = empty_shape;
    size_ = 0;
    lengths_.clear();
  }

  Shape shape_ = empty_shape;
  std::size_t size_ = 0;
  HostMemory memory_;
  std::vector<Length> lengths_;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/tensor_storage.ipp>
#endif
