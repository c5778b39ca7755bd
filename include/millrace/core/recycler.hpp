#pragma once

#include <array>
#include <cstddef>
#include <millrace/core/tensor.hpp>
#include <utility>

namespace millrace::detail {

/// Keeps the memory of a few finished tensors for the next ones. Only one thread may use a recycler.
class Recycler {
 public:
  /// A tensor with unspecified values, in the smallest spare block that holds it if there is one.
  template <class T>
  Tensor<T> take(const Shape& shape) {
    return {shape, take_block(to_size(shape.elements()) * sizeof(T))};
  }

  /// Keeps the memory in place of the smallest spare block, if that block is smaller.
  void give(HostMemory memory);

 private:
  HostMemory take_block(std::size_t bytes);

  std::array<HostMemory, 12> spares_;
};

/// A tensor with unspecified values, in recycled memory if there is a recycler.
template <class T>
Tensor<T> take_from(Recycler* recycler, const Shape& shape) {
  return recycler != nullptr ? recycler->take<T>(shape) : Tensor<T>(shape, HostMemory());
}

template <class T>
void give_to(Recycler* recycler, Tensor<T>& tensor) {
  if (recycler != nullptr) recycler->give(tensor.release());
}

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/recycler.ipp>
#endif
