#pragma once

#include <limits>
#include <millrace/core/linkage.hpp>
#include <millrace/core/tensor_storage.hpp>

namespace millrace::detail {

MILLRACE_HOT_API void TensorStorage::reshape(const Shape& shape) {
  if (shape.elements() != to_index(size_)) {
    fail<ShapeError>("cannot reshape ", shape_, " to ", shape, ": the numbers of elements differ");
  }
  shape_ = shape;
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
