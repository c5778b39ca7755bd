#pragma once

#include <millrace/core/axes.hpp>
#include <millrace/core/function_ref.hpp>
#include <millrace/interop/onnx_graph.hpp>
#include <millrace/nn/trace.hpp>
#include <string>

namespace millrace {

/// The argument of a layer's `to_onnx`, which adds the layer's nodes and returns their output. For a layer of your own,
/// write a function `OnnxGraph::Value to_onnx(YourLayer, const OnnxLayer&)` in that layer's namespace.
struct OnnxLayer {
  OnnxGraph& graph;        ///< where the layer's nodes go
  OnnxGraph::Value input;  ///< the batch that the layer gets, with its channels first
  const LayerInfo& info;   ///< the layer's position, and its shapes with the channels last
  detail::FunctionRef<Tensor<float>(const std::string& name)> read;  ///< empty if the layer has no such tensor

  /// If the input is a padded batch of sequences, this has each sample's length, as int64, and is otherwise null. The
  /// padding holds zeros. A layer that changes the lengths replaces the value.
  OnnxGraph::Value* lengths = nullptr;

  /// Whether the input is a padded batch, so that `lengths` is set.
  bool is_padded() const { return lengths != nullptr; }

  /// Adds one of the layer's tensors as a constant, with its axes in `order`. The result is empty if the layer has no
  /// tensor of that name.
  OnnxGraph::Value parameter(const char* name, const Shape& order = {}) const {
    const std::string full = detail::text(info.path, '.', name);
    const Tensor<float> values = read(full);
    if (values.empty()) return {};
    return graph.constant(order.rank() > 0 ? detail::with_axes(values, order, nullptr) : values, full);
  }

  /// Adds a tensor with a value for each channel as a constant, shaped to broadcast against the input.
  OnnxGraph::Value per_channel(const char* name) const {
    const std::string full = detail::text(info.path, '.', name);
    Tensor<float> values = read(full);
    Shape shape = values.shape();
    while (shape.rank() < info.input.rank()) shape.push_back(1);
    values.reshape(shape);
    return graph.constant(values, full);
  }
};

}  // namespace millrace
