#pragma once

#include <millrace/engine/lowering.hpp>
#include <millrace/nn/merging.hpp>
#include <utility>

namespace millrace::detail {

MILLRACE_API ValueId Lowering::run_layer(ValueId input) {
  const LayerMemory& memory = graph_.layers[next_].memory;
  const ValueId output =
      emit(memory.only_reshapes ? OperationKind::reshape : OperationKind::forward, {input}, traced_[next_].output);
  graph_.forward.back().memory = memory;
  ++next_;
  return output;
}

MILLRACE_API ValueIds Lowering::merge(Merging how, const std::vector<ValueId>& parts) {
  const Shape& shape = traced_[next_].output;
  if (parts.size() == 1) return route(emit(OperationKind::reshape, parts, shape));
  if (how == Merging::concatenate || how == Merging::concatenate_skip) {
    const ValueId joined = emit(OperationKind::concatenate, parts, shape);
    graph_.forward.back().fits_parts = how == Merging::concatenate_skip;
    return route(joined);
  }
  ValueId result = parts[0];
  for (std::size_t i = 1; i < parts.size(); ++i)
    result = how == Merging::add ? emit(OperationKind::add, {result, parts[i]}, shape) : multiply(result, parts[i]);
  return route(result);
}

/// A factor that has the product's shape goes first, because the product may overwrite its first operand.
MILLRACE_API ValueId Lowering::multiply(ValueId first, ValueId second) {
  const Shape shape = broadcast(graph_.values[first].shape, graph_.values[second].shape).shape;
  if (graph_.values[first].shape != shape) std::swap(first, second);
  const ValueId product = emit(OperationKind::multiply, {first, second}, shape);
  graph_.forward.back().memory.forward_in_place = graph_.values[first].shape == shape;
  return product;
}

MILLRACE_API ValueId Lowering::emit(OperationKind kind, std::vector<ValueId> inputs, const Shape& shape) {
  Value output{shape, graph_.values[inputs[0]].storage};
  if (kind == OperationKind::reshape) output.owner = inputs[0];
  graph_.forward.push_back({kind, next_, std::move(inputs), {graph_.add_value(output)}});
  return graph_.forward.back().outputs[0];
}

}  // namespace millrace::detail
