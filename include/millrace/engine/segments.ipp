#pragma once

#include <algorithm>
#include <millrace/engine/segments.hpp>
#include <vector>

namespace millrace::detail {

/// A user's layer may behave differently in training, unless it is frozen, and so is told that it is not training.
inline bool repeats_itself(const Graph& graph, const Operation& operation) {
  const BoundLayer& layer = graph.layers[operation.layer];
  if (operation.kind != OperationKind::forward || layer.frozen) return true;
  return layer.is_built_in && !layer.learns && !layer.varies_in_training;
}

MILLRACE_API void keep_segment(Graph& graph, Segment segment) {
  if (segment == Segment::whole) return;
  std::vector<bool> in_backbone(graph.values.size());
  std::vector<ValueId> features;
  const auto is_in_backbone = [&](ValueId value) -> bool { return in_backbone[value]; };
  const auto read_by_head = [&](const std::vector<ValueId>& values) {
    for (const ValueId value : values) {
      if (in_backbone[value] && std::find(features.begin(), features.end(), value) == features.end())
        features.push_back(value);
    }
  };
  for (const ValueId input : graph.inputs) in_backbone[input] = true;
  for (const Operation& operation : graph.forward) {
    in_backbone[operation.outputs[0]] = repeats_itself(graph, operation) &&
                                        std::all_of(operation.inputs.begin(), operation.inputs.end(), is_in_backbone);
    if (!in_backbone[operation.outputs[0]]) read_by_head(operation.inputs);
  }
  read_by_head(graph.outputs);

  const bool keeps_backbone = segment == Segment::backbone;
  std::erase_if(graph.forward,
                [&](const Operation& operation) { return is_in_backbone(operation.outputs[0]) != keeps_backbone; });
  (keeps_backbone ? graph.outputs : graph.inputs) = features;
  for (const ValueId feature : features) {
    if (keeps_backbone) graph.values[feature].pinned = true;
    if (!keeps_backbone) graph.values[feature].owner = none;
  }
}

}  // namespace millrace::detail
