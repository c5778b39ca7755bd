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

  /// The element type that the model was trained on. It is empty if the file does not say.
  std::string_view input_type() const { return file_.metadata("input_type"); }

  /// The first difference between the file's layers and a model's. It is empty if there is none.
  std::string difference_from(const std::vector<LayerInfo>& layers) const {
    const Json saved = list("layers");
    const std::vector<std::string> own = layer_list(layers);
    for (std::size_t i = 0; i < std::max(own.size(), saved.members.size()); ++i) {
      const std::string theirs = i < saved.members.size() ? "layer " + saved.members[i].string : "no more layers";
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

  const StoredTensor& tensor(const std::string& name) const { return file_.at(text(prefix_, name)); }

 private:
  Json list(std::string_view key) const { return file_.parse(file_.metadata(key), text("its entry ", key)); }

  SafetensorsFile file_;
  std::string_view prefix_;
};

}  // namespace millrace::detail
