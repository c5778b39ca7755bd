#pragma once

#include <cmath>
#include <millrace/engine/network.hpp>
#include <millrace/engine/rewrites.hpp>
#include <utility>

namespace millrace::detail {

inline void set_rates(std::vector<LayerInfo>& layers, std::span<const LayerRate> rates) {
  for (const auto& [path, factor] : rates) {
    check_option(std::isfinite(factor) && factor >= 0, "a layer's rate", factor, "finite and not negative");
    bool found = path.empty();
    for (LayerInfo& layer : layers) {
      if (!path.empty() && !text(layer.path, '.').starts_with(text(path, '.'))) continue;
      layer.rate = factor;
      found = true;
    }
    if (!found) fail("the network has no layer at \"", path, "\"; its summary has their positions");
  }
}

MILLRACE_API Network::Network(const NetworkDefinition& definition, const Shape& input, std::span<const Extent> widths,
                              std::span<const LayerRate> rates, const Fusions& fusions, bool bf16_storage)
    : fusions_(fusions), bf16_storage_(bf16_storage), kernels_(definition.layers.size()) {
  TraceLog log;
  blueprint_.input = input;
  blueprint_.output = definition.trace(input, Widths(widths), log);
  blueprint_.layers.swap(log.layers);
  set_rates(blueprint_.layers, rates);
  bind_layers(definition);
  if (definition.make_branch_kernel != nullptr) branch_kernel_ = definition.make_branch_kernel();

  lowered_.backend = definition.backend;
  lowered_.inputs.push_back(lowered_.add_value({input, definition.storage}));
  Lowering list(lowered_, blueprint_.layers);
  lowered_.outputs.push_back(definition.lower(list, lowered_.inputs[0]));
  lowered_.values[lowered_.outputs[0]].pinned = true;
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
    lowered_.layers.push_back({.role = definition.layers[id].role,
                               .memory = setup.memory,
                               .parameters = {values_before, table.values_size()},
                               .learns = blueprint_.learning > learning_before,
                               .frozen = blueprint_.layers[id].rate == 0 && table.size() > tensors_before,
                               .is_built_in = definition.layers[id].is_built_in});
  }
}

MILLRACE_API std::vector<Interval> Network::learning_filters() const {
  std::vector<Interval> ranges;
  for (const BoundLayer& layer : lowered_.layers) {
    const bool convolves =
        layer.role.kind == LayerKind::convolution || layer.role.kind == LayerKind::transposed_convolution;
    for (const ParameterInfo& info : blueprint_.parameters) {
      if (convolves && layer.learns && info.kind == ParameterKind::weight && info.offset == layer.parameters.begin)
        ranges.push_back({info.offset, info.offset + info.shape.elements()});
    }
  }
  return ranges;
}

MILLRACE_HOT_API const Graph& Network::graph(bool training) {
  std::unique_ptr<Graph>& graph = programs_[training ? 1 : 0].graph;
  if (!graph) graph = rewritten(training);
  return *graph;
}

MILLRACE_API std::unique_ptr<Graph> Network::rewritten(bool training) const {
  auto graph = std::make_unique<Graph>(lowered_);
  rewrite(*graph, fusions_, training, bf16_storage_);
  return graph;
}

MILLRACE_HOT_API const MemoryPlan& Network::plan(Index batch, bool training) {
  for (const MemoryPlan& known : programs_[training ? 1 : 0].plans) {
    if (known.batch == batch) return known;
  }
  return add_plan(batch, training);
}

MILLRACE_API const MemoryPlan& Network::add_plan(Index batch, bool training) {
  constexpr std::size_t most_plans = 64;
  Program& program = programs_[training ? 1 : 0];
  MemoryPlan plan = plan_memory(graph(training), batch);
  if (program.plans_made < most_plans) program.plans.emplace_back();
  return program.plans[program.plans_made++ % most_plans] = std::move(plan);
}

}  // namespace millrace::detail
