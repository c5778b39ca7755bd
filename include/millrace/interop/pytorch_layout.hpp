#pragma once

#include <algorithm>
#include <map>
#include <millrace/core/axes.hpp>
#include <millrace/interop/pytorch_modules.hpp>
#include <millrace/interop/pytorch_options.hpp>
#include <millrace/interop/pytorch_order.hpp>
#include <string>
#include <string_view>

// PyTorch puts channels first, also where an image is flattened, and a dense layer's outputs first.
namespace millrace::detail {

inline std::string_view own_name(std::string_view name) { return name.substr(name.rfind('.') + 1); }

inline bool is_skipped(const PyTorchOptions& options, std::string_view layer) {
  return std::find(options.skip.begin(), options.skip.end(), layer) != options.skip.end();
}

/// The name of a module's tensor. The outermost module's own name is empty.
inline std::string tensor_name(std::string_view module, std::string_view own) {
  return text(module, module.empty() ? "" : ".", own);
}

/// To get PyTorch's tensor, reorder the rows and the columns of Millrace's, and permute its axes by `order`.
struct PyTorchLayout {
  /// `operation` runs the parameter's layer.
  PyTorchLayout(const ParameterInfo& parameter, const Operation& operation, const FlatOrders& orders)
      : ours(parameter.shape), theirs(ours) {
    const auto order_of = [&](ValueId value, Index extent) {
      return std::ssize(orders[value].places) == extent ? orders[value] : FlatOrder{};
    };
    const ValueId input = operation.inputs[0];
    const ValueId output = operation.outputs[0];
    for (Index axis = 0; axis < ours.rank(); ++axis) order.push_back(axis);
    if (parameter.layout == ParameterLayout::dense || parameter.layout == ParameterLayout::dense_transposed) {
      const bool starts_with_inputs = parameter.layout == ParameterLayout::dense;
      rows = order_of(starts_with_inputs ? input : output, ours[0]);
      columns = order_of(starts_with_inputs ? output : input, ours[1]);
      if (starts_with_inputs) order = {1, 0};
    } else if (parameter.layout == ParameterLayout::recurrent) {
      order = {1, 0};
    } else if (parameter.layout == ParameterLayout::filters) {
      for (Index axis = 1; axis < ours.rank(); ++axis) order[axis] = axis == 1 ? ours.rank() - 1 : axis - 1;
    } else if (ours.rank() == 1) {  // a dense layer's bias, or a value for each input of another layer
      rows = order_of(orders.has_dense_weight(operation) ? output : input, ours[0]);
    }
    for (Index axis = 0; axis < ours.rank(); ++axis) theirs[axis] = ours[order[axis]];
  }

  Tensor<double> to_theirs(const Tensor<double>& tensor) const {
    Tensor<double> reordered(ours);
    for_each_element([&](Index their_place, Index our_place) { reordered[their_place] = tensor[our_place]; });
    return with_axes(reordered, order, nullptr);
  }

  Tensor<double> to_ours(const Tensor<double>& tensor) const {
    Shape back = order;
    for (Index axis = 0; axis < order.rank(); ++axis) back[order[axis]] = axis;
    const Tensor<double> turned = with_axes(tensor, back, nullptr);
    Tensor<double> reordered(ours);
    for_each_element([&](Index their_place, Index our_place) { reordered[our_place] = turned[their_place]; });
    return reordered;
  }

  void for_each_element(const auto& visit) const {
    const Index height = ours.rank() > 0 ? ours[0] : 1;
    const Index width = ours.unstacked().elements();
    for (Index row = 0; row < height; ++row) {
      for (Index column = 0; column < width; ++column)
        visit(row * width + column, rows.place_of(row) * width + columns.place_of(column));
    }
  }

  Shape ours;
  FlatOrder rows{};
  FlatOrder columns{};
  Shape order;
  Shape theirs;
};

/// The layout of each parameter, by its name.
using PyTorchLayouts = std::map<std::string, PyTorchLayout>;

inline PyTorchLayouts pytorch_layouts(const AnyModel& model, const PyTorchOptions& options) {
  const FlatOrders orders(model, options.flatten_channels_last);
  PyTorchLayouts layouts;
  for (const Operation& operation : model.lowered().forward) {
    if (!options.flatten_channels_last) orders.warn_if_regrouped(operation);
    for (const ParameterInfo& parameter : model.parameter_table()) {
      if (!owns(model, operation, parameter)) continue;
      layouts.emplace(parameter.name, PyTorchLayout(parameter, operation, orders));
      if (!is_skipped(options, owner_of(parameter.name))) orders.warn_if_order_matters(operation);
    }
  }
  return layouts;
}

}  // namespace millrace::detail
