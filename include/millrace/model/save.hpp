#pragma once

#include <filesystem>
#include <millrace/core/function_ref.hpp>
#include <millrace/model/model.hpp>
#include <optional>
#include <utility>

namespace millrace {
namespace detail {

void save_model(const AnyModel& model, const std::filesystem::path& file);

/// Checks a file against `model`, and reads it into the new model that `make` gives for the file's options.
void read_model(const AnyModel& model, const NetworkDefinition& network, const std::filesystem::path& file,
                FunctionRef<AnyModel&(const ModelOptions&)> make);

template <class In, class Net, class B, class... Tags>
const NetworkDefinition& network_of(const Model<In, Net, B, Tags...>& /*model*/) {
  return definition_of<In, Net, typename PrecisionOf<Tags...>::Scalar, B>();
}

}  // namespace detail

/// Writes a model's parameters, shapes, class names and input scaling as a safetensors file. A file
/// that is there already is replaced only once the new one is whole. Weights that are not finite are refused.
template <class Model>
void save(const Model& model, const std::filesystem::path& file) {
  detail::save_model(model, file);
}

/// Replaces all that `save` writes, dynamic shapes and widths included, in a model with the same layers. The backend
/// and the precision may differ, and the file may be a checkpoint. If it throws, the model is as it was.
template <class Model>
void load(Model& model, const std::filesystem::path& file) {
  std::optional<Model> loaded;
  detail::read_model(model, detail::network_of(model), file, [&](const ModelOptions& options) -> detail::AnyModel& {
    return loaded.emplace(options, model.backend());
  });
  model = std::move(*loaded);
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/model/save.ipp>
#endif
