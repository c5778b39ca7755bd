#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/inspect/inspection.hpp>

namespace millrace::detail {

MILLRACE_API ValueId value_at(const AnyModel& model, const std::string& position) {
  const std::vector<LayerInfo>& layers = model.layers();
  const auto layer =
      std::find_if(layers.begin(), layers.end(), [&](const LayerInfo& info) { return info.path == position; });
  if (layer == layers.end()) fail("the network has no layer at \"", position, "\"; its summary has their positions");
  ValueId value = none;
  for (const Operation& operation : model.lowered().forward) {
    if (operation.layer == to_size(layer - layers.begin())) value = operation.outputs[0];
  }
  if (value == none)
    fail("layer ", position, ", ", layer->name,
         ", only hands tensors on; name the layer that gives the one that you want");
  return value;
}

MILLRACE_API Tensor<double> score_weights(const AnyModel& model, const Tensor<double>& output,
                                          const ScoreOptions& options) {
  const Index width = output.shape().back();
  std::vector<double> totals(to_size(width));
  for (std::size_t i = 0; i < output.size(); ++i) totals[i % totals.size()] += output[i];
  if (std::any_of(totals.begin(), totals.end(), [](double total) { return std::isnan(total); }))
    fail<DataError>("the model's output is NaN; look for a NaN in the input");

  // A single score stands for two classes, and counts against the first of them.
  const bool is_binary =
      width == 1 && (model.applies_sigmoid(options.output) || (options.output == 0 && !model.class_names().empty()));
  const double threshold =
      model.last_layer_name(options.output) == "Sigmoid" ? 0.5 * static_cast<double>(output.size()) : 0;
  const Index best =
      is_binary ? Index{totals[0] > threshold} : std::max_element(totals.begin(), totals.end()) - totals.begin();
  const Index label = options.label.value_or(best);
  const Index labels = is_binary ? 2 : width;
  if (label < 0 || label >= labels)
    fail("there is no label ", label, "; this output's labels run from 0 to ", labels - 1);
  Tensor<double> weights(output.shape());
  for (Index i = is_binary ? 0 : label; i < std::ssize(weights); i += width)
    weights[i] = is_binary && label == 0 ? -1 : 1;
  return weights;
}

MILLRACE_API bool trains_a_users_layer(const Graph& graph) {
  return std::any_of(graph.layers.begin(), graph.layers.end(),
                     [](const BoundLayer& layer) { return !layer.is_built_in && layer.trains_in_inspection(); });
}

MILLRACE_API bool has_users_parameters(const Graph& graph) {
  return std::any_of(graph.layers.begin(), graph.layers.end(),
                     [](const BoundLayer& layer) { return !layer.is_built_in && layer.frozen; });
}

MILLRACE_API void check_kept_values(const AnyModel& model, const Graph& graph, const Inspection& inspection) {
  const auto has_nan = [](const Tensor<double>& values) {
    return std::any_of(values.begin(), values.end(), [](double value) { return std::isnan(value); });
  };
  if (!has_nan(inspection.scaled_input_gradient) && !has_nan(inspection.activation_gradient)) return;
  std::vector<std::string> suspects;
  for (std::size_t i = 0; i < graph.layers.size(); ++i) {
    const BoundLayer& layer = graph.layers[i];
    if (!layer.is_built_in && layer.keeps_values() && !layer.trains_in_inspection())
      suspects.push_back(text(model.layers()[i].path, ' ', model.layers()[i].name));
  }
  if (suspects.empty()) return;
  fail("the gradient is NaN, which suggests that a layer of your own (", abridged(suspects),
       ") read kept values that it did not write; its backward pass must also work when pass.training is false");
}

MILLRACE_API void check_like_inference(const Tensor<double>& inspected, const Tensor<double>& predicted) {
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < predicted.size(); ++i) {
    error = std::hypot(error, inspected[i] - predicted[i]);
    size = std::hypot(size, predicted[i]);
  }
  if (error > 0.02 * size) {  // The prediction may be in bf16.
    fail(
        "a layer of your own gives another output in training, so this gradient would not be the prediction's; give "
        "the layer varies_in_training = true");
  }
}

}  // namespace millrace::detail
