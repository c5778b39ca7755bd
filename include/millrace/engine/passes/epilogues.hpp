#pragma once

#include <millrace/engine/passes/common.hpp>

// The passes that make an operation finish its result with the work of the next one.
namespace millrace::detail::passes {

/// How much it gains to add a residual in this operation, or 0 if it cannot. A pooling's backward pass gains most,
/// because it can read a slice in place. A slice and the backward pass of a layer norm gain more than a product, for
/// which a GPU needs another pass.
inline int gain_from_residual(const Graph& graph, const Operation* operation) {
  if (operation == nullptr || operation->residual != none) return 0;
  if (operation->kind == backward && is_pooling(graph, *operation)) return 3;
  if (operation->kind == slice) return 2;
  if (operation->kind == backward && graph.kind_of(*operation) == LayerKind::layer_norm) return 2;
  return graph.is_product(*operation) || (operation->kind == forward && is_norm(graph, *operation)) ? 1 : 0;
}

/// A sum is taken by the producer of one of its terms, if nothing else reads that term.
inline bool fuse_residual(Graph& graph, Operation& sum) {
  if (sum.kind != add) return false;
  Operation* first = sole_producer(graph, sum.inputs[0]);
  Operation* second = sole_producer(graph, sum.inputs[1]);
  const int first_gain = gain_from_residual(graph, first);
  const int second_gain = gain_from_residual(graph, second);
  if (first_gain + second_gain == 0) return false;
  Operation& producer = first_gain > second_gain ? *first : *second;
  producer.residual = sum.inputs[first_gain > second_gain ? 1 : 0];
  absorb_and_delay(producer, sum);
  return true;
}

/// A ReLU is applied by the product, the batch norm or the sum before it, if nothing else reads that result.
inline bool fuse_relu(Graph& graph, Operation& relu) {
  Operation* producer = graph.kind_of(relu) == LayerKind::relu ? sole_producer(graph, relu.inputs[0]) : nullptr;
  if (producer == nullptr || producer->relu != none) return false;
  if (!graph.is_product(*producer) && !is_norm(graph, *producer) && producer->kind != add) return false;
  producer->relu = relu.layer;
  absorb(*producer, relu);
  return true;
}

/// A max pooling whose windows lie side by side is done by the batch norm before it, if that norm has a ReLU and no
/// residual, and nothing else reads its result, which is not a volume.
inline bool fuse_pooling(Graph& graph, Operation& pooling) {
  if (graph.kind_of(pooling) != LayerKind::max_pool || !graph.layers[pooling.layer].role.tiles) return false;
  if (graph.values[pooling.inputs[0]].shape.rank() > 3) return false;
  Operation* norm = sole_producer(graph, pooling.inputs[0]);
  if (norm == nullptr || !is_norm(graph, *norm)) return false;
  if (norm->relu == none || norm->residual != none || norm->pooling != none) return false;
  norm->pooling = pooling.layer;
  norm->memory.forward_in_place = false;
  norm->memory.input_gradient_replaces = Replaces::input;
  norm->memory.kept_per_sample = graph.values[pooling.outputs[0]].shape.elements();
  absorb(*norm, pooling);
  return true;
}

/// At inference, a batch norm without a pooling becomes a scale and a shift in the epilogue of the product before it,
/// if nothing is fused into that product yet, and nothing else reads its result.
inline bool fold_norm(Graph& graph, Operation& norm) {
  Operation* product = is_norm(graph, norm) && norm.pooling == none ? sole_producer(graph, norm.inputs[0]) : nullptr;
  if (product == nullptr || !graph.is_product(*product)) return false;
  if (product->folded_norm != none || product->residual != none || product->relu != none) return false;
  product->folded_norm = norm.layer;
  product->residual = norm.residual;
  product->relu = norm.relu;
  product->memory.kept = norm.memory.kept;
  absorb_and_delay(*product, norm);
  return true;
}

/// Any other activation is applied by the batch norm before it, if nothing is fused into that norm yet, the norm is not
/// frozen, and nothing else reads its result.
inline bool fuse_activation(Graph& graph, Operation& activation) {
  if (!graph.backend.fuses_activations || activation.kind != forward) return false;
  const LayerRole& role = graph.layers[activation.layer].role;
  Operation* norm =
      role.elementwise && role.kind != LayerKind::relu ? sole_producer(graph, activation.inputs[0]) : nullptr;
  if (norm == nullptr || !is_norm(graph, *norm) || graph.layers[norm->layer].frozen) return false;
  if (norm->residual != none || norm->relu != none || norm->activation != none) return false;
  norm->activation = activation.layer;
  absorb(*norm, activation);
  return true;
}

/// At inference, a GELU is applied by the dense layer before it, if that layer has no residual and no ReLU, and nothing
/// else reads its result.
inline bool fuse_gelu(Graph& graph, Operation& gelu) {
  if (!graph.backend.fuses_gelu || graph.kind_of(gelu) != LayerKind::gelu) return false;
  Operation* dense = sole_producer(graph, gelu.inputs[0]);
  if (dense == nullptr || graph.kind_of(*dense) != LayerKind::dense) return false;
  if (dense->residual != none || dense->relu != none || dense->gelu != none) return false;
  dense->gelu = gelu.layer;
  absorb(*dense, gelu);
  return true;
}

/// In training, another dense layer must also be the GELU's only reader. The first layer writes the GELU's slopes, and
/// the backward pass of the second one multiplies its result by them.
inline bool fuse_gelu_and_slopes(Graph& graph, Operation& gelu) {
  if (graph.kind_of(gelu) != LayerKind::gelu) return false;
  const ValueId result = gelu.outputs[0];
  const Operation* reader = sole_reader(graph, result);
  if (reader == nullptr || graph.kind_of(*reader) != LayerKind::dense || reader->inputs[0] != result) return false;
  if (!fuse_gelu(graph, gelu)) return false;
  producer_of(graph, result)->slopes = graph.add_value({graph.values[result].shape, graph.values[result].storage});
  return true;
}

/// A ReLU's mask is applied by the operation that writes the gradient, if that is a sum, a slice or the backward pass
/// of a product or a pooling. Otherwise the mask is applied by the product that reads the gradient, in the pass that
/// sums its bias's gradient. That is also preferred where the writer would need an extra pass.
inline bool fuse_relu_mask(Graph& graph, Operation& mask) {
  if (mask.kind != relu_mask) return false;
  Operation* reader = sole_reader(graph, mask.outputs[0]);
  const bool reader_sums =
      reader != nullptr && sums_bias_gradient(graph, *reader) && reader->inputs[0] == mask.outputs[0];
  if (Operation* writer = sole_producer(graph, mask.inputs[0]); writer != nullptr && writer->relu_mask == none) {
    const bool is_product = graph.is_product(*writer);
    const bool costs_a_pass = is_product && graph.backend.relu_mask_in_extra_pass && writer->residual == none;
    const bool can_mask = is_product || is_pooling(graph, *writer) || writer->kind == add || writer->kind == slice;
    if (can_mask && !(costs_a_pass && reader_sums)) {
      writer->relu_mask = mask.relu_mask;
      absorb(*writer, mask);
      return true;
    }
  }
  if (!reader_sums) return false;
  reader->relu = mask.layer;
  reader->inputs[0] = mask.inputs[0];
  reader->saved_output = mask.relu_mask;
  reader->scratch = mask.outputs[0];
  mask.kind = removed;
  return true;
}

}  // namespace millrace::detail::passes
