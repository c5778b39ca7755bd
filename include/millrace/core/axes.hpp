#pragma once

#include <algorithm>
#include <cstdint>
#include <millrace/core/pixels.hpp>

namespace millrace::detail {

/// Axis i of the result is axis `order[i]` of `tensor`.
template <class T>
Tensor<T> with_axes(const Tensor<T>& tensor, const Shape& order, Recycler* recycler) {
  const Shape& shape = tensor.shape();
  bool valid = order.rank() == shape.rank();
  for (Index axis = 0; axis < order.rank(); ++axis) valid = valid && std::count(order.begin(), order.end(), axis) == 1;
  if (!valid) fail<ShapeError>("cannot put the axes of a ", shape, " tensor in the order ", joined(order));

  Shape extents;
  Shape steps;
  for (const Index axis : order) {
    extents.push_back(shape[axis]);
    steps.push_back(1);
    for (Index inner = axis + 1; inner < shape.rank(); ++inner) steps[steps.rank() - 1] *= shape[inner];
  }
  Tensor<T> result = take_from<T>(recycler, extents);
  for (; extents.rank() < 2; steps = steps.stacked(0)) extents = extents.stacked(1);
  const Index rank = extents.rank();
  const Index plane = extents[rank - 2] * extents[rank - 1];
  for (Index done = 0; done < to_index(result.size()); done += plane) {
    const T* from = tensor.data();
    for (Index axis = rank - 3, rest = done / plane; axis >= 0; rest /= extents[axis--])
      from += rest % extents[axis] * steps[axis];
    Pixels<T>{from, extents[rank - 2], extents[rank - 1], 1, steps[rank - 2], steps[rank - 1]}.copy_to(
        result.data() + done, extents[rank - 1]);
  }
  return result;
}

#if defined(MILLRACE_COMPILED)
extern template Tensor<std::uint8_t> with_axes(const Tensor<std::uint8_t>&, const Shape&, Recycler*);
extern template Tensor<float> with_axes(const Tensor<float>&, const Shape&, Recycler*);
#endif

inline Shape reversed_axes(Index rank) {
  Shape order;
  while (rank > 0) order.push_back(--rank);
  return order;
}

}  // namespace millrace::detail
