#pragma once

#include <algorithm>
#include <millrace/engine/lengths.hpp>
#include <millrace/nn/losses/targets.hpp>

namespace millrace::detail {

/// The steps that a layer gives for `length` steps of its input, or 0 if it refuses them or gives no sequence.
inline Index length_after(const BoundLayer& layer, Shape input, Index length) {
  input[0] = length;
  const Inferred output = layer.infer(input);
  return output.misfit == Misfit::none && output.shape.rank() == 2 ? output.shape[0] : 0;
}

MILLRACE_API void note_use_of_steps(BoundLayer& layer, const LayerInfo& info) {
  if (layer.infer == nullptr || info.input.rank() != 2 || layer.memory.only_reshapes) return;
  const auto keeps = [&](Index length) { return length_after(layer, info.input, length) == length; };
  layer.keeps_length = keeps(1) && keeps(1000);  // Lengths change by a factor and an offset, so two of them tell.
  layer.is_stepwise = layer.keeps_length && info.reach == 0;
  layer.takes_lengths = layer.takes_lengths || layer.is_built_in || (layer.is_stepwise && !layer.varies_in_training);
}

inline LengthsId add_rule(Graph& graph, const LengthRule& rule) {
  graph.length_rules.push_back(rule);
  return graph.length_rules.size() - 1;
}

inline LengthsId lengths_after_layer(Graph& graph, const Operation& operation, const LayerInfo& info) {
  const BoundLayer& layer = graph.layers[operation.layer];
  const LengthsId given = graph.values[operation.inputs[0]].lengths;
  if (given == none || layer.keeps_length) {
    if (given == none || layer.takes_lengths) return given;
  } else if (layer.takes_lengths) {
    return info.output.rank() == 2 ? add_rule(graph, {operation.inputs[0], operation.layer}) : none;
  }
  fail<ShapeError>("layer ", info.path, ", ", info.name, ", cannot take sequences of different lengths in one batch; ",
                   layer.memory.only_reshapes
                       ? "use a global pooling or LastStep in its place, or bring the samples to one length"
                       : "use a batch size of 1, or see takes_lengths in docs/extending.md");
}

/// A merge has the lengths of its first sequence. A factor of a product may also be one step, which is broadcast.
inline LengthsId lengths_after_merge(Graph& graph, const Operation& operation, const LayerInfo& info) {
  LengthsId merged = none;
  bool has_fixed_length = false;
  for (const ValueId input : operation.inputs) {
    const Value& part = graph.values[input];
    const bool is_broadcast = operation.kind == OperationKind::multiply && part.shape.elements() == part.shape.back();
    has_fixed_length = has_fixed_length || (part.lengths == none && (!is_broadcast || part.shape.rank() > 2));
    if (merged == none) merged = part.lengths;
    if (part.lengths != none && part.lengths != merged && !operation.fits_parts)
      graph.equal_lengths.push_back({operation.layer, merged, part.lengths});
  }
  if (merged != none && has_fixed_length) {
    fail<ShapeError>(
        "layer ", info.path, ", ", info.name,
        ", merges sequences of different lengths with a tensor of a fixed size; bring the samples to one length");
  }
  return merged;
}

MILLRACE_API void add_length_rules(Graph& graph, const Shapes& declared_inputs, const std::vector<LayerInfo>& layers) {
  for (std::size_t k = 0; k < declared_inputs.size(); ++k) {
    if (is_sequence_input(declared_inputs[k]))
      graph.values[graph.inputs[k]].lengths = add_rule(graph, {graph.inputs[k]});
  }
  for (const Operation& operation : graph.forward) {
    const auto lengths_after =
        graph.layers[operation.layer].infer != nullptr ? lengths_after_layer : lengths_after_merge;
    graph.values[operation.outputs[0]].lengths = lengths_after(graph, operation, layers[operation.layer]);
  }
}

MILLRACE_API void require_causal_state(const Graph& graph, const std::vector<LayerInfo>& layers, Pieces pieces) {
  const bool streams = pieces == Pieces::steps;
  for (const Operation& operation : graph.forward) {
    const BoundLayer& layer = graph.layers[operation.layer];
    const auto is_flat = [&](ValueId value) { return graph.values[value].shape.rank() == 1; };
    const auto flat_inputs = std::count_if(operation.inputs.begin(), operation.inputs.end(), is_flat);
    if (flat_inputs == std::ssize(operation.inputs) && is_flat(operation.outputs[0])) continue;
    const bool carries = layer.role.causal && (streams || layer.role.kind == LayerKind::recurrent);
    if (flat_inputs == 0 && (layer.infer == nullptr || layer.is_stepwise || carries)) continue;
    const LayerInfo& info = layers[operation.layer];
    fail(streams ? "a StreamingPredictor" : "a run with a window", " takes a sequence piece by piece, but layer ",
         info.path, ", ", info.name, ", reads steps of other pieces; use only forward LSTM and GRU layers, ",
         streams ? "causal attention, positions, " : "", "and layers that work on each step alone");
  }
}

MILLRACE_HOT_API void LengthTable::fill(const Graph& graph, const std::vector<LayerInfo>& layers,
                                        const AnyViews& batch) {
  const std::size_t samples = to_size(batch[0].shape[0]);
  row_size_ = samples + 1;
  table_.assign(graph.length_rules.size() * row_size_, 0);
  for (LengthsId id = 0; id < graph.length_rules.size(); ++id) {
    const auto [input, layer] = graph.length_rules[id];
    Length* const lengths = table_.data() + id * row_size_;
    for (std::size_t sample = 0; sample < samples; ++sample) {
      // The inputs are a graph's first values.
      const Index given =
          layer == none ? batch[input].length_of(to_index(sample)) : row(graph.values[input].lengths)[sample];
      if (layer == none && (given < 1 || given > batch[input].shape[1]))
        throw TargetError(
            sample, text("has the length ", given, ", but a length in its batch is from 1 to ", batch[input].shape[1]));
      const Index length = layer == none ? given : length_after(graph.layers[layer], layers[layer].input, given);
      if (length == 0) {
        throw TargetError(sample, text("is too short: it has ", given, " step(s) at layer ", layers[layer].path, ", ",
                                       layers[layer].name, "; pad it, leave it out, or pool less"));
      }
      lengths[samples] += lengths[sample] = static_cast<Length>(length);
    }
  }
  for (const auto& [layer, first, second] : graph.equal_lengths) {
    const std::size_t sample = to_size(std::mismatch(row(first), row(first) + samples, row(second)).first - row(first));
    if (sample == samples) continue;
    throw TargetError(sample,
                      text("reaches layer ", layers[layer].path, ", ", layers[layer].name, ", as sequences of ",
                           row(first)[sample], " and ", row(second)[sample], " steps; they must have one length"));
  }
}

}  // namespace millrace::detail
