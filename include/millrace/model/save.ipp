#pragma once

#include <millrace/model/model_file.hpp>
#include <millrace/model/option_checks.hpp>
#include <millrace/model/save.hpp>
#include <string>

namespace millrace::detail {

MILLRACE_API void save_model(const AnyModel& model, const std::filesystem::path& file) {
  if (const std::string tensor = first_non_finite_tensor(model); !tensor.empty())
    fail_file(file, "it was not written, because ", tensor, " holds a NaN or an infinity");
  StoredTensors tensors(model);
  for (const ParameterInfo& info : model.parameter_table()) tensors.add(info.name, model.read_parameter(info.name));
  write_versioned(file, model_format, model_format_version, tensors.list, model_metadata(model));
}

MILLRACE_API void read_model(const AnyModel& model, const NetworkDefinition& network, const std::filesystem::path& file,
                             FunctionRef<AnyModel&(const ModelOptions&)> make) {
  const ModelFile saved(file);
  ModelOptions options = saved.options();
  options.seed = model.options().seed;
  options.layer_rates = model.options().layer_rates;
  options.fusions = model.options().fusions;

  // The layers come first, because the file's widths, classes and scaling mean nothing to another network.
  TraceLog declared;
  network.trace(network.inputs, Widths(), declared);
  const std::string difference = saved.difference_from(declared.layers);
  try {
    if (options.other_inputs.size() + 1 != network.inputs.size())
      fail<ShapeError>("it has ", options.other_inputs.size() + 1, " input(s), and the model has ",
                       network.inputs.size());
    checked_sample_shapes(network.inputs, input_shapes_in(options));
    if (!difference.empty()) fail_file(file, "it is from another network: ", difference);
    saved.check_tensors(model.blueprint_for(options));
  } catch (const ShapeError& error) {
    fail_file(file, difference.empty() ? "" : "it is from another network, and ",
              "it does not fit this model: ", error.what());
  } catch (const FileError&) {
    throw;
  } catch (const Error& error) {
    fail_file(file, "its options are damaged: ", error.what());
  }

  AnyModel& loaded = make(options);
  for (std::size_t k = 0; k < network.inputs.size(); ++k) loaded.input_type(k).trained = saved.input_type(k);
  for (const ParameterInfo& info : loaded.parameter_table())
    loaded.write_parameter(info.name, saved.values_for(loaded, info.name));
}

}  // namespace millrace::detail
