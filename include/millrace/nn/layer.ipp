#pragma once

#include <millrace/nn/layer.hpp>

namespace millrace {

MILLRACE_API Parameter LayerSetup::declare(std::string_view name, const Shape& shape, ParameterKind kind,
                                           const Initializer& initializer, ParameterLayout layout) {
  const Index column = blueprint_.learning;
  blueprint_.initializers.push_back(initializer);
  if (kind != ParameterKind::statistic && rate_ > 0) blueprint_.learning += shape.elements();
  return {blueprint_.parameters.add(detail::text(path_, '.', name), shape, kind, rate_, layout), column};
}

}  // namespace millrace
