#pragma once

#include <algorithm>
#include <millrace/core/axes.hpp>
#include <millrace/model/any_model.hpp>
#include <string>
#include <string_view>

// PyTorch puts channels first, also where an image is flattened, and a dense layer's outputs first.
namespace millrace::detail {

/// The part of a parameter's name before its last dot, which names its layer.
inline std::string_view owner_of(std::string_view name) {
  return name.substr(0, name.rfind('.') == std::string_view::npos ? 0 : name.rfind('.'));
}
inline std::string_view own_name(std::string_view name) { return name.substr(name.rfind('.') + 1); }

inline bool has_dense_weight(const AnyModel& model, std::string_view layer) {
  const ParameterTable& table = model.parameter_table();
  return std::any_of(table.begin(), table.end(), [&](const ParameterInfo& info) {
    return info.layout == ParameterLayout::dense && owner_of(info.name) == layer;
  });
}

/// The shape that a flat value had before it was flattened. It has no axes if the value was never an image or a
/// signal, or if a dense layer has mixed its elements since.
inline Shape shape_before_flattening(const AnyModel& model, ValueId value) {
  const Graph& graph = model.lowered();
  for (const Operation* writer = graph.producer_of(value); writer != nullptr;
       writer = graph.producer_of(writer->inputs[0])) {
    const Shape& input = graph.values[writer->inputs[0]].shape;
    const Shape& output = graph.values[writer->outputs[0]].shape;
    if (graph.flattens(*writer)) return input;
    if (input != output || has_dense_weight(model, model.layers()[writer->layer].path)) break;
  }
  return {};
}

/// To get PyTorch's tensor, reshape Millrace's tensor to `split`, permute its axes by `order`, and reshape to `theirs`.
struct PyTorchLayout {
  PyTorchLayout(const ParameterInfo& parameter, const AnyModel& model)
      : ours(parameter.shape), split(ours), theirs(ours) {
    Shape flattened;
    for (const Operation& operation : model.lowered().forward) {
      if (model.layers()[operation.layer].path == owner_of(parameter.name))
        flattened = shape_before_flattening(model, operation.inputs[0]);
    }
    const Index pixels = flattened.rank() > 0 ? flattened.elements() / flattened.back() : 1;
    for (Index axis = 0; axis < ours.rank(); ++axis) order.push_back(axis);

    if (parameter.layout == ParameterLayout::dense) {
      split = {pixels, ours[0] / pixels, ours[1]};
      order = {2, 1, 0};
      theirs = {ours[1], ours[0]};
    } else if (parameter.layout == ParameterLayout::filters) {
      for (Index axis = 1; axis < ours.rank(); ++axis) order[axis] = axis == 1 ? ours.rank() - 1 : axis - 1;
      for (Index axis = 0; axis < ours.rank(); ++axis) theirs[axis] = ours[order[axis]];
    } else if (pixels > 1 && ours == Shape{flattened.elements()} &&
               !has_dense_weight(model, owner_of(parameter.name))) {
      split = {pixels, flattened.back()};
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

}  // namespace millrace::detail
