#pragma once

#include <millrace/engine/graph.hpp>

namespace millrace::detail {

MILLRACE_API int Operation::times_read(ValueId value) const {
  if (kind == OperationKind::removed) return 0;
  int count = 0;
  for (const ValueId input : inputs) count += input == value ? 1 : 0;
  for (const ValueId other : {saved_input, saved_output, residual, relu_mask}) count += other == value ? 1 : 0;
  return count;
}

MILLRACE_API std::vector<ValueId> Operation::operands() const {
  std::vector<ValueId> all = inputs;
  for (const ValueId value :
       {saved_input, saved_output, residual, relu_mask, slopes, norm_factors, scratch, workspace}) {
    if (value != none) all.push_back(value);
  }
  for (const ValueId value : outputs) all.push_back(value);
  if (kept != none) all.push_back(kept);
  return all;
}

MILLRACE_API std::vector<ValueId> Operation::overwritable_by(ValueId result) const {
  using enum OperationKind;
  if (result == kept) return {};
  if (kind == add || kind == OperationKind::relu_mask || result == scratch) return inputs;
  if (kind == forward && memory.forward_in_place) return inputs;
  if (kind == multiply && memory.forward_in_place) return {inputs[0]};
  if (kind == backward && memory.input_gradient_replaces == Replaces::output_gradient) return inputs;
  ValueId other = none;
  if (kind == backward && memory.input_gradient_replaces == Replaces::input) other = saved_input;
  if (kind == slice) other = residual;
  return std::vector<ValueId>(other != none ? 1 : 0, other);
}

MILLRACE_API ValueId Graph::add_value(const Value& value) {
  values.push_back(value);
  return values.size() - 1;
}

MILLRACE_API ValueId Graph::owner_of(ValueId value) const {
  while (values[value].owner != none) value = values[value].owner;
  return value;
}

MILLRACE_API LayerKind Graph::kind_of(const Operation& operation) const {
  const bool runs_layer = operation.kind == OperationKind::forward || operation.kind == OperationKind::backward;
  return runs_layer ? layers[operation.layer].role.kind : LayerKind::other;
}

MILLRACE_API bool Graph::is_product(const Operation& operation) const {
  const LayerKind kind = kind_of(operation);
  return kind == LayerKind::dense || kind == LayerKind::convolution || kind == LayerKind::transposed_convolution;
}

MILLRACE_API bool Graph::flattens(const Operation& operation) const {
  const Shape& input = values[operation.inputs[0]].shape;
  // A built-in layer, such as an LSTM, may give that many elements by chance.
  return input.rank() > 1 && !layers[operation.layer].is_built_in &&
         values[operation.outputs[0]].shape == Shape{input.elements()};
}

MILLRACE_API const Operation* Graph::producer_of(ValueId value) const {
  for (const std::vector<Operation>* list : {&forward, &backward}) {
    for (const Operation& operation : *list) {
      for (const ValueId output : operation.outputs) {
        if (output == value && operation.kind != OperationKind::removed) return &operation;
      }
    }
  }
  return nullptr;
}

}  // namespace millrace::detail
