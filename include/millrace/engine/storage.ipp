#pragma once

#include <millrace/engine/storage.hpp>
#include <utility>
#include <vector>

namespace millrace::detail {

class Bf16Rewrite {
 public:
  [[gnu::cold]] explicit Bf16Rewrite(Graph& graph)
      : graph_(graph), uses_(graph.values.size()), is_last_(graph.layers.size()) {
    for (const ValueId output : graph.outputs) {
      const Operation* last = graph.producer_of(graph.owner_of(output));
      if (last != nullptr && last->kind == OperationKind::forward && !graph.is_product(*last))
        is_last_[last->layer] = true;
    }
    // A conversion cannot read some channels of a wider image, so a layer that gets such a view works in bf16.
    for (const std::vector<Operation>* list : {&graph.forward, &graph.backward}) {
      for (const Operation& operation : *list) {
        for (const ValueId operand : operation.operands()) {
          if (graph.values[operand].pixel_step > 0) is_last_[operation.layer] = false;
        }
      }
    }
  }

  [[gnu::cold]] void run() {
    choose_storage();
    convert_operands(graph_.forward);
    convert_operands(graph_.backward);
    for (ValueId& input : graph_.inputs) take_in(input, graph_.forward);
    for (ValueId& gradient : graph_.output_gradients) take_in(gradient, graph_.backward);
    for (ValueId& output : graph_.outputs) hand_out(output, graph_.forward);
    for (ValueId& gradient : graph_.input_gradients) hand_out(gradient, graph_.backward);
  }

 private:
  /// How a value and all its views are used.
  struct Use {
    bool is_read = false;
    bool has_fp32_reader = false;
    bool has_bf16_writer = false;
    bool is_kept = false;
  };

  static std::vector<ValueId*> read_by(Operation& operation) {
    std::vector<ValueId*> operands;
    operands.reserve(operation.inputs.size());
    for (ValueId& input : operation.inputs) operands.push_back(&input);
    for (ValueId* other :
         {&operation.saved_input, &operation.saved_output, &operation.residual, &operation.relu_mask}) {
      if (*other != none) operands.push_back(other);
    }
    return operands;
  }

  bool takes_bf16(const Operation& operation) const {
    const bool runs_layer = operation.kind == OperationKind::forward || operation.kind == OperationKind::backward;
    if (!runs_layer) return true;
    const BoundLayer& layer = graph_.layers[operation.layer];
    // A convolution overwrites its weight's gradient in bf16, but the uses of a shared weight have to add theirs up.
    if (operation.kind == OperationKind::backward && layer.is_shared && graph_.convolves(operation.layer)) return false;
    // Rounding errors would build up over the steps of a recurrence, and bf16 cannot hold an id.
    const bool needs_fp32 = layer.role.kind == LayerKind::recurrent || layer.role.kind == LayerKind::embedding;
    return layer.is_built_in && !needs_fp32 && !is_last_[operation.layer];
  }

  /// A value stays in fp32 if it is written in fp32 and something reads it in fp32.
  void choose_storage() {
    for (std::vector<Operation>* list : {&graph_.forward, &graph_.backward}) {
      for (Operation& operation : *list) note_uses(operation);
    }
    for (ValueId id = 0; id < uses_.size(); ++id) {
      use_of(id).has_fp32_reader |= graph_.values[id].pinned;
      use_of(id).has_bf16_writer |= graph_.values[id].pixel_step > 0;  // A conversion cannot read such a view.
    }
    for (ValueId id = 0; id < uses_.size(); ++id) {
      const Use& use = use_of(id);
      if (!use.is_kept && (use.has_bf16_writer || !use.has_fp32_reader)) graph_.values[id].storage = StorageType::bf16;
    }
  }

  void note_uses(Operation& operation) {
    if (operation.kind == OperationKind::reshape) return;
    const bool rounds = takes_bf16(operation);
    operation.in_bf16 = rounds && graph_.backend.bf16_kernels;
    for (const ValueId* operand : read_by(operation)) {
      use_of(*operand).is_read = true;
      use_of(*operand).has_fp32_reader |= !rounds;
    }
    for (const ValueId output : operation.outputs) use_of(output).has_bf16_writer |= rounds;
    if (operation.workspace != none) use_of(operation.workspace).is_kept = true;
    if (operation.slopes != none && !operation.in_bf16) use_of(operation.slopes).is_kept = true;
    if (operation.kept == none) return;
    use_of(operation.kept).is_kept = true;
    if (operation.kind == OperationKind::forward && operation.pooling != none && operation.in_bf16) {
      Value& kept = graph_.values[operation.kept];  // It holds the norm's factors in fp32, and the winners in bf16.
      kept.storage = StorageType::bf16;
      kept.fixed_elements *= 2;
    }
  }

  void convert_operands(std::vector<Operation>& list) {
    for (Operation& operation : std::exchange(list, {})) {
      if (operation.kind == OperationKind::reshape) {
        list.push_back(std::move(operation));
      } else {
        append_with_conversions(std::move(operation), list);
      }
    }
  }

  void append_with_conversions(Operation operation, std::vector<Operation>& list) {
    const StorageType storage = operation.in_bf16 ? StorageType::bf16 : StorageType::f32;
    const bool is_optional = graph_.values[operation.outputs[0]].optional && !graph_.learns_in(operation);
    for (ValueId* operand : read_by(operation)) {
      if (graph_.values[*operand].storage == storage) continue;
      const ValueId stored = std::exchange(*operand, twin_of(*operand, storage));
      graph_.values[*operand].optional |= is_optional;
      list.push_back(conversion(operation.layer, stored, *operand));
    }
    if (operation.scratch != none && !use_of(operation.scratch).is_read)
      graph_.values[operation.scratch].storage = storage;

    const auto place = std::ssize(list);
    for (ValueId* result : {&operation.scratch, operation.outputs.data()}) {
      if (*result == none || graph_.values[*result].storage == storage) continue;
      const ValueId stored = std::exchange(*result, twin_of(*result, storage));
      list.push_back(conversion(operation.layer, *result, stored));
    }
    list.insert(list.begin() + place, std::move(operation));
  }

  /// The caller writes this value, and without bf16 kernels it can write only fp32.
  void take_in(ValueId& given, std::vector<Operation>& list) {
    if (graph_.backend.bf16_kernels || graph_.values[given].storage == StorageType::f32) return;
    const ValueId stored = std::exchange(given, twin_of(given, StorageType::f32));
    list.insert(list.begin(), conversion(list.empty() ? 0 : list.front().layer, given, stored));
  }

  void hand_out(ValueId& result, std::vector<Operation>& list) {
    if (result == none || graph_.values[result].storage == StorageType::f32) return;
    const ValueId stored = std::exchange(result, twin_of(result, StorageType::f32));
    graph_.values[result].pinned = true;
    graph_.values[stored].pinned = false;
    list.push_back(conversion(list.empty() ? 0 : list.back().layer, stored, result));
  }

  ValueId twin_of(ValueId id, StorageType storage) {
    const Value& value = graph_.values[id];
    return graph_.add_value(
        {.shape = value.shape, .storage = storage, .lengths = value.lengths, .optional = value.optional});
  }

  static Operation conversion(LayerId layer, ValueId from, ValueId to) {
    Operation operation{OperationKind::convert, layer};
    operation.inputs.push_back(from);
    operation.outputs.push_back(to);
    return operation;
  }

  Use& use_of(ValueId value) { return uses_[graph_.owner_of(value)]; }

  Graph& graph_;
  std::vector<Use> uses_;      // for each value that the graph had at the start
  std::vector<bool> is_last_;  // for each layer, whether it gives an output, and so works in fp32
};

MILLRACE_API void store_in_bf16(Graph& graph) { Bf16Rewrite(graph).run(); }

}  // namespace millrace::detail
