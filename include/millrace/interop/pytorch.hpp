#pragma once

#include <filesystem>
#include <map>
#include <millrace/interop/pytorch_options.hpp>
#include <millrace/model/load_part.hpp>
#include <string>
#include <vector>

namespace millrace {

namespace detail {

std::map<std::string, std::string> import_state_dict(AnyModel& model, const std::filesystem::path& path,
                                                     const PyTorchOptions& options, bool may_leave_modules);

/// Adds the layers that are not at these positions to those that the options skip.
PyTorchOptions skipping_all_but(const AnyModel& model, const std::vector<std::string>& positions,
                                PyTorchOptions options);

void export_state_dict(const AnyModel& model, const std::filesystem::path& path, const PyTorchOptions& options);

}  // namespace detail

/// Loads a PyTorch state dict, saved as safetensors, into a built model, converting the layouts. A layer is matched
/// with the module of its own name, and otherwise with the modules of its kind in the natural order of their names,
/// or failing that by their shapes. It warns if a pair is a guess. Returns the name of each
/// layer's module. If loading throws, the model is unchanged.
template <class Model>
std::map<std::string, std::string> load_pytorch(Model& model, const std::filesystem::path& path,
                                                const PyTorchOptions& options = {}) {
  return detail::import_state_dict(model, path, options, !options.skip.empty());
}

/// Like `load_pytorch`, for only the layers `Part`, such as `ResNet18Backbone`. The file may hold more, such as a head.
/// `start` is as in `PartOptions`.
template <class Part>
std::map<std::string, std::string> load_pytorch_part(detail::AnyModel& model, const std::filesystem::path& path,
                                                     const PyTorchOptions& options = {},
                                                     const std::string& start = {}) {
  const std::vector<std::string> part = detail::find_part(model, detail::layer_names(detail::layers_of<Part>()), start);
  return detail::import_state_dict(model, path, detail::skipping_all_but(model, part, options), true);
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
