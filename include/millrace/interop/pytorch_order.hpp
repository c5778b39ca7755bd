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
  return operation.inputs.size() == 1 && parameter.name.starts_with(text(model.layers()[operation.layer].path, '.'));
}

/// The order of a flat value's elements. Millrace flattens an image pixel by pixel, and PyTorch channel by channel.
struct FlatOrder {
  Index pixels = 1;  // 1 if both libraries have the same order
  Index channels = 1;

  static FlatOrder of(const Shape& image) {
    const Index count = image.elements() / image.back();
    return count > 1 && image.back() > 1 ? FlatOrder{count, image.back()} : FlatOrder{};
  }

  bool differs() const { return pixels > 1; }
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
    for (bool changed = true; changed;) {
      changed = false;
      for (const Operation& operation : graph_.forward) changed = spread_order(operation) || changed;
    }
  }

  FlatOrder operator[](ValueId value) const { return orders_[value].value_or(FlatOrder{}); }

  bool has_dense_weight(const Operation& operation) const {
    const ParameterTable& table = model_.parameter_table();
    return std::any_of(table.begin(), table.end(), [&](const ParameterInfo& parameter) {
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

 private:
  static constexpr const char* cure = "flatten with the channels last in PyTorch too, and set .flatten_channels_last";

  const Shape& shape_of(ValueId value) const { return graph_.values[value].shape; }

  void fix_order(const Operation& operation) {
    const ValueId input = operation.inputs[0];
    const ValueId output = operation.outputs[0];
    if (shape_of(input) == shape_of(output) || has_dense_weight(operation)) return;
    const bool unflattens = operation.kind == OperationKind::reshape && shape_of(input).rank() == 1;
    if (unflattens) set(input, FlatOrder::of(shape_of(output)), operation);
    set(output, graph_.flattens(operation) ? FlatOrder::of(shape_of(input)) : FlatOrder{}, operation);
  }

  /// Returns whether a value got its order.
  bool spread_order(const Operation& operation) {
    const ValueId output = operation.outputs[0];
    if (shape_of(operation.inputs[0]) != shape_of(output) || has_dense_weight(operation)) return false;
    bool changed = false;
    for (const ValueId input : operation.inputs) {
      if (orders_[input]) changed = set(output, *orders_[input], operation) || changed;
      if (orders_[output]) changed = set(input, *orders_[output], operation) || changed;
    }
    return changed;
  }

  bool set(ValueId value, FlatOrder order, const Operation& operation) {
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
