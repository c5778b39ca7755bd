#pragma once

#include <algorithm>
#include <millrace/core/tensor.hpp>
#include <span>
#include <vector>

// Converts between single tensors and batches.
namespace millrace {

/// Stacks tensors of one shape along a new first axis.
template <class T>
Tensor<T> stack(const std::vector<Tensor<T>>& tensors) {
  if (tensors.empty()) detail::fail<ShapeError>("there are no tensors to stack");
  Tensor<T> batch(tensors[0].shape().stacked(std::ssize(tensors)));
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].shape() != tensors[0].shape())
      detail::fail<ShapeError>("cannot stack tensor ", i, ", which is ", tensors[i].shape(), ", on tensors of ",
                               tensors[0].shape());
    std::copy(tensors[i].begin(), tensors[i].end(), batch.data() + i * tensors[0].size());
  }
  return batch;
}

/// A copy of what a tensor has at one position of its first axis.
template <class T>
Tensor<T> slice(const Tensor<T>& batch, Extent position) {
  if (position < 0 || position >= batch.shape()[0])
    detail::fail<ShapeError>("a tensor of ", batch.shape(), " has no slice ", position);
  const Shape shape = batch.shape().unstacked();
  return {shape, std::span(batch.data() + position * shape.elements(), detail::to_size(shape.elements()))};
}

}  // namespace millrace
