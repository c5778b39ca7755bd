#pragma once

#include <millrace/engine/passes/common.hpp>
#include <vector>

// The passes that spare concatenations and their gradients a copy.
namespace millrace::detail::passes {

/// Whether an operation can write its result into some channels of a wider image.
inline bool has_strided_output(const Graph& graph, const Operation& operation) {
  if (is_norm(graph, operation)) return operation.pooling == none;
  return graph.is_product(operation) && graph.kind_of(operation) != LayerKind::dense && operation.residual == none &&
         graph.backend.strided_output;
}

/// Whether every reader of a value, apart from one, can read it from a wider image. A pooling can read its input so,
/// and a pooling's backward pass and a slice can read a ReLU mask so.
inline bool has_strided_readers(const Graph& graph, ValueId value, const Operation& apart) {
  for (const std::vector<Operation>* list : {&graph.forward, &graph.backward}) {
    for (const Operation& reader : *list) {
      const bool pools = is_pooling(graph, reader);
      const bool takes_mask = (pools || reader.kind == slice) && reader.relu_mask == value;
      const bool has_strided_read = &reader == &apart || takes_mask || (pools && reader.kind == forward);
      if (reader.times_read(value) > (has_strided_read ? 1 : 0)) return false;
    }
  }
  return true;
}

inline void make_view(Graph& graph, ValueId value, ValueId owner, Index first_channel) {
  graph.values[value].owner = owner;
  graph.values[value].first_channel = first_channel;
  graph.values[value].pixel_step = graph.values[owner].shape.back();
}

/// A part of a concatenation is written straight into the result, if it needs no padding or cropping, and its writer
/// and all its other readers can work on some channels of a wider image.
inline bool concatenate_in_place(Graph& graph, Operation& concatenation) {
  if (concatenation.kind != concatenate) return false;
  const ValueId joined = concatenation.outputs[0];
  bool applied = false;
  Index first_channel = 0;
  for (const ValueId part : concatenation.inputs) {
    const Operation* producer = graph.producer_of(part);
    if (producer != nullptr && has_strided_output(graph, *producer) && !graph.values[part].pinned &&
        have_same_pixels(graph.values[part], graph.values[joined]) && has_strided_readers(graph, part, concatenation)) {
      make_view(graph, part, joined, first_channel);
      applied = true;
    }
    first_channel += graph.values[part].shape.back();
  }
  return applied;
}

/// A plain slice is not copied, if its only reader is a pooling's backward pass that adds it as a residual.
inline bool slice_in_place(Graph& graph, Operation& part) {
  if (part.kind != slice || part.residual != none || part.relu_mask != none) return false;
  const ValueId sliced = part.outputs[0];
  const Operation* reader = sole_reader(graph, sliced);
  if (reader == nullptr || !is_pooling(graph, *reader) || reader->residual != sliced) return false;
  if (!have_same_pixels(graph.values[sliced], graph.values[part.inputs[0]])) return false;
  make_view(graph, sliced, part.inputs[0], part.first_channel);
  part.kind = removed;
  return true;
}

/// Nor is a slice copied, if its only reader is the backward pass of a batch norm, or of a product that sums its bias's
/// gradient. The product packs the gradient in that pass, and applies the slice's ReLU mask, which a norm cannot.
inline bool slice_for_sums(Graph& graph, Operation& part) {
  if (!graph.backend.strided_gradients || part.kind != slice || part.residual != none) return false;
  const ValueId sliced = part.outputs[0];
  Operation* reader = sole_reader(graph, sliced);
  if (reader == nullptr || reader->inputs[0] != sliced || reader->scratch != none) return false;
  if (!have_same_pixels(graph.values[sliced], graph.values[part.inputs[0]])) return false;
  if (sums_bias_gradient(graph, *reader)) {
    reader->scratch = graph.add_value({graph.values[sliced].shape, graph.values[sliced].storage});
    if (part.relu_mask != none) {
      const Operation& rectifier = *graph.producer_of(part.relu_mask);
      reader->relu = rectifier.relu != none ? rectifier.relu : rectifier.layer;
      reader->saved_output = part.relu_mask;
    }
  } else if (!is_norm(graph, *reader) || reader->pooling != none || part.relu_mask != none) {
    return false;
  }
  make_view(graph, sliced, part.inputs[0], part.first_channel);
  part.kind = removed;
  return true;
}

}  // namespace millrace::detail::passes
