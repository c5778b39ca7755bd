#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <millrace/core/names.hpp>
#include <millrace/core/shape.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

// The ways to pair layers with modules of one kind. A safetensors file does not keep the order of its modules, so their
// names have to tell it.
namespace millrace::detail {

/// The part of a name before its last dot: a parameter's layer or module, or a module's parent.
inline std::string_view owner_of(std::string_view name) {
  return name.substr(0, name.rfind('.') == std::string_view::npos ? 0 : name.rfind('.'));
}

/// A module of a state dict, or the module that a layer needs.
struct Module {
  static constexpr Index before_heads = -2;
  static constexpr Index after_heads = -3;

  std::string name;
  std::map<std::string, Shape> tensors{};
  bool skipped = false;             // of a layer
  std::optional<Index> own_kind{};  // for the dense layers of attention

  /// The name of the module that holds this one.
  std::string block() const { return std::string(owner_of(name)); }

  /// The weight's number of axes, and whether there are running statistics. Recurrent layers are a kind of their own.
  Index kind() const {
    if (own_kind) return *own_kind;
    if (tensors.contains("weight_hh_l0")) return -1;
    const auto weight = tensors.find("weight");
    return (weight != tensors.end() ? weight->second.rank() : 0) +
           (tensors.contains("running_mean") ? Shape::max_rank + 1 : 0);
  }

  /// One value may stand for all, as in a PReLU with a single slope.
  bool fits(const Module& layer) const {
    return std::equal(tensors.begin(), tensors.end(), layer.tensors.begin(), layer.tensors.end(),
                      [](const auto& held, const auto& needed) {
                        return held.first == needed.first && (held.second == needed.second || held.second == Shape{1});
                      });
  }
};

using Modules = std::vector<const Module*>;

/// Whether two names first differ in a number, as "layer1.conv" and "layer2.bn" do. Only then is their order meant.
inline bool numbered_apart(std::string_view a, std::string_view b) {
  const auto [rest_of_a, rest_of_b] = std::mismatch(a.begin(), a.end(), b.begin(), b.end());
  const bool digit_in_a = rest_of_a != a.end() && is_digit(*rest_of_a);
  const bool digit_in_b = rest_of_b != b.end() && is_digit(*rest_of_b);
  const bool inside_number = rest_of_a != a.begin() && is_digit(*std::prev(rest_of_a));
  return inside_number ? digit_in_a || digit_in_b : digit_in_a && digit_in_b;
}

/// One way to give each of `layers`, in the model's order, one of `modules`, in natural order.
struct Pairing {
  /// With `by_name`, equal names pair first. With `skipped_take_part`, a skipped layer uses up a module in its turn.
  Pairing(const Modules& layers, Modules modules, bool by_name, bool skipped_take_part) : partners(layers.size()) {
    for (std::size_t i = 0; by_name && i < layers.size(); ++i) {
      const auto named = std::find_if(modules.begin(), modules.end(),
                                      [&](const Module* module) { return module->name == layers[i]->name; });
      if (named == modules.end()) continue;
      partners[i] = *named;
      modules.erase(named);
    }
    auto next = modules.begin();
    for (std::size_t i = 0; i < layers.size(); ++i) {
      if (partners[i] != nullptr || (layers[i]->skipped && !skipped_take_part)) continue;
      all_named = all_named && layers[i]->skipped;
      exact = exact && next != modules.end();
      if (next != modules.end()) partners[i] = *next++;
    }
    exact = exact && next == modules.end();
    possible = !against_numbers();
    for (std::size_t i = 0; i < layers.size(); ++i) {
      if (layers[i]->skipped) {
        partners[i] = nullptr;
      } else {
        possible = possible && partners[i] != nullptr;
        fits = fits && partners[i] != nullptr && partners[i]->fits(*layers[i]);
      }
    }
  }

  /// Each layer takes the first module that has its shapes, and prefers one in its entry of `blocks`. That suits
  /// modules whose names do not sort in the order in which they run, such as timm's "conv_pw" and "conv_dw".
  Pairing(const Modules& layers, Modules modules, const std::vector<std::optional<std::string>>& blocks)
      : partners(layers.size()), all_named(false) {
    for (std::size_t i = 0; i < layers.size(); ++i) {
      if (layers[i]->skipped) continue;
      const auto has_shapes = [&](const Module* module) { return module->tensors == layers[i]->tensors; };
      auto found = std::find_if(modules.begin(), modules.end(), [&](const Module* module) {
        return has_shapes(module) && module->block() == blocks[i];
      });
      if (found == modules.end()) found = std::find_if(modules.begin(), modules.end(), has_shapes);
      fits = fits && found != modules.end();
      if (found == modules.end()) continue;
      partners[i] = *found;
      modules.erase(found);
    }
    exact = modules.empty();
    possible = fits && !against_numbers() && !passes_over(modules, layers);
  }

  auto merit() const { return std::tuple(possible, all_named, fits, exact); }

  Modules partners;       // one for each layer, or null
  bool possible = true;   // Each layer that is loaded has a module, and numbered modules keep their order.
  bool all_named = true;  // Each such layer's module has the layer's name.
  bool fits = true;       // The shapes agree.
  bool exact = true;      // The layers and the modules run out together.

 private:
  /// Whether the numbers put more of the `unused` modules before a used one than skipped layers account for. The file
  /// is then from a deeper network, such as ResNet-34 for ResNet-18.
  bool passes_over(const Modules& unused, const Modules& layers) const {
    const auto comes_early = [&](const Module* module) {
      return std::any_of(partners.begin(), partners.end(), [&](const Module* used) {
        return used != nullptr && numbered_apart(module->name, used->name) && natural_less(module->name, used->name);
      });
    };
    const auto is_skipped = [](const Module* layer) { return layer->skipped; };
    const auto last_loaded = std::find_if_not(layers.rbegin(), layers.rend(), is_skipped);
    return std::count_if(unused.begin(), unused.end(), comes_early) >
           std::count_if(last_loaded, layers.rend(), is_skipped);
  }

  /// Names can be equal by chance, if one of two sequences has more layers without parameters, such as dropout.
  bool against_numbers() const {
    for (auto late = partners.begin(); late != partners.end(); ++late) {
      for (auto early = partners.begin(); *late != nullptr && early != late; ++early) {
        if (*early != nullptr && numbered_apart((*early)->name, (*late)->name) &&
            natural_less((*late)->name, (*early)->name))
          return true;
      }
    }
    return false;
  }
};

struct ChosenPairing {
  Modules partners;
  bool has_rival;  // Another pairing is possible, and neither the names nor the counts rule it out.
};

/// `blocks` has, for each layer, the block of the previous layer's module, if that is known.
inline ChosenPairing choose_pairing(const Modules& layers, const Modules& modules,
                                    const std::vector<std::optional<std::string>>& blocks) {
  const std::vector<Pairing> ways{{layers, modules, true, false},
                                  {layers, modules, true, true},
                                  {layers, modules, false, false},
                                  {layers, modules, false, true}};
  const Pairing& best = *std::max_element(ways.begin(), ways.end(),
                                          [](const Pairing& a, const Pairing& b) { return a.merit() < b.merit(); });
  if (const Pairing by_shape(layers, modules, blocks); !(best.possible && best.fits) && by_shape.possible)
    return {by_shape.partners, false};
  const auto is_rival = [&](const Pairing& way) { return way.possible && way.partners != best.partners; };
  return {best.partners, !best.all_named && !best.exact && std::any_of(ways.begin(), ways.end(), is_rival)};
}

}  // namespace millrace::detail
