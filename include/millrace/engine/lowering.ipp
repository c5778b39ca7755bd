#pragma once

#include <millrace/engine/lowering.hpp>

namespace millrace::detail {

MILLRACE_API ValueId Lowering::emit(OperationKind kind, ValueId first, ValueId second) {
  Operation& operation = graph_.forward.emplace_back();
  operation.kind = kind;
  operation.layer = next_++;
  operation.inputs.push_back(first);
  if (second != none) operation.inputs.push_back(second);
  operation.memory = graph_.layers[operation.layer].memory;

  const Value& input = graph_.values[first];
  Value output{traced_[operation.layer].output, input.storage};
  if (output.shape.rank() > 1 && output.shape[0] == input.shape[0]) output.lengths = input.lengths;
  if (operation.memory.only_reshapes) {
    operation.kind = OperationKind::reshape;
    output.owner = first;
  }
  operation.outputs.push_back(graph_.add_value(output));
  return operation.outputs[0];
}

}  // namespace millrace::detail
