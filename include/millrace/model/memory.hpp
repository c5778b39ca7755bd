#pragma once

#include <algorithm>
#include <cstddef>
#include <millrace/model/model.hpp>

namespace millrace {

/// The bytes that training a built model takes on its device: parameters, gradients, the state of an
/// update rule, activations, and a batch with its targets. The backend's own scratch memory comes on top.
template <class Model>
std::size_t training_memory(const Model& model, Extent batch_size, int moments = 2) {
  return model.training_bytes(batch_size, moments);
}

/// The largest batch on which a built model can train in the memory that is free now, with any update rule.
/// It errs on the low side, allocates nothing on the device, and gives 0 if not even one sample fits.
template <class Model>
Index largest_batch_size(const Model& model) {
  const std::size_t free = model.backend().info().memory_free;
  if (free == 0 && Model::BackendType::shares_host_memory) {
    detail::fail<DeviceError>("this operating system does not tell how much memory is free");
  }
  const auto bytes = [](Index elements) { return detail::to_size(elements) * sizeof(typename Model::Scalar); };
  const Index widest_end =
      std::max(detail::total_elements(model.input_shapes()), detail::total_elements(model.output_shapes()));
  Index widest = widest_end;
  for (const LayerInfo& layer : model.layers()) widest = std::max(widest, layer.output.elements());
  const Index weights = model.parameters().table().values_size();
  const auto fits = [&](Index batch) {
    return training_memory(model, batch) +
               model.backend().scratch_bytes(bytes(std::max(batch * widest, weights)), bytes(batch * widest_end)) <=
           free;
  };

  Index fitting = 0;
  Index too_large = 1;
  while (fits(too_large)) fitting = std::exchange(too_large, 2 * too_large);
  while (too_large - fitting > 1) {
    const Index middle = fitting + (too_large - fitting) / 2;
    (fits(middle) ? fitting : too_large) = middle;
  }
  return fitting;
}

}  // namespace millrace
