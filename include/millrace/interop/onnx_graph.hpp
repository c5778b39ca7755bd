#pragma once

#include <cstdint>
#include <initializer_list>
#include <millrace/io/element_type.hpp>
#include <protozero/pbf_writer.hpp>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// ONNX's messages, by the field numbers of onnx.proto, for operator set 17.
namespace millrace {

/// An attribute of a node.
class OnnxAttribute {
 public:
  /// The value's type decides the attribute's: an integer, a float, a string or a list of integers.
  OnnxAttribute(const char* name, Extent integer) { start(name, 2).add_int64(3, integer); }
  OnnxAttribute(const char* name, double real) { start(name, 1).add_float(2, static_cast<float>(real)); }
  OnnxAttribute(const char* name, const char* words) { start(name, 3).add_string(4, words); }
  OnnxAttribute(const char* name, const Shape& integers) {
    start(name, 7).add_packed_int64(8, integers.begin(), integers.end());
  }

  template <std::integral Integer>
  OnnxAttribute(const char* name, Integer integer) : OnnxAttribute(name, Extent(integer)) {}

  /// The attribute as an encoded `AttributeProto`.
  const std::string& message() const { return message_; }

 private:
  protozero::pbf_writer start(const char* name, int type) {
    protozero::pbf_writer writer(message_);
    writer.add_string(1, name);
    writer.add_enum(20, type);
    return writer;
  }

  std::string message_;
};

namespace detail {

template <Element T>
constexpr int onnx_type() {
  if (std::is_same_v<T, bool>) return 9;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? 1 : 11;
  if (sizeof(T) <= 2) return (sizeof(T) == 1 ? 2 : 4) + (std::is_signed_v<T> ? 1 : 0);
  return (std::is_signed_v<T> ? 6 : 12) + (sizeof(T) == 8 ? 1 : 0);
}

}  // namespace detail

/// A graph that is being built. Values are known by their names, and images in it have their channels first.
class OnnxGraph {
 public:
  /// The name of a node's output or of a constant.
  using Value = std::string;

  /// Adds a node, and gives its output. An empty input is one that is left out. With `skipped_outputs`, the output is a
  /// later one of the operator.
  Value node(const char* operation, std::initializer_list<std::string_view> inputs,
             std::initializer_list<OnnxAttribute> attributes = {}, Value output = {}, int skipped_outputs = 0) {
    if (output.empty()) output = detail::text(operation, '_', ++made_);
    protozero::pbf_writer graph(nodes_);
    protozero::pbf_writer message(graph, 1);
    for (const std::string_view input : inputs) message.add_string(1, input.data(), input.size());
    for (int i = 0; i < skipped_outputs; ++i) message.add_string(2, "");
    message.add_string(2, output);
    message.add_string(3, output);
    message.add_string(4, operation);
    for (const OnnxAttribute& attribute : attributes) message.add_message(5, attribute.message());
    return output;
  }

  /// Adds a copy of a tensor to the graph. Without a name, it gets a new one.
  template <Element T>
  Value constant(const Tensor<T>& tensor, Value name = {}) {
    return add_constant(std::move(name), detail::onnx_type<T>(), tensor.shape(), std::as_bytes(std::span(tensor)));
  }

  /// Adds a constant float with no axes.
  Value scalar(double value) { return constant(Tensor<float>({}, static_cast<float>(value))); }

  /// Adds a constant list of int64, such as a shape or some axes.
  Value integers(const Shape& values) {
    return add_constant({}, detail::onnx_type<Index>(), {values.rank()},
                        std::as_bytes(std::span(values.begin(), values.end())));
  }

  /// Declares the graph's input or its output. A dynamic extent gets a name.
  void declare(bool is_input, const Value& name, int type, const Shape& shape) {
    protozero::pbf_writer graph(tables_);
    protozero::pbf_writer value(graph, is_input ? 11 : 12);
    value.add_string(1, name);
    protozero::pbf_writer any_type(value, 2);
    protozero::pbf_writer tensor_type(any_type, 1);
    tensor_type.add_int32(1, type);
    protozero::pbf_writer axes(tensor_type, 2);
    for (Index axis = 0; axis < shape.rank(); ++axis) {
      protozero::pbf_writer extent(axes, 1);
      shape[axis] != dynamic ? extent.add_int64(1, shape[axis])
                             : extent.add_string(2, axis == 0 ? "batch" : detail::text(name, '_', axis));
    }
  }

  /// The bytes of an .onnx file.
  std::string model(const std::string& class_names) const {
    std::string graph = nodes_ + tables_;
    protozero::pbf_writer(graph).add_string(2, "millrace");
    std::string bytes;
    protozero::pbf_writer message(bytes);
    message.add_int64(1, 8);
    message.add_string(2, "Millrace");
    message.add_message(7, graph);
    protozero::pbf_writer(message, 8).add_int64(2, 17);
    {
      protozero::pbf_writer property(message, 14);
      property.add_string(1, "class_names");
      property.add_string(2, class_names);
    }
    return bytes;
  }

 private:
  Value add_constant(Value name, int type, const Shape& shape, detail::Bytes values) {
    if (name.empty()) name = detail::text("constant_", ++made_);
    protozero::pbf_writer graph(tables_);
    protozero::pbf_writer tensor(graph, 5);
    tensor.add_packed_int64(1, shape.begin(), shape.end());
    tensor.add_int32(2, type);
    tensor.add_string(8, name);
    tensor.add_bytes(9, reinterpret_cast<const char*>(values.data()), values.size());
    return name;
  }

  std::string nodes_;
  std::string tables_;
  int made_ = 0;
};

}  // namespace millrace
