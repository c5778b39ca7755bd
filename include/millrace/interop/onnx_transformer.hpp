#pragma once

#include <cmath>
#include <limits>
#include <millrace/interop/onnx_layers.hpp>
#include <millrace/nn/layers/attention.hpp>
#include <millrace/nn/layers/class_token.hpp>
#include <millrace/nn/layers/embedding.hpp>
#include <millrace/nn/layers/layer_norm.hpp>
#include <millrace/nn/layers/layer_scale.hpp>
#include <millrace/nn/layers/positions.hpp>
#include <numbers>

// A batch of sequences is samples x channels x steps here.
namespace millrace {
namespace detail::onnx {

inline Value row_norm(const OnnxLayer& layer, const LayerNormOptions& options) {
  OnnxGraph& g = layer.graph;
  const auto mean = [&](const Value& values) { return g.node("ReduceMean", {values}, {{"axes", Shape{1}}}); };
  const Value centred = options.centres ? g.node("Sub", {layer.input, mean(layer.input)}) : layer.input;
  const Value variance = g.node("Add", {mean(g.node("Mul", {centred, centred})), g.scalar(options.epsilon)});
  const Value scaled =
      g.node("Mul", {g.node("Div", {centred, g.node("Sqrt", {variance})}), layer.per_channel("weight")});
  return options.with_bias ? g.node("Add", {scaled, layer.per_channel("bias")}) : scaled;
}

/// The scores are samples x heads x queries x keys.
inline Value attention(const OnnxLayer& layer, const AttentionOptions& options) {
  OnnxGraph& g = layer.graph;
  const Index width = layer.info.output.back();
  const Index head_width = width / options.heads;
  const Value parts = g.node("Reshape", {layer.input, g.integers({0, 3, options.heads, head_width, -1})});
  const auto part = [&](Index which) { return g.node("Gather", {parts, integer(g, which)}, {{"axis", 1}}); };
  const auto turned = [&](const Value& heads) { return g.node("Transpose", {heads}, {{"perm", Shape{0, 1, 3, 2}}}); };
  const Value queries = g.node("Mul", {turned(part(0)), g.scalar(1 / std::sqrt(static_cast<double>(head_width)))});
  Value scores = g.node("MatMul", {queries, part(1)});
  const auto keep_keys = [&](const char* comparison, const Value& limits) {
    const Value is_seen = g.node(comparison, {step_numbers(g, layer.input), limits});
    scores = g.node("Where", {is_seen, scores, g.scalar(-std::numeric_limits<double>::infinity())});
  };
  if (options.causal) keep_keys("LessOrEqual", g.node("Unsqueeze", {step_numbers(g, layer.input), g.integers({1})}));
  if (layer.is_padded()) keep_keys("Less", g.node("Unsqueeze", {*layer.lengths, g.integers({1, 2, 3})}));
  const Value mixed = g.node("MatMul", {g.node("Softmax", {scores}), turned(part(2))});
  return g.node("Reshape", {turned(mixed), g.integers({0, width, -1})});
}

/// ONNX would count a negative id from the table's end, so such an id is moved past the end, where it is an error.
inline Value embedding(const OnnxLayer& layer) {
  OnnxGraph& g = layer.graph;
  const Value ids = g.node("Cast", {g.node("Flatten", {layer.input})}, {{"to", onnx_type<Index>()}});
  const Value rows = g.node("Where", {g.node("Less", {ids, integer(g, 0)}), integer(g, layer.info.table_rows), ids});
  return with_channels_moved(g, g.node("Gather", {layer.parameter("weight"), rows}), 2, true);
}

/// Only the padding may lie beyond the table.
inline Value learned_positions(const OnnxLayer& layer) {
  OnnxGraph& g = layer.graph;
  Value steps = step_numbers(g, layer.input);
  if (layer.is_padded())
    steps = g.node("Min", {steps, g.node("Sub", {g.node("ReduceMax", {*layer.lengths}), integer(g, 1)})});
  return g.node("Add", {layer.input, g.node("Gather", {layer.parameter("weight", {1, 0}), steps}, {{"axis", 1}})});
}

inline Value resized_positions(const OnnxLayer& layer) {
  OnnxGraph& g = layer.graph;
  const Value table = g.node("Unsqueeze", {layer.parameter("weight", {2, 0, 1}), g.integers({0})});
  const Value sizes =
      g.node("Concat", {g.integers({1}), g.node("Shape", {layer.input}, {{"start", 1}})}, {{"axis", 0}});
  return g.node("Add", {layer.input, g.node("Resize", {table, "", "", sizes}, {{"mode", "cubic"}})});
}

}  // namespace detail::onnx

template <bool Centres, double Epsilon, bool WithBias>
OnnxGraph::Value to_onnx(detail::RowNorm<Centres, Epsilon, WithBias> kind, const OnnxLayer& layer) {
  return detail::onnx::row_norm(layer, kind.options);
}

template <double Initial>
OnnxGraph::Value to_onnx(LayerScaleWith<Initial> /*kind*/, const OnnxLayer& layer) {
  return layer.graph.node("Mul", {layer.input, layer.per_channel("weight")});
}

template <Index Factor, Index Heads, class... Tags>
OnnxGraph::Value to_onnx(detail::AttentionProjection<Factor, Heads, Tags...> kind, const OnnxLayer& layer) {
  return detail::onnx::dense_per_step(layer, kind.options);
}

template <Index Heads, bool IsCausal, double DropoutRate>
OnnxGraph::Value to_onnx(detail::AttentionHeads<Heads, IsCausal, DropoutRate> kind, const OnnxLayer& layer) {
  return detail::onnx::attention(layer, kind.options);
}

template <Index Count, Index Width, class... Tags>
OnnxGraph::Value to_onnx(Embedding<Count, Width, Tags...> /*kind*/, const OnnxLayer& layer) {
  return detail::onnx::embedding(layer);
}

template <Index Steps>
OnnxGraph::Value to_onnx(LearnedPositions<Steps> /*kind*/, const OnnxLayer& layer) {
  return detail::onnx::learned_positions(layer);
}

template <Index Rows, Index Columns>
OnnxGraph::Value to_onnx(LearnedPositions2d<Rows, Columns> /*kind*/, const OnnxLayer& layer) {
  return detail::onnx::resized_positions(layer);
}

/// The angles are in double, as they are in the layer. A cosine is the sine of an angle that is a quarter turn larger.
inline OnnxGraph::Value to_onnx(SinusoidalPositions /*kind*/, const OnnxLayer& layer) {
  OnnxGraph& g = layer.graph;
  const Index width = layer.info.input.back();
  Tensor<double> rates({width, 1});
  Tensor<double> phases({width, 1});
  for (Index channel = 0; channel < width; ++channel) {
    rates[channel] = detail::sinusoid_angle(1, channel, width);
    phases[channel] = channel % 2 == 0 ? 0 : std::numbers::pi / 2;
  }
  const auto steps =
      g.node("Cast", {detail::onnx::step_numbers(g, layer.input)}, {{"to", detail::onnx_type<double>()}});
  const auto waves = g.node("Sin", {g.node("Add", {g.node("Mul", {g.constant(rates), steps}), g.constant(phases)})});
  return g.node("Add", {layer.input, g.node("Cast", {waves}, {{"to", detail::onnx_type<float>()}})});
}

inline OnnxGraph::Value to_onnx(ClassToken /*kind*/, const OnnxLayer& layer) {
  OnnxGraph& g = layer.graph;
  const auto shape = g.node("Concat", {g.node("Shape", {layer.input}, {{"end", 2}}), g.integers({1})}, {{"axis", 0}});
  if (layer.is_padded()) *layer.lengths = g.node("Add", {*layer.lengths, detail::onnx::integer(g, 1)});
  return g.node("Concat", {g.node("Expand", {layer.per_channel("token"), shape}), layer.input}, {{"axis", 2}});
}

inline OnnxGraph::Value to_onnx(FirstStep /*kind*/, const OnnxLayer& layer) {
  return layer.graph.node("Gather", {layer.input, detail::onnx::integer(layer.graph, 0)}, {{"axis", 2}});
}

}  // namespace millrace
