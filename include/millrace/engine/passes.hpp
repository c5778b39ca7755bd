#pragma once

#include <algorithm>
#include <millrace/engine/graph.hpp>
#include <utility>
#include <vector>

// The fusion passes. Each looks at one operation, rewrites the graph if its precondition holds, and says whether it
// did. `rewrite` gives their order.
namespace millrace::detail::passes {

using enum OperationKind;

inline Operation* producer_of(Graph& graph, ValueId value) { return const_cast<Operation*>(graph.producer_of(value)); }

/// The operation that reads a value, if the value is read exactly once and is not pinned.
inline Operation* sole_reader(Graph& graph, ValueId value) {
  Operation* reader = nullptr;
  int reads = 0;
  for (std::vector<Operation>* list : {&graph.forward, &graph.backward}) {
    for (Operation& operation : *list) {
      const int own = operation.times_read(value);
      reads += own;
      if (own > 0) reader = &operation;
    }
  }
  return reads == 1 && !graph.values[value].pinned ? reader : nullptr;
}

/// The operation that writes a value, if the value has a sole reader. Those two can then be fused.
inline Operation* sole_producer(Graph& graph, ValueId value) {
  return sole_reader(graph, value) != nullptr ? producer_of(graph, value) : nullptr;
}

inline bool is_norm(const Graph& graph, const Operation& operation) {
  return graph.kind_of(operation) == LayerKind::batch_norm;
}

inline bool is_pooling(const Graph& graph, const Operation& operation) {
  return graph.kind_of(operation) == LayerKind::max_pool || graph.kind_of(operation) == LayerKind::average_pool;
}

inline bool have_same_pixels(const Value& a, const Value& b) {
  return std::equal(a.shape.begin(), a.shape.end() - 1, b.shape.begin(), b.shape.end() - 1);
}

/// Makes `producer` write the result of `reader`, which is then removed.
inline void absorb(Operation& producer, Operation& reader) {
  producer.outputs.swap(reader.outputs);
  reader.kind = removed;
}

/// The same, but the fused operation runs in the reader's place, because it needs a value that is ready only by then.
inline void absorb_and_delay(Operation& producer, Operation& reader) {
  absorb(producer, reader);
  std::swap(producer, reader);
}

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
  const bool reader_sums = reader != nullptr && graph.is_product(*reader) && reader->inputs[0] == mask.outputs[0] &&
                           graph.layers[reader->layer].role.has_bias && graph.layers[reader->layer].learns;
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

/// The sums that a batch norm needs of its input, or of its output's gradient, are taken by the convolution that writes
/// that tensor, if the backend can do so and the norm is not frozen.
inline bool fuse_norm_sums(Graph& graph, Operation& norm) {
  if (!graph.backend.reduces_results || !is_norm(graph, norm) || graph.layers[norm.layer].frozen) return false;
  Operation* writer = producer_of(graph, norm.inputs[0]);
  if (writer == nullptr || graph.kind_of(*writer) != LayerKind::convolution || writer->sums_for != none) return false;
  writer->sums_for = to_size(&norm - (norm.kind == forward ? graph.forward : graph.backward).data());
  return true;
}

}  // namespace millrace::detail::passes
