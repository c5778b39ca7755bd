#pragma once

#include <millrace/nn/layer.hpp>

namespace millrace {
namespace detail {

/// Layers that were written for release 1.0 could not declare a layout. Those that are named like a built-in layer keep
/// the layout that they were taken to have then.
inline ParameterLayout undeclared_layout(std::string_view layer, std::string_view tensor, const Shape& shape) {
  if (tensor != "weight") return ParameterLayout::plain;
  if (layer.starts_with("Dense(") && shape.rank() == 2) return ParameterLayout::dense;
  if (layer.starts_with("Conv") && shape.rank() > 2) return ParameterLayout::filters;
  return layer == "PReLU" ? ParameterLayout::channels : ParameterLayout::plain;
}

}  // namespace detail

MILLRACE_API Parameter LayerSetup::declare(std::string_view name, const Shape& shape, ParameterKind kind,
                                           const Initializer& initializer, std::optional<ParameterLayout> layout) {
  const ParameterInfo* shared =
      layer_.shares_with.empty() ? nullptr : blueprint_.parameters.find(detail::text(layer_.shares_with, '.', name));
  if (shared != nullptr) {
    if (shared->shape != shape || shared->kind != kind) {
      detail::fail<ShapeError>("layer ", layer_.path, ", ", layer_.name, ", needs a ", name, " of ", shape,
                               ", but it shares that of layer ", layer_.shares_with, ", which is ", shared->shape);
    }
    return {shared->offset};
  }
  const Index column = blueprint_.learning;
  blueprint_.initializers.push_back(initializer);
  if (kind != ParameterKind::statistic && layer_.rate > 0) blueprint_.learning += shape.elements();
  return {blueprint_.parameters.add(detail::text(layer_.path, '.', name), shape, kind, layer_.rate,
                                    layout.value_or(detail::undeclared_layout(layer_.name, name, shape))),
          column};
}

}  // namespace millrace
