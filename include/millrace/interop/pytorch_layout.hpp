#pragma once

#include <algorithm>
#include <map>
#include <millrace/core/axes.hpp>
#include <millrace/interop/pytorch_options.hpp>
#include <millrace/interop/pytorch_order.hpp>
#include <string>
#include <string_view>

// PyTorch puts channels first, also where an image is flattened, and a dense layer's outputs first.
namespace millrace::detail {

/// The part of a parameter's name before its last dot, which names its layer.
inline std::string_view owner_of(std::string_view name) {
  return name.substr(0, name.rfind('.') == std::string_view::npos ? 0 : name.rfind('.'));
}
inline std::string_view own_name(std::string_view name) { return name.substr(name.rfind('.') + 1); }

inline bool is_skipped(const PyTorchOptions& options, std::string_view layer) {
  return std::find(options.skip.begin(), options.skip.end(), layer) != options.skip.end();
}

/// The name of a module's tensor. The outermost module's own name is empty.
inline std::string tensor_name(std::string_view module, std::string_view own) {
  return text(module, module.empty() ? "" : ".", own);
}

/// To get PyTorch's tensor, reshape Millrace's tensor to `split`, permute its axes by `order`, and reshape to `theirs`.
struct PyTorchLayout {
  /// `operation` runs the parameter's layer.
  PyTorchLayout(const ParameterInfo& parameter, const Operation& operation, const FlatOrders& orders)
      : ours(parameter.shape), split(ours), theirs(ours) {
    const auto pixels_in = [&](ValueId value, Index extent) {
      return orders[value].pixels * orders[value].channels == extent ? orders[value].pixels : 1;
    };
    for (Index axis = 0; axis < ours.rank(); ++axis) order.push_back(axis);

    if (parameter.layout == ParameterLayout::dense) {
      const Index in = pixels_in(operation.inputs[0], ours[0]);
      const Index out = pixels_in(operation.outputs[0], ours[1]);
      split = {in, ours[0] / in, out, ours[1] / out};
      order = {3, 2, 1, 0};
      theirs = {ours[1], ours[0]};
    } else if (parameter.layout == ParameterLayout::filters) {
      for (Index axis = 1; axis < ours.rank(); ++axis) order[axis] = axis == 1 ? ours.rank() - 1 : axis - 1;
      for (Index axis = 0; axis < ours.rank(); ++axis) theirs[axis] = ours[order[axis]];
    } else if (ours.rank() == 1) {  // a dense layer's bias, or a value for each input of another layer
      const Index pixels =
          pixels_in(orders.has_dense_weight(operation) ? operation.outputs[0] : operation.inputs[0], ours[0]);
      split = {pixels, ours[0] / pixels};
      order = {1, 0};
    }
  }

  Tensor<double> to_theirs(Tensor<double> tensor) const {
    tensor.reshape(split);
    tensor = with_axes(tensor, order, nullptr);
    tensor.reshape(theirs);
    return tensor;
  }

  Tensor<double> to_ours(Tensor<double> tensor) const {
    Shape turned = split;
    Shape back = order;
    for (Index axis = 0; axis < order.rank(); ++axis) {
      turned[axis] = split[order[axis]];
      back[order[axis]] = axis;
    }
    tensor.reshape(turned);
    tensor = with_axes(tensor, back, nullptr);
    tensor.reshape(ours);
    return tensor;
  }

  Shape ours;
  Shape split;
  Shape order;
  Shape theirs;
};

/// The layout of each parameter, by its name.
using PyTorchLayouts = std::map<std::string, PyTorchLayout>;

inline PyTorchLayouts pytorch_layouts(const AnyModel& model, const PyTorchOptions& options) {
  const FlatOrders orders(model, options.flatten_channels_last);
  PyTorchLayouts layouts;
  for (const Operation& operation : model.lowered().forward) {
    for (const ParameterInfo& parameter : model.parameter_table()) {
      if (!owns(model, operation, parameter)) continue;
      layouts.emplace(parameter.name, PyTorchLayout(parameter, operation, orders));
      if (!is_skipped(options, owner_of(parameter.name))) orders.warn_if_order_matters(operation);
    }
  }
  return layouts;
}

}  // namespace millrace::detail
