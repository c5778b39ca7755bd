#pragma once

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
inline constexpr std::string_view shared_marker = ", sharing ";

/// Tensors in a model's precision, for a file. The list's views point into this object.
class StoredTensors {
 public:
  explicit StoredTensors(const AnyModel& model) : is_double_(model.is_double()) {}

  void add(const std::string& name, const Tensor<double>& values);

  std::vector<StoredTensor> list;

 private:
  bool is_double_;
  std::vector<HostMemory> memory_;
};

/// The key of an entry about an input, such as "input_mean" for the first input and "input_mean.1" for the second.
inline std::string input_key(std::string_view key, std::size_t input) {
  return input == 0 ? std::string(key) : text(key, '.', input);
}

/// Each layer's position and name.
std::vector<std::string> layer_list(const std::vector<LayerInfo>& layers);

/// The sum of the CRCs of the entries and tensors, so that a tool may rewrite them in another order.
std::string model_checksum(const std::vector<StoredTensor>& tensors, const std::vector<MetadataEntry>& metadata);

/// All that a file holds of a model, apart from its tensors.
std::vector<MetadataEntry> model_metadata(const AnyModel& model);

/// Writes a safetensors file, and adds its format, its version and its checksum to the metadata.
void write_versioned(const std::filesystem::path& file, std::string_view format, std::string_view version,
                     const std::vector<StoredTensor>& tensors, std::vector<MetadataEntry> metadata);

void check_version(const SafetensorsFile& file, std::string_view known);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/model/model_format.ipp>
#endif
