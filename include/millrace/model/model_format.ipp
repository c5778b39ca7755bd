#pragma once

#include <cstdint>
#include <millrace/core/checksum.hpp>
#include <millrace/model/model_format.hpp>

namespace millrace::detail {

MILLRACE_API void StoredTensors::add(const std::string& name, const Tensor<double>& values) {
  const ElementInfo& element = is_double_ ? element_info<double> : element_info<float>;
  const std::size_t size = values.size() * element.size;
  void* stored = memory_.emplace_back(size).data();
  element.narrow(values.data(), to_index(values.size()), stored);
  list.push_back({name, is_double_ ? "F64" : "F32", values.shape(), {static_cast<const std::byte*>(stored), size}});
}

MILLRACE_API std::vector<std::string> layer_list(const std::vector<LayerInfo>& layers) {
  std::vector<std::string> list;
  list.reserve(layers.size());
  for (const LayerInfo& layer : layers)
    list.push_back(
        text(layer.path, ' ', layer.name, layer.shares_with.empty() ? "" : shared_marker, layer.shares_with));
  return list;
}

MILLRACE_API std::string model_checksum(const std::vector<StoredTensor>& tensors,
                                        const std::vector<MetadataEntry>& metadata) {
  const auto crc = [](const std::string& name, Bytes bytes) {
    return crc32c(bytes, crc32c(std::as_bytes(std::span(name))));
  };
  std::uint32_t sum = 0;
  for (const StoredTensor& tensor : tensors) sum += crc(tensor.name, tensor.bytes);
  for (const MetadataEntry& entry : metadata) {
    if (entry.key != "checksum") sum += crc(entry.key, std::as_bytes(std::span(entry.value)));
  }
  return digits(sum);
}

MILLRACE_API std::vector<MetadataEntry> model_metadata(const AnyModel& model) {
  const ModelOptions& options = model.options();
  std::vector<MetadataEntry> metadata;
  const auto add = [&](std::string_view key, std::string_view value) {
    metadata.push_back({std::string(key), std::string(value)});
  };

  add("layers", json_array(layer_list(model.layers())));
  add("widths", json_array(options.widths));
  add("class_names", json_array(options.class_names));
  for (std::size_t k = 0; k < model.number_of_inputs(); ++k) {
    const InputScaling& scaling = scaling_in(options, k);
    add(input_key("input", k), json_array(model.input_shape(k)));
    add(input_key("input_divisor", k), text('[', scaling.divisor, ']'));
    add(input_key("input_mean", k), json_array(scaling.mean));
    add(input_key("input_deviation", k), json_array(scaling.deviation));
    if (const std::string& type = model.input_type(k).trained; !type.empty()) add(input_key("input_type", k), type);
  }
  if (!options.sigmoid_outputs.empty()) add("sigmoid_outputs", json_array(options.sigmoid_outputs));
  for (const auto& [key, value] : options.notes) add(text(note_prefix, key), value);
  return metadata;
}

MILLRACE_API void write_versioned(const std::filesystem::path& file, std::string_view format, std::string_view version,
                                  const std::vector<StoredTensor>& tensors, std::vector<MetadataEntry> metadata) {
  metadata.push_back({"format", std::string(format)});
  metadata.push_back({"version", std::string(version)});
  metadata.push_back({"checksum", model_checksum(tensors, metadata)});
  write_safetensors(file, tensors, metadata);
}

MILLRACE_API void check_version(const SafetensorsFile& file, std::string_view known) {
  if (file.metadata("version") == known) return;
  fail_file(file.path(), "its format version is ", file.metadata("version"), ", and this Millrace reads version ",
            known, "; use a newer release");
}

}  // namespace millrace::detail
