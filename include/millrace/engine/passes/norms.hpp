#pragma once

#include <millrace/engine/passes/common.hpp>
#include <utility>
#include <vector>

// The passes that move a batch norm's work into the convolutions beside it, or their work into the norm.
namespace millrace::detail::passes {

/// Where a product would need an extra pass for its residual or its ReLU mask, the batch norm that is the first to read
/// that gradient does the work while it takes its sums, and writes the completed gradient for the other readers.
inline bool complete_in_norm_sums(Graph& graph, Operation& norm) {
  if (!graph.backend.relu_mask_in_extra_pass || !is_norm(graph, norm) || graph.layers[norm.layer].frozen) return false;
  const ValueId gradient = norm.inputs[0];
  Operation* writer = producer_of(graph, gradient);
  if (writer == nullptr || !graph.is_product(*writer) || (writer->residual == none && writer->relu_mask == none))
    return false;
  for (const Operation* earlier = writer; earlier != &norm; ++earlier) {
    if (earlier->times_read(gradient) > 0) return false;
  }
  norm.scratch = gradient;
  norm.inputs[0] = writer->outputs[0] = graph.add_value({graph.values[gradient].shape, graph.values[gradient].storage});
  if (writer->residual != none) norm.inputs.push_back(std::exchange(writer->residual, none));
  norm.saved_output = std::exchange(writer->relu_mask, none);
  return true;
}

/// Whether an operation runs a 1x1 or a depthwise convolution, whose speed is limited by memory.
inline bool is_memory_bound_convolution(const Graph& graph, const Operation& operation) {
  if (graph.kind_of(operation) != LayerKind::convolution) return false;
  const LayerRole& role = graph.layers[operation.layer].role;
  const Shape& input = graph.values[operation.inputs[0]].shape;
  const bool is_depthwise =
      role.groups == input.back() && role.groups == graph.values[operation.outputs[0]].shape.back();
  return role.groups == 1 ? role.windows.taps() == 1 : is_depthwise && input.rank() == 3;
}

/// A batch norm with no residual and no pooling is applied by such a convolution while it loads its input, if nothing
/// else reads the norm's result, which is large and has no padding. The weight's gradient works the result out again.
inline bool defer_norm(Graph& graph, Operation& convolution) {
  constexpr Index min_elements = 32768;  // in a sample. A batch of smaller samples stays in cache anyway.
  if (!graph.backend.pixel_loader || !is_memory_bound_convolution(graph, convolution)) return false;
  const ValueId normalised = convolution.inputs[0];
  Value& value = graph.values[normalised];
  Operation* norm = producer_of(graph, normalised);
  if (norm == nullptr || !is_norm(graph, *norm) || norm->residual != none || norm->pooling != none) return false;
  if (value.pinned || value.lengths != none || value.shape.elements() < min_elements) return false;
  std::vector<Operation*> readers;
  for (std::vector<Operation>* list : {&graph.forward, &graph.backward}) {
    for (Operation& reader : *list) {
      const int reads = reader.times_read(normalised);
      const bool is_own =
          &reader == &convolution || (reader.layer == convolution.layer && reader.saved_input == normalised);
      if (reads > (is_own ? 1 : 0)) return false;
      if (reads > 0) readers.push_back(&reader);
    }
  }
  for (Operation* reader : readers) {
    reader->deferred_norm = to_size(norm - graph.forward.data());
    reader->norm_factors = norm->kept;
  }
  value.owner = norm->inputs[0];
  return true;
}

/// The sums that a batch norm needs of its input, or of its output's gradient, are taken by the convolution that writes
/// that tensor, if the backend can do so and the norm is not frozen. A gradient that has still to go through an
/// activation is left to the norm.
inline bool fuse_norm_sums(Graph& graph, Operation& norm) {
  if (!graph.backend.reduces_results || !is_norm(graph, norm) || graph.layers[norm.layer].frozen) return false;
  if (norm.kind == backward && norm.activation != none) return false;
  Operation* writer = producer_of(graph, norm.inputs[0]);
  if (writer == nullptr || graph.kind_of(*writer) != LayerKind::convolution || writer->sums_for != none) return false;
  writer->sums_for = to_size(&norm - (norm.kind == forward ? graph.forward : graph.backward).data());
  return true;
}

}  // namespace millrace::detail::passes
