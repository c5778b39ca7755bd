#pragma once

#include <filesystem>
#include <map>
#include <millrace/model/any_model.hpp>
#include <string>
#include <vector>

namespace millrace {

struct PyTorchOptions {
  /// Maps a layer's position, as in the summary, to the name of its module: `{{"0", "conv1"}}`. The
  /// other layers are matched in order.
  std::map<std::string, std::string> names{};
  /// Layers to leave out, such as a new head. A file that is loaded may then have modules that match no layer.
  std::vector<std::string> skip{};
};

namespace detail {

std::map<std::string, std::string> import_state_dict(AnyModel& model, const std::filesystem::path& path,
                                                     const PyTorchOptions& options);

void export_state_dict(const AnyModel& model, const std::filesystem::path& path, const PyTorchOptions& options);

}  // namespace detail

/// Loads a PyTorch state dict, saved as safetensors, into a built model, converting the layouts. Layers are matched
/// with modules of the same kind in the natural order of the modules' names, which suits `nn.Sequential` and
/// torchvision's ResNets. Returns the name of each layer's module. If loading throws, the model is unchanged.
template <class Model>
std::map<std::string, std::string> load_pytorch(Model& model, const std::filesystem::path& path,
                                                const PyTorchOptions& options = {}) {
  return detail::import_state_dict(model, path, options);
}

/// Writes a model's parameters in PyTorch's layouts, for `load_state_dict`. The parameters keep the model's names,
/// which match an `nn.Sequential` of the same layers, unless `names` gives a layer another module name.
template <class Model>
void save_pytorch(const Model& model, const std::filesystem::path& path, const PyTorchOptions& options = {}) {
  detail::export_state_dict(model, path, options);
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/interop/pytorch.ipp>
#endif
