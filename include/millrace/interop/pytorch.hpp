#pragma once

#include <filesystem>
#include <map>
#include <millrace/interop/pytorch_options.hpp>
#include <millrace/model/any_model.hpp>
#include <string>

namespace millrace {

namespace detail {

std::map<std::string, std::string> import_state_dict(AnyModel& model, const std::filesystem::path& path,
                                                     const PyTorchOptions& options);

void export_state_dict(const AnyModel& model, const std::filesystem::path& path, const PyTorchOptions& options);

}  // namespace detail

/// Loads a PyTorch state dict, saved as safetensors, into a built model, converting the layouts. A layer is matched
/// with the module of its own name, and otherwise with the modules of its kind in the natural order of their names,
/// which suits `nn.Sequential` and torchvision's ResNets. It warns if that order is a guess. Returns the name of each
/// layer's module. If loading throws, the model is unchanged.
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
