#pragma once

#include <algorithm>
#include <cstdint>
#include <millrace/core/checksum.hpp>
#include <millrace/io/safetensors.hpp>
#include <millrace/model/any_model.hpp>
#include <string>
#include <vector>

// What a model file holds beside its tensors: see docs/file-formats.md.
namespace millrace::detail {

inline constexpr std::string_view model_format = "millrace.model";
inline constexpr std::string_view model_format_version = "1";
inline constexpr std::string_view checkpoint_format = "millrace.checkpoint";
inline constexpr std::string_view checkpoint_format_version = "1";
inline constexpr std::string_view model_in_checkpoint = "model/";
inline constexpr std::string_view note_prefix = "note.";

/// Tensors in a model's precision, for a file. The list's views point into this object.
class StoredTensors {
 public:
  explicit StoredTensors(const AnyModel& model) : is_double_(model.is_double()) {}

  void add(const std::string& name, Tensor<double> values) {
    if (is_double_) return list.push_back(stored_tensor(name, doubles_.emplace_back(std::move(values))));
    list.push_back(stored_tensor(name, floats_.emplace_back(converted<float>(std::move(values)))));
  }

  std::vector<StoredTensor> list;

 private:
  bool is_double_;
  std::vector<Tensor<float>> floats_;  // A tensor's values stay where they are when the vector grows.
  std::vector<Tensor<double>> doubles_;
};

inline std::vector<std::string> layer_list(const std::vector<LayerInfo>& layers) {
  std::vector<std::string> list;
  list.reserve(layers.size());
  for (const LayerInfo& layer : layers) list.push_back(layer.path + ' ' + layer.name);
  return list;
}

/// The sum of the CRCs of the entries and tensors, so that a tool may rewrite them in another order.
inline std::string model_checksum(const std::vector<StoredTensor>& tensors,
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

/// All that a file holds of a model, apart from its tensors.
inline std::vector<MetadataEntry> model_metadata(const AnyModel& model) {
  const ModelOptions& options = model.options();
  std::vector<MetadataEntry> metadata;
  const auto add = [&](std::string_view key, std::string_view value) {
    metadata.push_back({std::string(key), std::string(value)});
  };

  add("layers", json_array(layer_list(model.layers())));
  add("input", json_array(model.input_shape()));
  add("widths", json_array(options.widths));
  add("class_names", json_array(options.class_names));
  add("input_divisor", text('[', options.scaling.divisor, ']'));
  add("input_mean", json_array(options.scaling.mean));
  add("input_deviation", json_array(options.scaling.deviation));
  for (const auto& [key, value] : options.notes) add(text(note_prefix, key), value);
  return metadata;
}

/// Writes a safetensors file, and adds its format, its version and its checksum to the metadata.
inline void write_versioned(const std::filesystem::path& file, std::string_view format, std::string_view version,
                            const std::vector<StoredTensor>& tensors, std::vector<MetadataEntry> metadata) {
  metadata.push_back({"format", std::string(format)});
  metadata.push_back({"version", std::string(version)});
  metadata.push_back({"checksum", model_checksum(tensors, metadata)});
  write_safetensors(file, tensors, metadata);
}

inline void check_version(const SafetensorsFile& file, std::string_view known) {
  if (file.metadata("version") == known) return;
  fail_file(file.path(), "its format version is ", file.metadata("version"), ", and this Millrace reads version ",
            known, "; use a newer release");
}

/// A model file, or the model in a checkpoint, of a known version and with its checksum verified.
class ModelFile {
 public:
  explicit ModelFile(const std::filesystem::path& path) : file_(os::read_file(path), path) {
    const bool is_checkpoint = file_.metadata("format") == checkpoint_format;
    if (!is_checkpoint && file_.metadata("format") != model_format)
      fail_file(path, "it is a safetensors file, but not a model that Millrace saved; for PyTorch's, use load_pytorch");
    check_version(file_, is_checkpoint ? checkpoint_format_version : model_format_version);
    if (is_checkpoint) prefix_ = model_in_checkpoint;
    if (file_.metadata("checksum") != model_checksum(file_.tensors(), file_.metadata())) {
      fail_file(path, "it is damaged: its contents do not match its checksum");
    }
  }

  /// The options that the model was saved with, apart from its seed.
  ModelOptions options() const {
    ModelOptions options;
    const Json input = list("input");
    options.input = file_.shape(&input, "the input's shape");
    const Json widths = list("widths");
    for (const Index width : file_.sizes(&widths, "the widths")) options.widths.emplace_back(width);
    for (const Json& name : list("class_names").members) options.class_names.push_back(name.string);
    for (const Json& value : list("input_divisor").members) options.scaling.divisor = value.number;
    for (const Json& value : list("input_mean").members) options.scaling.mean.push_back(value.number);
    for (const Json& value : list("input_deviation").members) options.scaling.deviation.push_back(value.number);
    for (const MetadataEntry& entry : file_.metadata()) {
      if (entry.key.starts_with(note_prefix)) options.notes[entry.key.substr(note_prefix.size())] = entry.value;
    }
    return options;
  }

  /// Refuses a file from another network.
  void check_against(const Blueprint& model) const {
    const Json saved = list("layers");
    const std::vector<std::string> own = layer_list(model.layers);
    for (std::size_t i = 0; i < std::max(own.size(), saved.members.size()); ++i) {
      const std::string theirs = i < saved.members.size() ? "layer " + saved.members[i].string : "no more layers";
      const std::string ours = i < own.size() ? "layer " + own[i] : "no more layers";
      if (theirs != ours)
        fail_file(file_.path(), "it is from another network: it has ", theirs, " where this model has ", ours);
    }
    for (const ParameterInfo& info : model.parameters) {
      if (const Shape& shape = tensor(info.name).shape; shape != info.shape) {
        fail_file(file_.path(), "its tensor ", info.name, " is ", shape, ", but the model's is ", info.shape);
      }
    }
    for (const StoredTensor& stored : file_.tensors()) {
      if (stored.name.starts_with(prefix_) && model.parameters.find(stored.name.substr(prefix_.size())) == nullptr)
        fail_file(file_.path(), "the model has no place for its tensor ", stored.name);
    }
  }

  const StoredTensor& tensor(const std::string& name) const { return file_.at(text(prefix_, name)); }

 private:
  Json list(std::string_view key) const {
    return parse_json(file_.metadata(key), file_.path(), text("its entry ", key));
  }

  SafetensorsFile file_;
  std::string_view prefix_;
};

}  // namespace millrace::detail
