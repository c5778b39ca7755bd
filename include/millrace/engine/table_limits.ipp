#pragma once

#include <cmath>
#include <millrace/engine/table_limits.hpp>
#include <millrace/nn/losses/targets.hpp>

namespace millrace::detail {

MILLRACE_HOT_API void check_ids(const Graph& graph, const std::vector<LayerInfo>& layers, const AnyViews& batch) {
  for (const Operation& operation : graph.forward) {
    if (graph.kind_of(operation) != LayerKind::embedding) continue;
    const LayerInfo& layer = layers[operation.layer];
    const AnyView& ids = batch[operation.inputs[0]];  // The inputs are a graph's first values.
    const Index steps = ids.shape.unstacked().elements();
    for (Index sample = 0; !ids.on_device && sample < ids.shape[0]; ++sample) {
      for (Index step = 0; step < (ids.lengths != nullptr ? ids.lengths[sample] : steps); ++step) {
        const double id = ids[sample * steps + step];
        if (id >= 0 && id < static_cast<double>(layer.table_rows) && id == std::floor(id)) continue;
        throw TargetError(to_size(sample), text("has the id ", ids.element->text(ids.address_of(sample * steps + step)),
                                                " at step ", step, ", but layer ", layer.path, ", ", layer.name,
                                                ", takes whole numbers from 0 to ", layer.table_rows - 1));
      }
    }
  }
}

MILLRACE_HOT_API void check_positions(const Graph& graph, const std::vector<LayerInfo>& layers,
                                      const LengthTable& lengths, Index samples) {
  for (const Operation& operation : graph.forward) {
    const LayerInfo& layer = layers[operation.layer];
    if (graph.kind_of(operation) != LayerKind::positions || layer.table_rows == 0) continue;
    const Length* const padded = lengths.row(graph.values[operation.inputs[0]].lengths);
    for (Index sample = 0; sample < samples; ++sample) {
      const Index length = padded != nullptr ? padded[sample] : layer.input[0];
      if (length <= layer.table_rows) continue;
      throw TargetError(to_size(sample), text("is too long: it has ", length, " steps at layer ", layer.path, ", ",
                                              layer.name, ", which has ", layer.table_rows,
                                              " positions; shorten it, or use more positions or SinusoidalPositions"));
    }
  }
}

MILLRACE_API const LayerInfo* shortest_positions(const Graph& graph, const std::vector<LayerInfo>& layers) {
  const LayerInfo* shortest = nullptr;
  for (LayerId id = 0; id < layers.size(); ++id) {
    if (graph.layers[id].role.kind != LayerKind::positions || layers[id].table_rows == 0) continue;
    if (shortest == nullptr || layers[id].table_rows < shortest->table_rows) shortest = &layers[id];
  }
  return shortest;
}

}  // namespace millrace::detail
