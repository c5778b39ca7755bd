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

/// Stacks sequences of any lengths, each length x channels or a bare length, and pads them with zeros. The result has
/// their `lengths()`.
template <class T>
Tensor<T> pad_sequences(const std::vector<Tensor<T>>& sequences) {
  if (sequences.empty()) detail::fail<ShapeError>("there are no sequences to pad");
  Shape longest = sequences[0].shape();
  std::vector<Length> lengths;
  for (const Tensor<T>& sequence : sequences) {
    const Shape& shape = sequence.shape();
    if (sequence.empty()) detail::fail<DataError>("sequence ", lengths.size(), " is empty; leave it out");
    if (!detail::pad_together(shape, longest)) {
      detail::fail<ShapeError>("cannot pad sequence ", lengths.size(), ", which is ", shape, ", beside one of ",
                               sequences[0].shape(),
                               "; sequences are length x channels, and differ only in their length");
    }
    longest[0] = std::max(longest[0], shape[0]);
    lengths.push_back(static_cast<Length>(shape[0]));
  }
  Tensor<T> batch(longest.stacked(std::ssize(sequences)));
  for (std::size_t i = 0; i < sequences.size(); ++i)
    std::copy(sequences[i].begin(), sequences[i].end(), batch.data() + detail::to_index(i) * longest.elements());
  batch.set_lengths(lengths);
  return batch;
}

/// A copy of what a tensor has at one position of its first axis. A sample of a padded batch comes without its padding.
template <class T>
Tensor<T> slice(const Tensor<T>& batch, Extent position) {
  if (position < 0 || position >= batch.shape()[0])
    detail::fail<ShapeError>("a tensor of ", batch.shape(), " has no slice ", position);
  Shape shape = batch.shape().unstacked();
  const T* const first = batch.data() + position * shape.elements();
  if (!batch.lengths().empty()) shape[0] = batch.lengths()[detail::to_size(position)];
  return {shape, std::span(first, detail::to_size(shape.elements()))};
}

}  // namespace millrace
