#pragma once

#include <array>
#include <millrace/interop/onnx_padding.hpp>
#include <millrace/nn/layers/recurrent.hpp>

namespace millrace {
namespace detail::onnx {

/// Joins the tensors of one layer of a stack as ONNX has them: directions x gates x inputs, with its own order of the
/// gates. The two biases of a direction lie one after the other.
inline Value recurrent_tensor(const OnnxLayer& layer, Cell kind, Index depth, Index directions,
                              std::initializer_list<const char*> names) {
  const std::array<Index, 4> order =
      kind == Cell::lstm ? std::array<Index, 4>{0, 3, 1, 2} : std::array<Index, 4>{1, 0, 2};
  std::vector<float> values;
  Index inputs = 0;
  for (Index direction = 0; direction < directions; ++direction) {
    for (const char* name : names) {
      const Tensor<float> ours = layer.read(text(layer.info.path, '.', recurrent_tensor_name(name, depth, direction)));
      const Index columns = ours.shape().back();
      const Index width = columns / gates_of(kind);
      inputs = std::ssize(ours) / columns;
      for (Index column = 0; column < columns; ++column) {
        for (Index input = 0; input < inputs; ++input)
          values.push_back(ours[input * columns + order[to_size(column / width)] * width + column % width]);
      }
    }
  }
  Shape shape{directions, std::ssize(values) / directions / inputs};
  if (names.size() == 1) shape.push_back(inputs);
  return layer.graph.constant(Tensor<float>(shape, values));
}

/// ONNX's operators take steps x samples x channels, and give steps x directions x samples x width.
inline Value recurrent(const OnnxLayer& layer, Cell kind, const RecurrentOptions& options) {
  OnnxGraph& g = layer.graph;
  const Value lengths =
      layer.is_padded() ? g.node("Cast", {*layer.lengths}, {{"to", onnx_type<std::int32_t>()}}) : Value();
  const OnnxAttribute width{"hidden_size", layer.info.output.back() / options.directions};
  const OnnxAttribute direction{"direction", options.directions == 2 ? "bidirectional" : "forward"};
  Value steps = g.node("Transpose", {layer.input}, {{"perm", Shape{2, 0, 1}}});
  for (Index depth = 0; depth < options.layers; ++depth) {
    const Value input_weights = recurrent_tensor(layer, kind, depth, options.directions, {"weight_ih"});
    const Value hidden_weights = recurrent_tensor(layer, kind, depth, options.directions, {"weight_hh"});
    const Value biases = recurrent_tensor(layer, kind, depth, options.directions, {"bias_ih", "bias_hh"});
    const bool gives_last = options.gives_last_step && depth + 1 == options.layers;
    const OnnxAttribute variant =
        kind == Cell::lstm ? OnnxAttribute{"input_forget", 0} : OnnxAttribute{"linear_before_reset", 1};
    const Value result =
        g.node(kind == Cell::lstm ? "LSTM" : "GRU", {steps, input_weights, hidden_weights, biases, lengths},
               {width, direction, variant}, {}, gives_last ? 1 : 0);
    if (gives_last) return g.node("Flatten", {g.node("Transpose", {result}, {{"perm", Shape{1, 0, 2}}})});
    steps = g.node("Reshape", {g.node("Transpose", {result}, {{"perm", Shape{0, 2, 1, 3}}}), g.integers({0, 0, -1})});
  }
  return g.node("Transpose", {steps}, {{"perm", Shape{1, 2, 0}}});
}

}  // namespace detail::onnx

template <detail::Cell Kind, Index Width, class... Tags>
OnnxGraph::Value to_onnx(detail::RecurrentLayer<Kind, Width, Tags...> kind, const OnnxLayer& layer) {
  return detail::onnx::recurrent(layer, Kind, kind.options);
}

}  // namespace millrace
