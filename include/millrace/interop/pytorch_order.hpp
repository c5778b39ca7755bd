#pragma once

#include <algorithm>
#include <cstddef>
#include <millrace/core/warning.hpp>
#include <millrace/model/any_model.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace millrace::detail {

/// Whether a parameter belongs to the layer that an operation runs.
inline bool owns(const AnyModel& model, const Operation& operation, const ParameterInfo& parameter) {
  const bool runs_layer = operation.kind == OperationKind::forward || operation.memory.only_reshapes;
  return runs_layer && parameter.name.starts_with(text(model.layers()[operation.layer].path, '.'));
}

/// The order of a flat value's elements. Millrace flattens an image pixel by pixel, and PyTorch channel by channel.
struct FlatOrder {
  std::vector<Index> places{};  // where Millrace has each of PyTorch's elements; empty if both have the same order

  static FlatOrder of(const Shape& image) {
    const Index channels = image.back();
    const Index pixels = image.elements() / channels;
    FlatOrder order;
    for (Index i = 0; pixels > 1 && channels > 1 && i < pixels * channels; ++i)
      order.places.push_back(i % pixels * channels + i / pixels);
    return order;
  }

  bool differs() const { return !places.empty(); }
  Index place_of(Index theirs) const { return differs() ? places[to_size(theirs)] : theirs; }
  bool operator==(const FlatOrder&) const = default;
};

/// The order of each value in a model's list of operations.
///
/// A flattening fixes the order of its output. Sums and element-wise layers tie their operands to one order, so the
/// order spreads both ways: a dense layer whose output is added to a flattened image must write in that image's order.
class FlatOrders {
 public:
  /// With `channels_last`, PyTorch flattens as Millrace does, so no order differs.
  FlatOrders(const AnyModel& model, bool channels_last)
      : model_(model), graph_(model.lowered()), orders_(graph_.values.size()) {
    if (channels_last) return;
    for (const ValueId input : graph_.inputs) orders_[input] = FlatOrder{};
    for (const Operation& operation : graph_.forward) fix_order(operation);
    spread_orders();
    for (const Operation& operation : graph_.forward) {
      if (joins_flat_values(operation)) join_orders(operation);
    }
  }

  FlatOrder operator[](ValueId value) const { return orders_[value].value_or(FlatOrder{}); }

  bool has_dense_weight(const Operation& operation) const {
    const ParameterTable& table = model_.parameter_table();
    return graph_.kind_of(operation) == LayerKind::dense ||
           std::any_of(table.begin(), table.end(), [&](const ParameterInfo& parameter) {
             return parameter.layout == ParameterLayout::dense && owns(model_, operation, parameter);
           });
  }

  /// Reordering a layer's parameters is enough only if the layer is dense or works element by element.
  void warn_if_order_matters(const Operation& operation) const {
    const LayerInfo& layer = model_.layers()[operation.layer];
    if (!(*this)[operation.inputs[0]].differs() || layer.reach == 0 || has_dense_weight(operation)) return;
    warn("weights-flatten-order", "layer ", layer.path, ", ", layer.name,
         ", gets a flattened image, whose elements PyTorch has in another order, so it may compute something else "
         "there; ",
         cure, ". A layer of your own that works element by element can say so with reach = 0");
  }

  /// PyTorch regroups an image's elements channel by channel, and no order of the weights makes up for that.
  void warn_if_regrouped(const Operation& operation) const {
    const Shape& input = shape_of(operation.inputs[0]);
    const Shape& output = shape_of(operation.outputs[0]);
    if (operation.kind != OperationKind::reshape || input.rank() == 1 || output.rank() == 1 ||
        input.back() == output.back())
      return;
    const LayerInfo& layer = model_.layers()[operation.layer];
    warn("weights-flatten-order", "layer ", layer.path, ", ", layer.name,
         ", changes the number of channels, so it groups the elements differently from PyTorch's reshape; ", cure);
  }

 private:
  static constexpr const char* cure = "flatten with the channels last in PyTorch too, and set .flatten_channels_last";

  const Shape& shape_of(ValueId value) const { return graph_.values[value].shape; }

  /// PyTorch's convolutions have the channels first, but its sequence modules have them last, as Millrace does. So the
  /// nearest such layer before a sequence decides its order, or with `looks_ahead` the nearest one after it.
  FlatOrder order_when_flat(ValueId value, bool looks_ahead) const {
    const auto count = std::ssize(graph_.forward);
    ValueId reached = value;
    for (Index i = 0; i < count && shape_of(reached).rank() == 2; ++i) {
      const Operation& operation = graph_.forward[to_size(looks_ahead ? i : count - 1 - i)];
      if (looks_ahead ? operation.times_read(reached) == 0 : operation.outputs[0] != reached) continue;
      if (has_channels_last(graph_.kind_of(operation))) return {};
      if (has_channels_first(graph_.kind_of(operation))) break;
      reached = looks_ahead ? operation.outputs[0] : operation.inputs[0];
    }
    return FlatOrder::of(shape_of(value));
  }

  static bool has_channels_last(LayerKind kind) {
    using enum LayerKind;
    return kind == dense || kind == recurrent || kind == embedding || kind == positions || kind == layer_norm;
  }

  static bool has_channels_first(LayerKind kind) {
    using enum LayerKind;
    return kind == convolution || kind == batch_norm || kind == max_pool || kind == average_pool;
  }

  void fix_order(const Operation& operation) {
    const ValueId input = operation.inputs[0];
    const ValueId output = operation.outputs[0];
    if (shape_of(input) == shape_of(output) || has_dense_weight(operation) || joins_flat_values(operation)) return;
    const bool unflattens = operation.kind == OperationKind::reshape && shape_of(input).rank() == 1;
    if (unflattens) set(input, order_when_flat(output, true), operation);
    set(output, graph_.flattens(operation) ? order_when_flat(input, false) : FlatOrder{}, operation);
  }

  bool joins_flat_values(const Operation& operation) const {
    return operation.kind == OperationKind::concatenate && shape_of(operation.outputs[0]).rank() == 1;
  }

  /// Each part keeps its own order within the result. A part that may still have any order gets Millrace's.
  void join_orders(const Operation& concatenation) {
    FlatOrder joined;
    bool differs = false;
    for (const ValueId part : concatenation.inputs) {
      const FlatOrder own = (*this)[part];
      set(part, own, concatenation);
      differs = differs || own.differs();
      for (Index i = 0, start = std::ssize(joined.places); i < shape_of(part)[0]; ++i)
        joined.places.push_back(start + own.place_of(i));
    }
    set(concatenation.outputs[0], differs ? joined : FlatOrder{}, concatenation);
    spread_orders();
  }

  void spread_orders() {
    for (bool changed = true; changed;) {
      changed = false;
      for (const Operation& operation : graph_.forward) changed = spread_order(operation) || changed;
    }
  }

  /// Returns whether a value got its order.
  bool spread_order(const Operation& operation) {
    bool changed = false;
    const auto tie = [&](ValueId a, ValueId b) {
      if (shape_of(a) != shape_of(b)) return;
      if (orders_[a]) changed = set(b, *orders_[a], operation) || changed;
      if (orders_[b]) changed = set(a, *orders_[b], operation) || changed;
    };
    const BoundLayer& layer = graph_.layers[operation.layer];
    for (const Operation& first : graph_.forward) {  // The uses of shared parameters need one order.
      if (first.layer != layer.shares_with || first.kind != OperationKind::forward || !(layer.learns || layer.frozen))
        continue;
      const bool is_mirrored = layer.role.transposed != graph_.layers[first.layer].role.transposed;
      tie(operation.inputs[0], is_mirrored ? first.outputs[0] : first.inputs[0]);
      tie(operation.outputs[0], is_mirrored ? first.inputs[0] : first.outputs[0]);
    }
    if (has_dense_weight(operation)) return changed;
    for (const ValueId input : operation.inputs) tie(input, operation.outputs[0]);
    return changed;
  }

  bool set(ValueId value, const FlatOrder& order, const Operation& operation) {
    if (orders_[value].value_or(order) != order) {
      const LayerInfo& layer = model_.layers()[operation.layer];
      fail("layer ", layer.path, ", ", layer.name,
           ", joins values that PyTorch flattens in different orders, so no weights give the same result there; ",
           cure);
    }
    return !std::exchange(orders_[value], order).has_value();
  }

  const AnyModel& model_;
  const Graph& graph_;
  std::vector<std::optional<FlatOrder>> orders_;  // empty for a value that may have any order
};

}  // namespace millrace::detail
