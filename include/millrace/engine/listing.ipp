#pragma once

#include <millrace/engine/listing.hpp>
#include <string>

namespace millrace::detail {

inline std::string value_names(const Graph& graph, const std::vector<ValueId>& values) {
  std::string names;
  for (const ValueId id : values) {
    const Value& value = graph.values[id];
    names += text(names.empty() ? "%" : ", %", id, value.pixel_step > 0 ? text(" (inside %", value.owner, ')') : "");
  }
  return names;
}

inline std::string describe(const Graph& graph, const std::vector<Operation>& list, const Operation& operation,
                            const std::vector<LayerInfo>& layers) {
  using enum OperationKind;
  const auto layer = [&](LayerId id) { return text(layers[id].path, ' ', layers[id].name); };
  std::string what = operation.kind == backward || operation.kind == relu_mask ? "backward " : "";
  if (operation.kind == add) {
    what = "sum";
  } else if (operation.kind == multiply || operation.kind == sum_products) {
    what = operation.kind == multiply ? "product" : "summed product";
  } else if (operation.kind == slice) {
    what = text("channels from ", operation.first_channel);
  } else if (operation.kind == convert) {
    what = graph.values[operation.outputs[0]].storage == StorageType::bf16 ? "bf16 copy" : "fp32 copy";
  } else {
    what += layer(operation.layer);
  }
  std::string line =
      text(value_names(graph, operation.outputs), " = ", what, " of ", value_names(graph, operation.inputs));
  if (operation.deferred_norm != none)
    line += ", loaded through " + layer(graph.forward[operation.deferred_norm].layer);
  const char* joint = operation.kind == backward ? ", with " : ", then ";
  if (operation.folded_norm != none) line += joint + layer(operation.folded_norm);
  if (operation.residual != none) line += ", plus " + value_names(graph, {operation.residual});
  if (operation.relu != none) line += joint + layer(operation.relu);
  if (operation.gelu != none)
    line += ", then " + text(operation.kind == backward ? "backward " : "", layer(operation.gelu));
  if (operation.activation != none) line += joint + layer(operation.activation);
  if (operation.pooling != none) line += joint + layer(operation.pooling);
  if (graph.is_deferred(operation)) line += ", deferred";
  if (operation.relu_mask != none) line += ", masked by " + value_names(graph, {operation.relu_mask});
  if (graph.kind_of(operation) == LayerKind::batch_norm && operation.scratch != none)
    line += ", completing " + value_names(graph, {operation.scratch}) + " as it takes its sums";
  if (operation.sums_for != none) line += ", taking sums for " + layer(list[operation.sums_for].layer);
  return text(line, " -> ", graph.values[operation.outputs[0]].shape);
}

MILLRACE_API OperationList list_operations(const Graph& graph, const std::vector<LayerInfo>& layers) {
  OperationList list;
  for (const Operation& step : graph.forward) list.forward.push_back(describe(graph, graph.forward, step, layers));
  for (const Operation& step : graph.backward) list.backward.push_back(describe(graph, graph.backward, step, layers));
  for (const char* name : graph.fusions) list.fusions.emplace_back(name);
  return list;
}

}  // namespace millrace::detail
