#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <limits>
#include <millrace/core/os/files.hpp>
#include <millrace/core/utf8.hpp>
#include <millrace/interop/onnx_layers.hpp>
#include <millrace/interop/onnx_recurrent.hpp>
#include <millrace/interop/onnx_transformer.hpp>
#include <millrace/io/json.hpp>
#include <millrace/model/model.hpp>
#include <span>
#include <string>
#include <vector>

namespace millrace {

/// What the graph that `save_onnx` writes takes as its inputs.
struct OnnxOptions {
  /// The graph takes padded batches of sequences. Each such input has a partner with its samples' lengths as int64,
  /// such as "input_lengths". An output that has steps has zeros in its padding, and a partner such as
  /// "output_lengths".
  bool lengths = false;
};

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

/// Reads a parameter from the layer that owns it. The tensor is empty if there is no such parameter.
inline Tensor<float> weights_of(const AnyModel& model, const LayerInfo& layer, const std::string& name) {
  const ParameterInfo* info = model.parameter_table().find(name);
  if (info == nullptr && !layer.shares_with.empty())
    info = model.parameter_table().find(layer.shares_with + name.substr(layer.path.size()));
  return info != nullptr ? converted<float>(model.read_parameter(info->name)) : Tensor<float>();
}

/// Adds the nodes of each operation of a model's list. `values` has a place for each of the list's values, with the
/// inputs filled in. `lengths` likewise has a place for each of its rules. There is an exporter for each layer.
inline void add_operations(OnnxGraph& graph, const AnyModel& model, const Graph& list,
                           std::span<const LayerExporter> exporters, std::vector<Value>& values,
                           std::vector<Value>& lengths) {
  for (const Operation& operation : list.forward) {
    const LayerInfo& layer = model.layers()[operation.layer];
    const auto read = [&](const std::string& name) { return weights_of(model, layer, name); };
    const Index rank = list.values[operation.outputs[0]].shape.rank();
    const auto operand = [&](std::size_t k) {
      return with_rank(graph, values[operation.inputs[k]], list.values[operation.inputs[k]].shape.rank(), rank);
    };
    Value& output = values[operation.outputs[0]];
    const LengthsId before = list.values[operation.inputs[0]].lengths;
    const LengthsId after = list.values[operation.outputs[0]].lengths;
    if (operation.kind == OperationKind::add || operation.kind == OperationKind::multiply) {
      output = graph.node(operation.kind == OperationKind::add ? "Add" : "Mul", {operand(0), operand(1)});
    } else if (exporters[operation.layer] == nullptr) {  // a concatenation, or a merge of a single tensor
      output = operand(0);
      for (std::size_t k = 1; k < operation.inputs.size(); ++k) output = concatenation(graph, output, operand(k), rank);
    } else {
      Value own_lengths = before != none ? lengths[before] : Value();
      output = exporters[operation.layer](
          OnnxLayer{graph, values[operation.inputs[0]], layer, read, before != none ? &own_lengths : nullptr});
      if (after != none && after != before) {
        if (own_lengths == lengths[before])
          fail("layer ", layer.path, ", ", layer.name, ", changes the lengths, but its to_onnx does not replace them");
        lengths[after] = own_lengths;
      }
    }
    if (after != none) output = with_zero_padding(graph, output, lengths[after]);
  }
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

/// What the graph needs to know of an input's element type.
struct InputType {
  int code;
  double usual_divisor;
  bool fits_in_float;
};

template <Element Stored>
inline constexpr InputType input_type_of{onnx_type<Stored>(), default_divisor<Stored>(),
                                         sizeof(Stored) <= 2 || std::same_as<Stored, float>};

/// Returns the batch's shape with dynamic spatial extents. The weights fix the number of channels, and they also fix
/// the spatial extents if the network flattens or reshapes an image, even one that has shrunk to a single pixel.
inline Shape with_free_size(Shape shape, const Graph& list) {
  const bool flattens = std::any_of(list.forward.begin(), list.forward.end(), [&](const Operation& operation) {
    // A global pooling of a single pixel keeps all the elements too, but it takes any size.
    const Shape& input = list.values[operation.inputs[0]].shape;
    return input.rank() > 1 &&
           (operation.memory.only_reshapes || (list.flattens(operation) && input.elements() != input.back()));
  });
  for (Index axis = 0; !flattens && axis + 1 < shape.rank(); ++axis) shape[axis] = dynamic;
  return shape.stacked(dynamic);
}

inline void write(const AnyModel& model, std::span<const LayerExporter> exporters, std::span<const InputType> types,
                  const std::filesystem::path& file, const OnnxOptions& options) {
  const std::string class_names = json_array(model.class_names());
  if (!is_utf8(class_names)) fail_file(file, "it was not written, because a class name is not UTF-8");
  if (options.lengths && !model.takes_sequences())
    fail_file(file, "it was not written, because lengths need a model whose input is Input<dynamic, channels>");
  const std::unique_ptr<Network> network = model.plain_network(options.lengths);
  const Graph& list = network->lowered();
  OnnxGraph graph;
  std::vector<Value> values(list.values.size());
  std::vector<Value> lengths(list.length_rules.size());
  for (std::size_t k = 0; k < types.size(); ++k) {
    const std::string name = part_name("input", k, types.size());
    const auto scale = types[k].fits_in_float ? scaled<float> : scaled<double>;
    values[list.inputs[k]] =
        with_channels_moved(graph, scale(graph, name, scaling_in(model.options(), k), types[k].usual_divisor),
                            model.input_shape(k).rank(), true);
    // The one axis of flat ids is their length.
    const bool has_free_length = model.takes_ids(k) && model.declared_shape(k) == Shape{dynamic};
    graph.declare(true, name, types[k].code,
                  has_free_length ? Shape{dynamic, dynamic} : with_free_size(model.input_shape(k), list));
    if (const LengthsId id = list.values[list.inputs[k]].lengths; id != none) {
      graph.declare(true, lengths[id] = name + "_lengths", onnx_type<Index>(), {dynamic});
      values[list.inputs[k]] = with_zero_padding(graph, values[list.inputs[k]], lengths[id]);
    }
  }
  add_operations(graph, model, list, exporters, values, lengths);
  for (std::size_t k = 0; k < list.outputs.size(); ++k) {
    const std::string name = part_name("output", k, list.outputs.size());
    graph.node("Identity", {with_channels_moved(graph, values[list.outputs[k]], model.output_shape(k).rank(), false)},
               {}, name);
    graph.declare(false, name, onnx_type<float>(), with_free_size(model.output_shape(k), list));
    if (const LengthsId id = list.values[list.outputs[k]].lengths; id != none)
      graph.declare(false, graph.node("Identity", {lengths[id]}, {}, name + "_lengths"), onnx_type<Index>(), {dynamic});
  }
  const std::string bytes = graph.model(class_names);
  if (bytes.size() > std::numeric_limits<std::int32_t>::max()) fail_file(file, "an ONNX file can hold at most 2 GiB");
  os::write_file(file, bytes);
}

template <class Model, Element... Stored>
void write_model(const Model& model, const std::filesystem::path& file, const OnnxOptions& options) {
  static_assert(
      sizeof...(Stored) == Model::input_count,
      "millrace: save_onnx needs the element type of each input, as in save_onnx<std::uint8_t, float>(model, file)");
  static constexpr auto exporters = exporters_of(layers_of<typename Model::NetType>());
  write(model, exporters, std::array{input_type_of<Stored>...}, file, options);
}

}  // namespace detail::onnx

/// Writes a built model for inference as ONNX. The graph takes "input" as the model does: a batch of `Stored`, channels
/// last, which it scales itself, in double if a float cannot hold every `Stored`. It gives "output" in float. The batch
/// is dynamic, and so is the size of an image or a signal unless it is flattened. The class names are in the metadata,
/// as JSON.
template <Element Stored, class Model>
void save_onnx(const Model& model, const std::filesystem::path& file, const OnnxOptions& options = {}) {
  detail::onnx::write_model<Model, Stored>(model, file, options);
}

/// The same for several inputs, which are named "input_0", "input_1" and so on. Several outputs are named likewise.
template <Element First, Element Second, Element... Rest, class Model>
void save_onnx(const Model& model, const std::filesystem::path& file, const OnnxOptions& options = {}) {
  detail::onnx::write_model<Model, First, Second, Rest...>(model, file, options);
}

}  // namespace millrace
