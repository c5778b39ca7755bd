#pragma once

#include <millrace/core/table.hpp>
#include <millrace/model/summary.hpp>

namespace millrace {

MILLRACE_API std::ostream& operator<<(std::ostream& out, const Summary& summary) {
  using detail::byte_size, detail::text;
  const auto blank_if_zero = [](double value) { return value > 0 ? detail::fixed(value, 0) : std::string(); };
  std::vector<std::vector<std::string>> rows{{"layer", "", "output", "parameters", "FLOPs"},
                                             {"", "Input", to_string(summary.input)}};
  for (const Shape& input : summary.other_inputs) rows.push_back({"", "Input", to_string(input)});
  for (const Summary::Layer& layer : summary.layers) {
    rows.push_back({layer.path, layer.shares_with.empty() ? layer.name : text(layer.name, ", as ", layer.shares_with),
                    layer.output.rank() > 0 ? to_string(layer.output) : "",
                    blank_if_zero(static_cast<double>(layer.parameters)), blank_if_zero(layer.flops)});
  }
  rows.push_back({"total", "", "", text(summary.parameters), detail::fixed(summary.flops, 0)});
  return out << detail::table(rows, 2)
             << text("memory: parameters ", byte_size(summary.parameter_bytes), "; activations of a batch of ",
                     summary.batch_size, ": ", byte_size(summary.training_bytes), " in training, ",
                     byte_size(summary.inference_bytes), " in inference\n");
}

MILLRACE_API Summary detail::summarise(const Blueprint& blueprint) {
  Summary summary;
  summary.input = blueprint.inputs[0];
  summary.other_inputs.assign(blueprint.inputs.begin() + 1, blueprint.inputs.end());
  for (const LayerInfo& info : blueprint.layers) {
    Summary::Layer layer{info};
    for (const ParameterInfo& parameter : blueprint.parameters) {
      const bool own = parameter.name.substr(0, parameter.name.rfind('.')) == info.path;
      if (own && parameter.trained()) layer.parameters += parameter.shape.elements();
    }
    summary.parameters += layer.parameters;
    summary.flops += layer.flops;
    summary.layers.push_back(layer);
  }
  return summary;
}

}  // namespace millrace
