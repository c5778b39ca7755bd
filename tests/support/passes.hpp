#pragma once

#include <millrace/millrace.hpp>
#include <vector>

#include "support/backends.hpp"

namespace test {

template <class T, class B>
mr::DeviceView<T> forward(mr::detail::ModelCore<T, B>& model, const mr::Tensor<T>& inputs, mr::Mode mode) {
  return model.run_forward({mr::detail::view_of(inputs), &mr::detail::scale_input<T, T, B>}, mode)[0];
}

/// Everything that a training pass and then an inference pass work out, from random parameters: the two outputs, the
/// input's gradient, and all the parameters' gradients as one tensor.
template <class T, class B>
std::vector<mr::Tensor<T>> results_of(mr::detail::ModelCore<T, B>& model, const mr::Tensor<T>& inputs) {
  mr::Random random(1);
  for (const mr::ParameterInfo& info : model.parameters().table()) {
    mr::Tensor<T> values = model.parameters().read(info.name);
    for (T& value : values) value += static_cast<T>(random.uniform(-0.3, 0.3));
    if (info.name.ends_with("weight") && info.shape.rank() == 1)
      values[0] = -1;  // A negative scale reverses the order.
    model.parameters().write(info.name, values);
  }
  const auto run = [&](mr::Mode mode) { return download(model.backend(), forward(model, inputs, mode)); };
  std::vector results{run(mr::Mode::training)};
  const auto gradient = mr::detail::converted<T>(noise(results[0].shape(), 2));
  mr::Buffer<T, B> on_backend(model.backend());
  results.push_back(
      download(model.backend(), model.run_backward(mr::DeviceView<T>{on_backend.borrow(gradient), gradient.shape()},
                                                   {.input_gradient = true})[0]));
  results.push_back(
      mr::download<T>(model.backend(), {model.parameters().gradients(), {model.parameters().table().values_size()}}));
  results.push_back(run(mr::Mode::inference));
  return results;
}

}  // namespace test
