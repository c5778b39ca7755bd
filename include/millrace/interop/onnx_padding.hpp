#pragma once

#include <millrace/backend/operations.hpp>
#include <millrace/interop/onnx_layer.hpp>

// The nodes that keep a sequence's result apart from its padding. A batch is samples x channels x steps here.
namespace millrace::detail::onnx {

using Value = OnnxGraph::Value;

inline Value integer(OnnxGraph& g, Index value) { return g.constant(Tensor<Index>({}, value)); }

/// 0, 1, 2 and so on, for each step of a batch.
inline Value step_numbers(OnnxGraph& g, const Value& batch) {
  return g.node("Range", {integer(g, 0), g.node("Gather", {g.node("Shape", {batch}), integer(g, 2)}), integer(g, 1)});
}

/// Shapes a number for each sample so that it broadcasts against a batch.
inline Value per_sample(OnnxGraph& g, const Value& numbers) {
  return g.node("Unsqueeze", {numbers, g.integers({1, 2})});
}

inline Value with_zero_padding(OnnxGraph& g, const Value& batch, const Value& lengths) {
  return g.node("Where", {g.node("Less", {step_numbers(g, batch), per_sample(g, lengths)}), batch, g.scalar(0)});
}

/// A layer's input, with each sequence's last step repeated in its padding. That leaves a maximum or an interpolation
/// as it is for the sequence alone.
inline Value with_last_step_repeated(const OnnxLayer& layer) {
  if (!layer.is_padded()) return layer.input;
  OnnxGraph& g = layer.graph;
  const Value last = per_sample(g, g.node("Sub", {*layer.lengths, integer(g, 1)}));
  const Value steps =
      g.node("Expand", {g.node("Min", {step_numbers(g, layer.input), last}), g.node("Shape", {layer.input})});
  return g.node("GatherElements", {layer.input, steps}, {{"axis", 2}});
}

/// Each channel's mean over the real steps of a batch whose padding is zero. The result keeps an axis of one step.
inline Value mean_of_real_steps(const OnnxLayer& layer, const Value& batch) {
  OnnxGraph& g = layer.graph;
  const Value counts = g.node("Cast", {per_sample(g, *layer.lengths)}, {{"to", onnx_type<float>()}});
  return g.node("Div", {g.node("ReduceSum", {batch, g.integers({2})}), counts});
}

/// Replaces a layer's lengths by the number of places for a window.
inline void slide_lengths(const OnnxLayer& layer, const Window& window) {
  if (!layer.is_padded()) return;
  OnnxGraph& g = layer.graph;
  const Value room = g.node("Add", {*layer.lengths, integer(g, 2 * window.padding - window.reach() + window.stride)});
  *layer.lengths = g.node("Div", {room, integer(g, window.stride)});
}

/// Gives each of `count` groups of channels a mean of 0 and a variance of 1, over the real steps of each sample.
inline Value normalised_real_steps(const OnnxLayer& layer, Index count, double epsilon) {
  OnnxGraph& g = layer.graph;
  const Index channels = layer.info.input.back();
  const auto group_mean = [&](const Value& batch) {
    const Value grouped = g.node("Reshape", {mean_of_real_steps(layer, batch), g.integers({0, count, -1})});
    const Value spread =
        g.node("Expand", {g.node("ReduceMean", {grouped}, {{"axes", Shape{2}}}), g.integers({channels / count})});
    return g.node("Reshape", {spread, g.integers({0, channels, 1})});
  };
  const Value centred = with_zero_padding(g, g.node("Sub", {layer.input, group_mean(layer.input)}), *layer.lengths);
  const Value variance = group_mean(g.node("Mul", {centred, centred}));
  return g.node("Div", {centred, g.node("Sqrt", {g.node("Add", {variance, g.scalar(epsilon)})})});
}

}  // namespace millrace::detail::onnx
