#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <limits>
#include <millrace/core/os/files.hpp>
#include <millrace/core/utf8.hpp>
#include <millrace/interop/onnx_layers.hpp>
#include <millrace/io/json.hpp>
#include <millrace/model/model.hpp>
#include <span>
#include <string>
#include <vector>

namespace millrace {

namespace detail::onnx {

using LayerExporter = Value (*)(const OnnxLayer&);

/// Returns null for a combinator, which is exported from the model's list of operations instead.
template <class Layer>
constexpr LayerExporter exporter_of() {
  if constexpr (Combinator<Layer>) {
    return nullptr;
  } else {
    static_assert(
        requires(Layer layer, OnnxLayer at) { to_onnx(layer, at); },
        "millrace: ONNX export does not know this layer; write `OnnxGraph::Value to_onnx(Layer, const OnnxLayer&)` "
        "beside it");
    return [](const OnnxLayer& at) -> Value { return to_onnx(Layer{}, at); };
  }
}

template <class... Layers>
constexpr std::array<LayerExporter, sizeof...(Layers)> exporters_of(TypeList<Layers...> /*layers*/) {
  return {exporter_of<Layers>()...};
}

/// Adds the nodes of each operation of a model's list, and gives the output. There is an exporter for each layer.
inline Value add_operations(OnnxGraph& graph, const AnyModel& model, std::span<const LayerExporter> exporters,
                            const Value& input) {
  const auto read = [&](const std::string& name) {
    if (model.parameter_table().find(name) == nullptr) return Tensor<float>();
    return converted<float>(model.read_parameter(name));
  };
  const Graph& list = model.lowered();
  std::vector<Value> values(list.values.size());
  values[list.inputs[0]] = input;
  for (const Operation& operation : list.forward) {
    const LayerInfo& layer = model.layers()[operation.layer];
    const Value& first = values[operation.inputs[0]];
    Value& output = values[operation.outputs[0]];
    if (operation.kind == OperationKind::add) {
      output = graph.node("Add", {first, values[operation.inputs[1]]});
    } else if (operation.kind == OperationKind::concatenate) {
      output = concatenation(graph, first, values[operation.inputs[1]], layer.input.rank());
    } else {
      output = exporters[operation.layer](OnnxLayer{graph, first, layer, read});
    }
  }
  return values[list.outputs[0]];
}

/// Scales the input in the precision of `T`, and gives it as float.
template <class T>
Value scaled(OnnxGraph& graph, Value value, const InputScaling& scaling, double usual_divisor) {
  const auto constant = [&](const std::vector<double>& numbers) {
    return graph.constant(converted<T>(Tensor<double>({numbers.size()}, numbers)));
  };
  value = graph.node("Cast", {value}, {{"to", onnx_type<T>()}});
  if (const double divisor = scaling.divisor > 0 ? scaling.divisor : usual_divisor; divisor != 1)
    value = graph.node("Div", {value, constant({divisor})});
  if (!scaling.mean.empty()) value = graph.node("Sub", {value, constant(scaling.mean)});
  if (!scaling.deviation.empty()) value = graph.node("Div", {value, constant(scaling.deviation)});
  return std::is_same_v<T, float> ? value : graph.node("Cast", {value}, {{"to", onnx_type<float>()}});
}

/// What the graph needs to know of its input's element type.
struct InputType {
  int code;
  double usual_divisor;
  bool fits_in_float;
};

/// Returns the batch's shape with dynamic spatial extents. The weights fix the number of channels, and they also fix
/// the spatial extents if the network flattens an image, even one that has shrunk to a single pixel.
inline Shape with_free_size(Shape shape, const Graph& list) {
  const bool flattens = std::any_of(list.forward.begin(), list.forward.end(), [&](const Operation& operation) {
    // A global pooling of a single pixel keeps all the elements too, but it takes any size.
    const Shape& input = list.values[operation.inputs[0]].shape;
    return list.flattens(operation) && (operation.kind == OperationKind::reshape || input.elements() != input.back());
  });
  for (Index axis = 0; !flattens && axis + 1 < shape.rank(); ++axis) shape[axis] = dynamic;
  return shape.stacked(dynamic);
}

inline void write(const AnyModel& model, std::span<const LayerExporter> exporters, const InputType& type,
                  const std::filesystem::path& file) {
  const std::string class_names = json_array(model.class_names());
  if (!is_utf8(class_names)) fail_file(file, "it was not written, because a class name is not UTF-8");
  OnnxGraph graph;
  const auto scale = type.fits_in_float ? scaled<float> : scaled<double>;
  const Value input = with_channels_moved(graph, scale(graph, "input", model.options().scaling, type.usual_divisor),
                                          model.input_shape().rank(), true);
  const Value output = add_operations(graph, model, exporters, input);
  graph.node("Identity", {with_channels_moved(graph, output, model.output_shape().rank(), false)}, {}, "output");
  graph.declare(true, "input", type.code, with_free_size(model.input_shape(), model.lowered()));
  graph.declare(false, "output", onnx_type<float>(), with_free_size(model.output_shape(), model.lowered()));
  const std::string bytes = graph.model(class_names);
  if (bytes.size() > std::numeric_limits<std::int32_t>::max()) fail_file(file, "an ONNX file can hold at most 2 GiB");
  os::write_file(file, bytes);
}

}  // namespace detail::onnx

/// Writes a built model for inference as ONNX. The graph takes "input" as the model does: a batch of `Stored`, channels
/// last, which it scales itself, in double if a float cannot hold every `Stored`. It gives "output" in float. The batch
/// is dynamic, and so is the size of an image or a signal unless it is flattened. The class names are in the metadata,
/// as JSON.
template <Element Stored, class Model>
void save_onnx(const Model& model, const std::filesystem::path& file) {
  static constexpr auto exporters = detail::onnx::exporters_of(detail::layers_of<typename Model::NetType>());
  const double usual_divisor = std::is_unsigned_v<Stored> ? static_cast<double>(std::numeric_limits<Stored>::max()) : 1;
  constexpr bool fits_in_float = std::numeric_limits<Stored>::digits <= std::numeric_limits<float>::digits;
  detail::onnx::write(model, exporters, {detail::onnx_type<Stored>(), usual_divisor, fits_in_float}, file);
}

}  // namespace millrace
