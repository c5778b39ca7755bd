#pragma once

#include <cmath>
#include <millrace/engine/lengths.hpp>
#include <millrace/engine/network.hpp>
#include <millrace/engine/rewrites.hpp>
#include <utility>

namespace millrace::detail {

/// The layer whose parameters a layer uses, which is the layer itself unless it is in a later use of a `Shared`.
inline LayerId owner_of_parameters(const std::vector<LayerInfo>& layers, LayerId layer) {
  if (layers[layer].shares_with.empty()) return layer;
  LayerId owner = 0;
  while (layers[owner].path != layers[layer].shares_with) ++owner;
  return owner;
}

/// Layers that share their parameters have one rate, which the position of any of them sets.
inline void set_rates(std::vector<LayerInfo>& layers, std::span<const LayerRate> rates) {
  for (const auto& [path, factor] : rates) {
    check_option(std::isfinite(factor) && factor >= 0, "a layer's rate", factor, "finite and not negative");
    bool found = path.empty();
    for (LayerId id = 0; id < layers.size(); ++id) {
      if (!path.empty() && !text(layers[id].path, '.').starts_with(text(path, '.'))) continue;
      layers[owner_of_parameters(layers, id)].rate = factor;
      found = true;
    }
    if (!found) fail("the network has no layer at \"", path, "\"; its summary has their positions");
  }
  for (LayerId id = 0; id < layers.size(); ++id) layers[id].rate = layers[owner_of_parameters(layers, id)].rate;
}

MILLRACE_API Network::Network(const NetworkDefinition& definition, const Shapes& inputs, std::span<const Extent> widths,
                              std::span<const LayerRate> rates, const Fusions& fusions, bool bf16_storage, bool padded)
    : fusions_(fusions), bf16_storage_(bf16_storage), kernels_(definition.layers.size()) {
  TraceLog log;
  blueprint_.inputs = inputs;
  blueprint_.outputs = definition.trace(inputs, Widths(widths), log);
  blueprint_.layers.swap(log.layers);
  set_rates(blueprint_.layers, rates);
  bind_layers(definition);
  if (definition.make_branch_kernel != nullptr) branch_kernel_ = definition.make_branch_kernel();

  lowered_.backend = definition.backend;
  ValueIds given;
  for (const Shape& input : inputs)
    given.push_back(lowered_.inputs.emplace_back(lowered_.add_value({input, definition.storage})));
  Lowering list(lowered_, blueprint_.layers);
  for (const ValueId output : definition.lower(list, given))
    lowered_.values[lowered_.outputs.emplace_back(output)].pinned = true;
  if (!padded) return;
  add_length_rules(lowered_, definition.inputs, blueprint_.layers);
  // These fusions would read the padding before it is cleared.
  fusions_.poolings = fusions_.concatenations = fusions_.norm_sums = false;
}

MILLRACE_API Network::~Network() = default;

MILLRACE_API void Network::bind_layers(const NetworkDefinition& definition) {
  const ParameterTable& table = blueprint_.parameters;
  for (LayerId id = 0; id < definition.layers.size(); ++id) {
    const std::size_t tensors_before = table.size();
    const Index values_before = table.values_size();
    const Index learning_before = blueprint_.learning;
    LayerSetup setup(blueprint_, blueprint_.layers[id]);
    if (const auto bind = definition.layers[id].bind) kernels_[id] = bind(setup);
    lowered_.layers.push_back(
        {.role = definition.layers[id].role,
         .memory = setup.memory,
         .parameters = {values_before, table.values_size()},
         .learns = blueprint_.learning > learning_before,
         .frozen = blueprint_.layers[id].rate == 0 && table.size() > tensors_before,
         .is_built_in = definition.layers[id].is_built_in,
         .varies_in_training = definition.layers[id].varies_in_training,
         .infer = definition.layers[id].infer,
         .takes_lengths = definition.layers[id].takes_lengths,
         .first_state = std::exchange(lowered_.state_size, lowered_.state_size + setup.memory.state),
         .first_cached = std::exchange(lowered_.cache_size, lowered_.cache_size + setup.memory.cache)});
    note_use_of_steps(lowered_.layers[id], blueprint_.layers[id]);
    if (const LayerId owner = owner_of_parameters(blueprint_.layers, id); owner != id) {
      BoundLayer& layer = lowered_.layers[id];
      layer.shares_with = owner;
      layer.is_shared = lowered_.layers[owner].is_shared = true;
      layer.learns = layer.learns || lowered_.layers[owner].learns;
      layer.frozen = layer.frozen || lowered_.layers[owner].frozen;
    }
  }
}

MILLRACE_API std::vector<Interval> Network::learning_filters() const {
  std::vector<Interval> ranges;
  for (LayerId id = 0; id < lowered_.layers.size(); ++id) {
    const BoundLayer& layer = lowered_.layers[id];
    if (!lowered_.convolves(id) || !layer.learns || layer.is_shared) continue;
    for (const ParameterInfo& info : blueprint_.parameters) {
      if (info.kind == ParameterKind::weight && info.offset == layer.parameters.begin)
        ranges.push_back({info.offset, info.offset + info.shape.elements()});
    }
  }
  return ranges;
}

MILLRACE_HOT_API const Graph& Network::graph(bool training, Segment segment) {
  std::unique_ptr<Graph>& graph = program(training, segment).graph;
  if (!graph) graph = rewritten(training, segment);
  return *graph;
}

MILLRACE_API std::unique_ptr<Graph> Network::rewritten(bool training, Segment segment) const {
  auto graph = std::make_unique<Graph>(lowered_);
  keep_segment(*graph, segment);
  rewrite(*graph, fusions_, training, bf16_storage_);
  return graph;
}

MILLRACE_HOT_API const MemoryPlan& Network::plan(Index batch, bool training, Segment segment) {
  for (const MemoryPlan& known : program(training, segment).plans) {
    if (known.batch == batch) return known;
  }
  return add_plan(batch, training, segment);
}

MILLRACE_API const MemoryPlan& Network::add_plan(Index batch, bool training, Segment segment) {
  constexpr std::size_t most_plans = 64;
  Program& own = program(training, segment);
  MemoryPlan plan = plan_memory(graph(training, segment), batch);
  if (own.plans_made < most_plans) own.plans.emplace_back();
  return own.plans[own.plans_made++ % most_plans] = std::move(plan);
}

}  // namespace millrace::detail
