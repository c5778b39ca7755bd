#pragma once

#include <millrace/model/model_file.hpp>
#include <millrace/model/save.hpp>

namespace millrace::detail {

MILLRACE_API void save_model(const AnyModel& model, const std::filesystem::path& file) {
  StoredTensors tensors(model);
  for (const ParameterInfo& info : model.parameter_table()) tensors.add(info.name, model.read_parameter(info.name));
  write_versioned(file, model_format, model_format_version, tensors.list, model_metadata(model));
}

MILLRACE_API void read_model(const AnyModel& model, const std::filesystem::path& file,
                             FunctionRef<AnyModel&(const ModelOptions&)> make) {
  const ModelFile saved(file);
  ModelOptions options = saved.options();
  options.seed = model.options().seed;
  options.layer_rates = model.options().layer_rates;
  options.fusions = model.options().fusions;
  try {
    saved.check_against(model.blueprint_for(options));
  } catch (const ShapeError& error) {
    fail_file(file, "it does not fit this model: ", error.what());
  }

  AnyModel& loaded = make(options);
  for (const ParameterInfo& info : loaded.parameter_table()) {
    const StoredTensor& stored = saved.tensor(info.name);  // Decoding it as floats refuses a value that is too large.
    loaded.write_parameter(
        info.name, loaded.is_double() ? decode_doubles(stored, file) : converted<double>(decode_floats(stored, file)));
  }
}

}  // namespace millrace::detail
