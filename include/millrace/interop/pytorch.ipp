#pragma once

#include <algorithm>
#include <millrace/interop/pytorch.hpp>
#include <millrace/interop/pytorch_layout.hpp>
#include <millrace/io/tensor_file.hpp>
#include <millrace/model/model_format.hpp>

namespace millrace::detail {

/// Pairs a model's layers with a state dict's modules. A safetensors file does not keep the modules'
/// order, so modules of one kind are ordered by name. A module's kind is its weight's number of axes,
/// and whether it has running statistics.
class ModuleMatcher {
 public:
  ModuleMatcher(const TensorFile& file, const ParameterTable& table, const PyTorchOptions& options)
      : pairs(options.names), file_(file) {
    for (const std::string& name : file.names()) {
      if (own_name(name) != "num_batches_tracked") note(theirs_, name, file.shape(name));
    }
    for (const ParameterInfo& info : table) note(ours_, info.name, info.shape);
    for (const std::string& layer : options.skip) take(ours_, layer, "the model has no layer with parameters at ");
    for (const auto& [layer, module] : options.names) {
      take(ours_, layer, "the model has no layer with parameters at ");
      take(theirs_, module, "it has no module named ");
    }
    for (const Module& layer : ours_) {
      const auto found =
          std::find_if(theirs_.begin(), theirs_.end(), [&](const Module& module) { return module.kind == layer.kind; });
      if (found == theirs_.end())
        fail_file(file.path(), "it has no module left for layer ", layer.name, " of the model");
      pairs[layer.name] = found->name;
      theirs_.erase(found);
    }
    if (!theirs_.empty() && options.skip.empty())
      fail_file(file.path(), "the model has no layer left for its module \"", theirs_[0].name, '"');
  }

  std::map<std::string, std::string> pairs;

 private:
  struct Module {
    std::string name;
    Index kind = 0;
  };

  static void note(std::vector<Module>& modules, std::string_view tensor, const Shape& shape) {
    auto module = std::find_if(modules.begin(), modules.end(),
                               [&](const Module& known) { return known.name == owner_of(tensor); });
    if (module == modules.end()) module = modules.insert(module, {std::string(owner_of(tensor))});
    if (own_name(tensor) == "weight") module->kind += shape.rank();
    if (own_name(tensor) == "running_mean") module->kind += Shape::max_rank + 1;
  }

  void take(std::vector<Module>& modules, const std::string& name, const char* complaint) const {
    if (std::erase_if(modules, [&](const Module& module) { return module.name == name; }) == 0)
      fail_file(file_.path(), complaint, '"', name, '"');
  }

  const TensorFile& file_;
  std::vector<Module> ours_;
  std::vector<Module> theirs_;
};

/// Refuses a module with a tensor, such as a bias, that its layer would silently drop.
inline void check_all_taken(const TensorFile& file, const ParameterTable& table,
                            const std::map<std::string, std::string>& pairs) {
  for (const std::string& name : file.names()) {
    for (const auto& [layer, module] : pairs) {
      if (module != owner_of(name) || own_name(name) == "num_batches_tracked" ||
          table.find(text(layer, '.', own_name(name))) != nullptr)
        continue;
      fail_file(file.path(), "layer ", layer, " of the model has no place for its tensor ", name);
    }
  }
}

MILLRACE_API std::map<std::string, std::string> import_state_dict(AnyModel& model, const std::filesystem::path& path,
                                                                  const PyTorchOptions& options) {
  model.require_built();
  const ParameterTable& table = model.parameter_table();
  const TensorFile file(path);
  if (file.metadata("format").starts_with("millrace")) fail_file(path, "it is in Millrace's own layout; use load");
  const auto pairs = ModuleMatcher(file, table, options).pairs;
  check_all_taken(file, table, pairs);

  std::map<std::string, Tensor<double>> imported;
  for (const ParameterInfo& info : table) {
    const auto pair = pairs.find(std::string(owner_of(info.name)));
    if (pair == pairs.end()) continue;
    const std::string name = text(pair->second, pair->second.empty() ? "" : ".", own_name(info.name));
    const PyTorchLayout layout(info, model);
    Tensor<double> values = model.is_double() ? file.read<double>(name) : converted<double>(file.read<float>(name));
    if (values.size() == 1 && info.layout == ParameterLayout::channels)
      values = Tensor<double>(layout.theirs, values[0]);
    if (values.shape() != layout.theirs) {
      fail_file(path, "its tensor ", name, " is ", values.shape(), ", but the model's ", info.name, " needs ",
                layout.theirs);
    }
    imported[info.name] = layout.to_ours(std::move(values));
  }
  for (const auto& [name, values] : imported) model.write_parameter(name, values);
  return pairs;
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

  StoredTensors tensors(model);
  for (const ParameterInfo& info : table) {
    const std::string layer(owner_of(info.name));
    if (std::find(options.skip.begin(), options.skip.end(), layer) != options.skip.end()) continue;
    const std::string prefix = (options.names.contains(layer) ? options.names.at(layer) : layer) + '.';
    tensors.add(text(prefix, own_name(info.name)),
                PyTorchLayout(info, model).to_theirs(model.read_parameter(info.name)));
    if (own_name(info.name) == "running_var")
      tensors.list.push_back({prefix + "num_batches_tracked", "I64", {}, std::as_bytes(std::span(&no_batches, 1))});
  }
  write_safetensors(path, tensors.list, {{"format", "pt"}});
}

}  // namespace millrace::detail
