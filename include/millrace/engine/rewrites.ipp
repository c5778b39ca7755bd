#pragma once

#include <millrace/engine/backward.hpp>
#include <millrace/engine/passes/epilogues.hpp>
#include <millrace/engine/passes/in_place.hpp>
#include <millrace/engine/passes/norms.hpp>
#include <millrace/engine/rewrites.hpp>
#include <millrace/engine/storage.hpp>
#include <vector>

namespace millrace::detail {

/// Offers each operation of a list to a pass, and then drops the operations that the pass has removed.
inline void run_pass(Graph& graph, std::vector<Operation>& list, const char* name, bool (*pass)(Graph&, Operation&)) {
  for (Operation& operation : list) {
    if (pass(graph, operation)) graph.fusions.push_back(name);
  }
  std::erase_if(list, [](const Operation& operation) { return operation.kind == OperationKind::removed; });
}

/// Gives each layer the memory that it asked to keep for its backward pass.
inline void add_kept_values(Graph& graph) {
  for (Operation& operation : graph.forward) {
    const LayerMemory& memory = operation.memory;
    if (operation.kind != OperationKind::forward || memory.kept + memory.kept_per_sample == 0) continue;
    operation.kept = graph.add_value({.shape = {memory.kept_per_sample},
                                      .storage = graph.values[operation.outputs[0]].storage,
                                      .fixed_elements = memory.kept});
  }
}

inline void add_workspaces(Graph& graph) {
  for (std::vector<Operation>* list : {&graph.forward, &graph.backward}) {
    for (Operation& operation : *list) {
      if (const Index size = operation.memory.workspace_per_sample; size > 0)
        operation.workspace = graph.add_value({Shape{size}, graph.values[operation.outputs[0]].storage});
    }
  }
}

/// Marks the last operation that adds to each layer's gradients. Fusions move operations, so this must follow them.
/// Frozen layers are left out: replicas must send their buckets at the same points, whether or not they skip those
/// layers.
inline void mark_finished_gradients(Graph& graph) {
  std::vector<bool> is_finished(graph.layers.size());
  for (auto operation = graph.backward.rbegin(); operation != graph.backward.rend(); ++operation) {
    if (!graph.learns_in(*operation)) continue;
    const LayerId owner = graph.parameter_owner(operation->layer);
    operation->finishes_gradients = !is_finished[owner];
    is_finished[owner] = true;
  }
}

MILLRACE_API void rewrite(Graph& graph, const Fusions& fusions, bool training, bool bf16_storage) {
  if (fusions.residuals) run_pass(graph, graph.forward, "residuals", passes::fuse_residual);
  if (fusions.relus) run_pass(graph, graph.forward, "relus", passes::fuse_relu);
  if (fusions.poolings) run_pass(graph, graph.forward, "poolings", passes::fuse_pooling);
  if (fusions.folded_norms && !training) run_pass(graph, graph.forward, "folded_norms", passes::fold_norm);
  if (fusions.gelus)
    run_pass(graph, graph.forward, "gelus", training ? passes::fuse_gelu_and_slopes : passes::fuse_gelu);
  if (fusions.activations && !bf16_storage) run_pass(graph, graph.forward, "activations", passes::fuse_activation);
  add_kept_values(graph);

  if (training) add_backward_pass(graph);
  if (fusions.residuals) run_pass(graph, graph.backward, "residuals", passes::fuse_residual);
  if (fusions.relu_masks) run_pass(graph, graph.backward, "relu_masks", passes::fuse_relu_mask);
  if (fusions.norm_sums) run_pass(graph, graph.backward, "norm_sums", passes::complete_in_norm_sums);

  mark_finished_gradients(graph);
  add_workspaces(graph);

  // An operation with conversions around it works on copies of its own, which it cannot share with its neighbours.
  const bool shares_values = !bf16_storage || graph.backend.bf16_kernels;

  // These passes must see every reader of a value, so they come after all that add or move one.
  if (fusions.concatenations && shares_values) {
    run_pass(graph, graph.forward, "concatenations", passes::concatenate_in_place);
    run_pass(graph, graph.backward, "concatenations", passes::slice_in_place);
  }
  if (bf16_storage) return store_in_bf16(graph);
  if (fusions.concatenations) run_pass(graph, graph.backward, "concatenations", passes::slice_for_sums);

  // These are last, because they record positions in the lists.
  if (fusions.deferred_norms) run_pass(graph, graph.forward, "deferred_norms", passes::defer_norm);
  if (fusions.norm_sums && training) {
    run_pass(graph, graph.forward, "norm_sums", passes::fuse_norm_sums);
    run_pass(graph, graph.backward, "norm_sums", passes::fuse_norm_sums);
  }
}

}  // namespace millrace::detail
