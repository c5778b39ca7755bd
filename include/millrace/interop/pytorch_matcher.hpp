#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <millrace/core/warning.hpp>
#include <millrace/interop/pytorch_layout.hpp>
#include <millrace/interop/pytorch_modules.hpp>
#include <millrace/interop/pytorch_state_dict.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace millrace::detail {

/// Pairs a model's layers with a state dict's modules: by the options, then by equal names, in order, and last by
/// shapes.
class ModuleMatcher {
 public:
  [[gnu::cold]] ModuleMatcher(const StateDict& file, const AnyModel& model, const PyTorchLayouts& layouts,
                              const PyTorchOptions& options, bool may_leave_modules)
      : path_(file.path()), is_for_attention_(file.is_for_attention()) {
    for (const auto& [tensor, entry] : file.entries()) {
      const std::string name(owner_of(tensor));
      modules_.try_emplace(name, Module{name}).first->second.tensors.emplace(own_name(tensor), entry.shape);
    }
    for (const ParameterInfo& info : model.parameter_table()) {
      const std::string name(owner_of(info.name));
      if (layer_named(name) == nullptr) layers_.push_back({name, {}, is_skipped(options, name)});
      layer_named(name)->tensors.emplace(own_name(info.name), layouts.at(info.name).theirs);
    }
    mark_projections(model, -1, "in_proj");
    mark_projections(model, 1, "out_proj");
    pair_as_told(options);
    std::set<Index> kinds;
    for (const Module& layer : layers_) kinds.insert(layer.kind());
    for (const Index kind : kinds) pair_kind(kind, options);
    for (const auto& [name, module] : modules_) {
      if (!may_leave_modules && layer_of(module) == nullptr)
        fail_file(path_, "the model has no layer left for its module \"", name, '"');
    }
  }

  /// The name of each layer's module.
  std::map<std::string, std::string> pairs() const {
    std::map<std::string, std::string> names;
    for (const auto& [layer, module] : partners_) names[layer->name] = module->name;
    return names;
  }

  /// Refuses a module with a tensor, such as a bias, that its layer would silently drop.
  void check_all_taken() const {
    for (const auto& [layer, module] : partners_) {
      for (const auto& [own, shape] : module->tensors) {
        if (layer->tensors.contains(own)) continue;
        fail_file(path_, "layer ", layer->name, " of the model has no place for its tensor ",
                  tensor_name(module->name, own), hint);
      }
    }
  }

  void warn_of_guesses() const {
    std::vector<std::string> guesses;
    for (const auto& [layer, module] : partners_) {
      if (contested_.contains(layer) || only_alphabet_decided(*module))
        guesses.push_back(text("{\"", layer->name, "\", \"", module->name, "\"}"));
    }
    if (guesses.empty()) return;
    warn_file("weights-by-order", path_,
              "only the alphabetical order of its modules' names decided these pairs of a layer and a module: ",
              abridged(guesses), "; confirm or correct them with .names");
  }

  static constexpr const char* hint = "; if that is the wrong module for the layer, give the right one in .names";

 private:
  Module* layer_named(const std::string& name) {
    const auto found =
        std::find_if(layers_.begin(), layers_.end(), [&](const Module& layer) { return layer.name == name; });
    return found != layers_.end() ? &*found : nullptr;
  }

  const Module* layer_of(const Module& module) const {
    const auto found =
        std::find_if(partners_.begin(), partners_.end(), [&](const auto& pair) { return pair.second == &module; });
    return found != partners_.end() ? found->first : nullptr;
  }

  /// The dense layers just before the heads of attention, or just after them, may have the shapes of other dense
  /// layers. If the file has a module with their usual name for each, those layers and modules become a kind of their
  /// own.
  void mark_projections(const AnyModel& model, Index side, std::string_view usual_name) {
    std::vector<Module*> members;
    for (Index id = 0; id < std::ssize(model.layers()); ++id) {
      if (model.lowered().layers[to_size(id)].role.kind != LayerKind::attention) continue;
      if (Module* layer = layer_named(model.layers()[to_size(id + side)].path)) members.push_back(layer);
    }
    const std::size_t layers = members.size();
    for (auto& [name, module] : modules_) {
      if (own_name(name) == usual_name) members.push_back(&module);
    }
    if (members.size() != 2 * layers) return;
    for (Module* member : members) member->own_kind = side < 0 ? Module::before_heads : Module::after_heads;
  }

  void pair_as_told(const PyTorchOptions& options) {
    const auto known_layer = [&](const std::string& name) {
      if (layer_named(name) == nullptr) fail_file(path_, "the model has no layer with parameters at \"", name, '"');
      return layer_named(name);
    };
    for (const std::string& name : options.skip) known_layer(name);
    for (const auto& [name, module] : options.names) {
      const Module* layer = known_layer(name);
      if (!modules_.contains(module)) fail_file(path_, "it has no module named \"", module, '"');
      if (!settled_.insert(&modules_.at(module)).second)
        fail_file(path_, ".names gives its module \"", module, "\" to two layers");
      if (!layer->skipped) partners_[layer] = &modules_.at(module);
    }
  }

  void pair_kind(Index kind, const PyTorchOptions& options) {
    Modules layers;
    Modules modules;
    std::vector<std::optional<std::string>> blocks;
    for (const Module& layer : layers_) {
      if (layer.kind() != kind || options.names.contains(layer.name)) continue;
      layers.push_back(&layer);
      const auto before = &layer != layers_.data() ? partners_.find(&layer - 1) : partners_.end();
      blocks.push_back(before != partners_.end() ? std::optional(before->second->block()) : std::nullopt);
    }
    for (const auto& [name, module] : modules_) {
      if (module.kind() == kind && !settled_.contains(&module)) modules.push_back(&module);
    }
    const ChosenPairing chosen = choose_pairing(layers, modules, blocks);
    for (std::size_t i = 0; i < layers.size(); ++i) {
      const Module* module = chosen.partners[i];
      if (layers[i]->skipped) continue;
      if (module == nullptr) fail_file(path_, "it has no module left for layer ", layers[i]->name, " of the model");
      partners_[layers[i]] = module;
      if (chosen.has_rival) contested_.insert(layers[i]);
      if (module->name == layers[i]->name || are_projections(*layers[i], *module) ||
          (i + 1 == layers.size() && is_final_norm(*module)))
        settled_.insert(module);
    }
  }

  /// Whether a layer is on a `Residual`'s skip, and the module has one of the usual names for that place.
  static bool are_projections(const Module& layer, const Module& module) {
    const auto holds = [](const Module& named, const char* word) { return named.name.find(word) != std::string::npos; };
    return holds(layer, ".skip.") && (holds(module, "downsample") || holds(module, "shortcut"));
  }

  /// Whether a module has one of the usual names for the layer norm at the end of a transformer.
  bool is_final_norm(const Module& module) const {
    const std::string_view name = own_name(module.name);
    return is_for_attention_ && module.kind() == 1 && (name == "norm" || name == "layernorm" || name == "ln_f");
  }

  /// Whether a module is in the same block as the module of the previous layer, which is of another kind. That ties a
  /// norm to its convolution, as "downsample.1" is tied to "downsample.0".
  bool follows_in_block(const Module& module) const {
    const Module* layer = layer_of(module);
    if (layer == nullptr || layer == layers_.data()) return false;
    const auto before = partners_.find(layer - 1);
    return before != partners_.end() && before->second->kind() != module.kind() &&
           before->second->block() == module.block();
  }

  /// Whether another module has the same tensors, and nothing but letters puts the two in order.
  bool only_alphabet_decided(const Module& module) const {
    return !settled_.contains(&module) && std::any_of(modules_.begin(), modules_.end(), [&](const auto& entry) {
      const Module& other = entry.second;
      if (&other == &module || settled_.contains(&other) || other.tensors != module.tensors) return false;
      if (other.kind() != module.kind()) return false;
      const bool in_own_blocks = other.block() != module.block() && follows_in_block(module) && follows_in_block(other);
      return !in_own_blocks && !numbered_apart(module.name, other.name);
    });
  }

  const std::filesystem::path& path_;
  bool is_for_attention_;
  std::vector<Module> layers_;
  std::map<std::string, Module, decltype(&natural_less)> modules_{natural_less};
  std::map<const Module*, const Module*> partners_;  // from a layer to its module, in the model's order
  std::set<const Module*> settled_;                  // the modules that were paired by name
  std::set<const Module*> contested_;                // the layers whose pairing has a rival
};

}  // namespace millrace::detail
