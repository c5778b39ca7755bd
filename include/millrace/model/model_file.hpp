#pragma once

#include <algorithm>
#include <millrace/model/model_format.hpp>
#include <string>
#include <vector>

namespace millrace::detail {

/// A model file, or the model in a checkpoint, of a known version and with its checksum verified.
class ModelFile {
 public:
  explicit ModelFile(const std::filesystem::path& path) : file_(path) {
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
    while (options.other_inputs.size() + 1 < most_parts &&
           !file_.metadata(input_key("input", options.other_inputs.size() + 1)).empty())
      options.other_inputs.emplace_back();
    for (std::size_t k = 0; k <= options.other_inputs.size(); ++k) {
      const Json input = list(input_key("input", k));
      input_shape_in(options, k) = file_.shape(&input, "the input's shape");
      InputScaling& scaling = scaling_in(options, k);
      for (const Json& value : list(input_key("input_divisor", k)).members) scaling.divisor = value.number;
      for (const Json& value : list(input_key("input_mean", k)).members) scaling.mean.push_back(value.number);
      for (const Json& value : list(input_key("input_deviation", k)).members) scaling.deviation.push_back(value.number);
    }
    if (!file_.metadata("sigmoid_outputs").empty()) {
      const Json outputs = list("sigmoid_outputs");
      for (const Index output : file_.sizes(&outputs, "the sigmoid outputs"))
        options.sigmoid_outputs.push_back(to_size(output));
    }
    const Json widths = list("widths");
    for (const Index width : file_.sizes(&widths, "the widths")) options.widths.emplace_back(width);
    for (const Json& name : list("class_names").members) options.class_names.push_back(name.string);

    for (const MetadataEntry& entry : file_.metadata()) {
      if (entry.key.starts_with(note_prefix)) options.notes[entry.key.substr(note_prefix.size())] = entry.value;
    }
    return options;
  }

  /// The element type that the model was trained on. It is empty if the file does not say.
  std::string_view input_type(std::size_t input) const { return file_.metadata(input_key("input_type", input)); }

  /// As `layer_list` gave them.
  std::vector<std::string> layers() const {
    std::vector<std::string> lines;
    for (const Json& line : list("layers").members) lines.push_back(line.string);
    return lines;
  }

  /// The first difference between the file's layers and a model's. It is empty if there is none.
  std::string difference_from(const std::vector<LayerInfo>& layers) const {
    const std::vector<std::string> saved = this->layers();
    const std::vector<std::string> own = layer_list(layers);
    for (std::size_t i = 0; i < std::max(own.size(), saved.size()); ++i) {
      const std::string theirs = i < saved.size() ? "layer " + saved[i] : "no more layers";
      const std::string ours = i < own.size() ? "layer " + own[i] : "no more layers";
      if (theirs != ours) return text("it has ", theirs, " where this model has ", ours);
    }
    return {};
  }

  /// Refuses a file that does not hold exactly a model's tensors. So no file makes a model much larger than itself.
  void check_tensors(const Blueprint& model) const {
    for (const ParameterInfo& info : model.parameters) {
      require_reals(tensor(info.name), file_.path());
      if (const Shape& shape = tensor(info.name).shape; shape != info.shape) {
        fail_file(file_.path(), "its tensor ", info.name, " is ", shape, ", but the model's is ", info.shape);
      }
    }
    for (const StoredTensor& stored : file_.tensors()) {
      if (stored.name.starts_with(prefix_) && model.parameters.find(stored.name.substr(prefix_.size())) == nullptr)
        fail_file(file_.path(), "the model has no place for its tensor ", stored.name);
    }
  }

  bool has_tensor(const std::string& name) const { return file_.find(text(prefix_, name)) != nullptr; }
  const StoredTensor& tensor(const std::string& name) const { return file_.at(text(prefix_, name)); }

  /// A tensor's values for a model. Decoding them as floats refuses a value that is too large for it.
  Tensor<double> values_for(const AnyModel& model, const std::string& name) const {
    const StoredTensor& stored = tensor(name);
    return model.is_double() ? decode_doubles(stored, file_.path())
                             : converted<double>(decode_floats(stored, file_.path()));
  }

 private:
  Json list(std::string_view key) const { return file_.parse(file_.metadata(key), text("its entry ", key)); }

  SafetensorsFile file_;
  std::string_view prefix_;
};

}  // namespace millrace::detail
