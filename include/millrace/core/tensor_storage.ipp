#pragma once

#include <cstring>
#include <limits>
#include <millrace/core/linkage.hpp>
#include <millrace/core/tensor_storage.hpp>

namespace millrace::detail {

MILLRACE_HOT_API void TensorStorage::reshape(const Shape& shape) {
  if (shape.elements() != to_index(size_)) {
    fail<ShapeError>("cannot reshape ", shape_, " to ", shape, ": the numbers of elements differ");
  }
  if (!lengths_.empty() && (shape.rank() < 2 || shape[0] != shape_[0] || shape[1] != shape_[1]))
    fail<ShapeError>("cannot reshape the padded batch ", shape_, " to ", shape,
                     ": it must keep its samples and its steps");
  shape_ = shape;
}

MILLRACE_HOT_API void TensorStorage::set_lengths(std::span<const Length> lengths) {
  if (!lengths.empty() && (shape_.rank() < 2 || shape_[0] != std::ssize(lengths)))
    fail<ShapeError>("a batch of samples x steps needs a length for each sample, but it is ", shape_, " and there are ",
                     lengths.size());
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    if (lengths[i] < 1 || lengths[i] > shape_[1])
      fail<ShapeError>("sample ", i, " has the length ", lengths[i], ", but a length in this batch is from 1 to ",
                       shape_[1]);
  }
  if (lengths.data() != lengths_.data()) lengths_.assign(lengths.begin(), lengths.end());
}

MILLRACE_HOT_API void TensorStorage::pad_to(Index steps, Index filled, std::size_t element_size) {
  Shape padded = shape_;
  padded[1] = steps;
  const std::size_t old_bytes = to_size(shape_.unstacked().elements()) * element_size;
  const std::size_t new_bytes = to_size(padded.unstacked().elements()) * element_size;
  HostMemory larger;
  if (to_size(shape_[0]) * new_bytes > memory_.size()) larger.reserve(to_size(shape_[0]) * new_bytes);
  auto* const to = static_cast<std::byte*>(larger.data() != nullptr ? larger.data() : data());
  for (std::size_t sample = to_size(filled); sample-- > 0;) {
    std::memmove(to + sample * new_bytes, static_cast<std::byte*>(data()) + sample * old_bytes, old_bytes);
    std::memset(to + sample * new_bytes + old_bytes, 0, new_bytes - old_bytes);
  }
  if (larger.data() != nullptr) memory_ = std::move(larger);
  shape_ = padded;
  size_ = to_size(padded.elements());
}

MILLRACE_HOT_API void TensorStorage::keep_first(Index samples) {
  shape_[0] = samples;
  size_ = to_size(shape_.elements());
  if (!lengths_.empty()) lengths_.resize(to_size(samples));
}

[[gnu::noinline]] MILLRACE_HOT_API void TensorStorage::resize(const Shape& shape, std::size_t element_size) {
  const Index count = shape.elements();
  if (count < 0) fail<ShapeError>("a tensor cannot have the shape ", shape, ": an extent is negative");
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(to_size(count), element_size, &bytes) ||
      bytes > std::numeric_limits<std::size_t>::max() / 2) {
    fail<ShapeError>("a tensor of shape ", shape, " is too large for memory");
  }
  clear();  // stay valid if the allocation fails
  memory_.reserve(bytes);
  shape_ = shape;
  size_ = to_size(count);
}

MILLRACE_HOT_API Index TensorStorage::position_of(const Shape& at) const {
  bool inside = at.rank() == shape_.rank();
  Index position = 0;
  for (Index axis = 0; inside && axis < at.rank(); ++axis) {
    inside = at[axis] >= 0 && at[axis] < shape_[axis];
    position = position * shape_[axis] + at[axis];
  }
  if (!inside) fail<ShapeError>("(", joined(at), ") is not an element of a ", shape_, " tensor");
  return position;
}

}  // namespace millrace::detail
