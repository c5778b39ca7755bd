#pragma once

#include <algorithm>
#include <millrace/interop/pytorch.hpp>
#include <millrace/interop/pytorch_layout.hpp>
#include <millrace/interop/pytorch_matcher.hpp>
#include <millrace/model/model_format.hpp>
#include <set>

namespace millrace::detail {

MILLRACE_API std::map<std::string, std::string> import_state_dict(AnyModel& model, const std::filesystem::path& path,
                                                                  const PyTorchOptions& options,
                                                                  bool may_leave_modules) {
  model.require_built();
  const ParameterTable& table = model.parameter_table();
  const SafetensorsFile file(path);
  if (file.metadata("format").starts_with("millrace")) fail_file(path, "it is in Millrace's own layout; use load");
  const PyTorchLayouts layouts = pytorch_layouts(model, options);
  const StateDict state(file, model);
  const ModuleMatcher matcher(state, model, layouts, options, may_leave_modules);
  matcher.check_all_taken();
  std::map<std::string, std::string> pairs = matcher.pairs();

  std::map<std::string, Tensor<double>> imported;
  for (const ParameterInfo& info : table) {
    const auto pair = pairs.find(std::string(owner_of(info.name)));
    if (pair == pairs.end()) continue;
    const std::string name = tensor_name(pair->second, own_name(info.name));
    const PyTorchLayout& layout = layouts.at(info.name);
    Tensor<double> values = state.read(name);
    if (values.size() == 1 && info.layout == ParameterLayout::channels)
      values = Tensor<double>(layout.theirs, values[0]);
    if (values.shape() != layout.theirs) {
      fail_file(path, "its tensor ", name, " is ", values.shape(), ", but the model's ", info.name, " needs ",
                layout.theirs, ModuleMatcher::hint);
    }
    imported[info.name] = layout.to_ours(values);
  }
  matcher.warn_of_guesses();  // before the first write, because a warning's handler may throw
  for (const auto& [name, values] : imported) model.write_parameter(name, values);
  return pairs;
}

MILLRACE_API PyTorchOptions skipping_all_but(const AnyModel& model, const std::vector<std::string>& positions,
                                             PyTorchOptions options) {
  std::set<std::string> kept(positions.begin(), positions.end());
  for (const LayerInfo& layer : model.layers()) {
    if (kept.contains(layer.path)) kept.insert(layer.shares_with);
  }
  for (const ParameterInfo& info : model.parameter_table()) {
    if (const std::string layer(owner_of(info.name)); !kept.contains(layer) && !is_skipped(options, layer))
      options.skip.push_back(layer);
  }
  return options;
}

MILLRACE_API void export_state_dict(const AnyModel& model, const std::filesystem::path& path,
                                    const PyTorchOptions& options) {
  static constexpr std::int64_t no_batches = 0;
  const ParameterTable& table = model.parameter_table();
  const auto check_layer = [&](const std::string& layer) {
    const auto is_its = [&](const ParameterInfo& info) { return owner_of(info.name) == layer; };
    if (std::none_of(table.begin(), table.end(), is_its))
      fail("the model has no layer with parameters at \"", layer, '"');
  };
  for (const auto& named : options.names) check_layer(named.first);
  for (const std::string& layer : options.skip) check_layer(layer);

  const PyTorchLayouts layouts = pytorch_layouts(model, options);
  StoredTensors tensors(model);
  std::set<std::string> written;
  for (const ParameterInfo& info : table) {
    const std::string layer(owner_of(info.name));
    if (is_skipped(options, layer)) continue;
    const std::string& module = options.names.contains(layer) ? options.names.at(layer) : layer;
    const std::string name = tensor_name(module, own_name(info.name));
    if (!written.insert(name).second) fail("with these .names, two layers would be the module \"", module, '"');
    tensors.add(name, layouts.at(info.name).to_theirs(model.read_parameter(info.name)));
    if (own_name(info.name) == "running_var")
      tensors.list.push_back(
          {tensor_name(module, "num_batches_tracked"), "I64", {}, std::as_bytes(std::span(&no_batches, 1))});
  }
  write_safetensors(path, tensors.list, {{"format", "pt"}});
}

}  // namespace millrace::detail
