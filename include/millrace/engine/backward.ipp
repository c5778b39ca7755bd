#pragma once

#include <millrace/engine/backward.hpp>
#include <vector>

namespace millrace::detail {

/// Walks the forward operations from the last to the first, and emits the backward operations of each.
class Differentiation {
 public:
  [[gnu::cold]] explicit Differentiation(Graph& graph)
      : graph_(graph), gradients_(graph.values.size(), none), learned_(graph.values.size(), false) {
    for (const Operation& operation : graph.forward) {
      bool learned = graph.layers[operation.layer].learns;
      for (const ValueId operand : operation.operands()) learned = learned || learned_[operand];
      for (const ValueId output : operation.outputs) learned_[output] = learned;
    }
  }

  [[gnu::cold]] void run() {
    for (const ValueId output : graph_.outputs) {
      const ValueId gradient = new_gradient(output);
      graph_.values[gradient].optional = false;
      graph_.output_gradients.push_back(gradient);
      accumulate(output, gradient, graph_.layers.size() - 1);
    }
    for (std::size_t i = graph_.forward.size(); i-- > 0;) differentiate(graph_.forward[i]);
    for (const ValueId input : graph_.inputs) {
      graph_.input_gradients.push_back(gradients_[input]);
      if (gradients_[input] != none) graph_.values[gradients_[input]].pinned = true;
    }
    if (graph_.watched != none) graph_.watched_gradient = gradients_[graph_.watched];
    if (graph_.watched_gradient != none) graph_.values[graph_.watched_gradient].pinned = true;
  }

 private:
  void differentiate(const Operation& forward) {
    ValueId gradient = gradients_[forward.outputs[0]];
    if (gradient == none) return;
    // A batch norm works out its own ReLU's mask again from its input, so that its output need not be kept.
    const bool recomputes_mask = graph_.kind_of(forward) == LayerKind::batch_norm && forward.residual == none;
    if (forward.relu != none && !recomputes_mask)
      gradient = through_relu(forward.relu, forward.outputs[0], gradient, forward.outputs[0]);
    if (forward.residual != none) accumulate(forward.residual, gradient, forward.layer);

    // A product's second factor is the one that may be broadcast. It goes first, so that the gradient of the other can
    // overwrite the product's.
    std::vector<ValueId> inputs = forward.inputs;
    if (forward.kind == OperationKind::multiply) std::swap(inputs[0], inputs[1]);
    Index first_channel = 0;
    for (const ValueId input : inputs) {
      ValueId part = gradient;
      if (forward.kind == OperationKind::concatenate) {
        Operation& slice = emit(OperationKind::slice, forward.layer, gradient, input);
        slice.first_channel = first_channel;
        first_channel += graph_.values[input].shape.back();
        part = slice.outputs[0];
      } else if (forward.kind == OperationKind::multiply) {
        part = through_product(forward, gradient, input);
      } else if (forward.kind == OperationKind::reshape) {
        part = emit(OperationKind::reshape, forward.layer, gradient, input).outputs[0];
        graph_.values[part].owner = gradient;
      } else if (graph_.kind_of(forward) == LayerKind::relu) {
        part = through_relu(forward.layer, forward.outputs[0], gradient, input);
      } else if (forward.kind == OperationKind::forward) {
        part = through_layer(forward, gradient, recomputes_mask);
      }
      accumulate(input, part, forward.layer);
    }
  }

  ValueId through_relu(LayerId relu, ValueId rectified, ValueId gradient, ValueId input) {
    Operation& mask = emit(OperationKind::relu_mask, relu, gradient, input);
    mask.relu_mask = rectified;
    return mask.outputs[0];
  }

  ValueId through_product(const Operation& product, ValueId gradient, ValueId factor) {
    const bool is_broadcast = graph_.values[factor].shape != graph_.values[product.outputs[0]].shape;
    Operation& backward =
        emit(is_broadcast ? OperationKind::sum_products : OperationKind::multiply, product.layer, gradient, factor);
    backward.inputs.push_back(product.inputs[product.inputs[0] == factor ? 1 : 0]);
    backward.memory.forward_in_place = true;
    return backward.outputs[0];
  }

  ValueId through_layer(const Operation& forward, ValueId gradient, bool recomputes_mask) {
    Operation& backward = emit(OperationKind::backward, forward.layer, gradient, forward.inputs[0]);
    backward.memory = forward.memory;
    backward.kept = forward.kept;
    backward.activation = forward.activation;
    backward.pooling = forward.pooling;
    if (const Operation* before = graph_.producer_of(forward.inputs[0]); before != nullptr && before->gelu != none) {
      backward.gelu = before->gelu;
      backward.slopes = before->slopes;
    }
    if (recomputes_mask) backward.relu = forward.relu;
    // A product reads its input only for its weight's gradient.
    const bool is_frozen_product = graph_.is_product(forward) && graph_.layers[forward.layer].frozen;
    if (forward.memory.backward_reads_input && !is_frozen_product) backward.saved_input = forward.inputs[0];
    if (forward.memory.backward_reads_output) backward.saved_output = forward.outputs[0];
    if (forward.memory.backward_scratch) {
      backward.scratch = new_gradient(forward.outputs[0]);
      graph_.values[backward.scratch].optional = false;
    }

    return backward.outputs[0];
  }

  /// Adds one reader's `part` to the gradient of a forward value.
  void accumulate(ValueId value, ValueId part, LayerId reader) {
    if (gradients_[value] != none) {
      Operation& sum = emit(OperationKind::add, reader, gradients_[value], value);
      sum.inputs.push_back(part);
      part = sum.outputs[0];
    }
    gradients_[value] = part;
  }

  /// An operation that takes `gradient`, and gives a gradient for the forward value `of`.
  Operation& emit(OperationKind kind, LayerId layer, ValueId gradient, ValueId of) {
    Operation& operation = graph_.backward.emplace_back();
    operation.kind = kind;
    operation.layer = layer;
    operation.inputs.push_back(gradient);
    operation.outputs.push_back(new_gradient(of));
    return operation;
  }

  ValueId new_gradient(ValueId of) {
    const Value& value = graph_.values[of];
    return graph_.add_value(
        {.shape = value.shape, .storage = value.storage, .lengths = value.lengths, .optional = !learned_[of]});
  }

  Graph& graph_;
  std::vector<ValueId> gradients_;  // for each forward value, the sum of the parts so far
  std::vector<bool> learned_;       // for each forward value, whether it depends on a parameter that learns
};

MILLRACE_API void add_backward_pass(Graph& graph) { Differentiation(graph).run(); }

}  // namespace millrace::detail
