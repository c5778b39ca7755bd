#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <millrace/interop/pytorch_layout.hpp>
#include <millrace/io/safetensors.hpp>
#include <millrace/model/any_model.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::detail {

/// The tensors of a PyTorch state dict, by their names. For a model with attention, the tensors that transformers keep
/// in ways of their own become modules like Millrace's layers.
class StateDict {
 public:
  /// The values of `parts`, one after another, from the element `start` on.
  struct Entry {
    Shape shape;
    std::vector<const StoredTensor*> parts;
    Index start = 0;
    const StoredTensor* added = nullptr;  // The first values of this tensor are added to them.
  };

  [[gnu::cold]] StateDict(const SafetensorsFile& file, const AnyModel& model)
      : file_(file), is_double_(model.is_double()), has_attention_(has_attention(model.lowered())) {
    for (const StoredTensor& tensor : file.tensors()) {
      if (own_name(tensor.name) != "num_batches_tracked") entries_[tensor.name] = {tensor.shape, {&tensor}};
    }
    if (!has_attention_) return;
    for (const StoredTensor& tensor : file.tensors()) {
      if (entries_.contains(tensor.name)) adapt(tensor);
    }
    const std::vector<BoundLayer>& layers = model.lowered().layers;
    for (LayerId id = 0; id < layers.size(); ++id) {
      const ParameterInfo* table = model.parameter_table().find(model.layers()[id].path + ".weight");
      if (layers[id].role.kind == LayerKind::positions && table != nullptr && table->shape.rank() == 3)
        arrange_in_grid(table->shape);
    }
  }

  const std::filesystem::path& path() const { return file_.path(); }
  const std::map<std::string, Entry>& entries() const { return entries_; }

  bool is_for_attention() const { return has_attention_; }

  Tensor<double> read(const std::string& name) const {
    if (!entries_.contains(name)) return decoded(file_.at(name));  // which names the missing tensor
    const Entry& entry = entries_.at(name);
    std::vector<double> all;
    for (const StoredTensor* part : entry.parts) {
      const Tensor<double> values = decoded(*part);
      all.insert(all.end(), values.begin(), values.end());
    }
    Tensor<double> tensor(entry.shape, std::span<const double>(all).subspan(to_size(entry.start)));
    const Tensor<double> added = entry.added != nullptr ? decoded(*entry.added) : Tensor<double>();
    for (std::size_t i = 0; i < std::min(added.size(), tensor.size()); ++i) tensor[i] += added[i];
    return tensor;
  }

 private:
  static bool has_attention(const Graph& graph) {
    return std::any_of(graph.layers.begin(), graph.layers.end(),
                       [](const BoundLayer& layer) { return layer.role.kind == LayerKind::attention; });
  }

  Tensor<double> decoded(const StoredTensor& stored) const {
    return is_double_ ? decode_doubles(stored, path()) : converted<double>(decode_floats(stored, path()));
  }

  void adapt(const StoredTensor& tensor) {
    const std::string_view module = owner_of(tensor.name);
    const std::string_view own = own_name(tensor.name);
    const Shape& shape = tensor.shape;
    if (own == "mask_token") {  // It serves only in pretraining.
      entries_.erase(tensor.name);
    } else if (own == "in_proj_weight" || own == "in_proj_bias") {
      rename(tensor, tensor_name(tensor_name(module, "in_proj"), own.substr(own.rfind('_') + 1)), shape);
    } else if (own == "lambda1" || own == "gamma") {
      rename(tensor, tensor_name(module, "weight"), shape);
    } else if (own == "cls_token" || own == "class_token") {
      rename(tensor, token_ = tensor.name + ".token", {shape.elements()});
    } else if (own.starts_with("pos") && shape.rank() > 1) {
      rename(tensor, positions_ = tensor.name + ".weight",
             shape.rank() == 3 && shape[0] == 1 ? shape.unstacked() : shape);
    } else {
      join_projections(module, own, {"query", "key", "value"});
      join_projections(module, own, {"q_proj", "k_proj", "v_proj"});
    }
  }

  void rename(const StoredTensor& tensor, const std::string& name, const Shape& shape) {
    if (entries_.try_emplace(name, Entry{shape, {&tensor}}).second) entries_.erase(tensor.name);
  }

  /// Makes one dense layer of three, if `module` is the first of them.
  void join_projections(std::string_view module, std::string_view own, const std::array<const char*, 3>& names) {
    if (own_name(module) != names[0]) return;
    const auto sibling = [&](const char* name) { return tensor_name(tensor_name(owner_of(module), name), own); };
    Entry joined{file_.at(sibling(names[0])).shape, {}};
    for (const char* name : names) {
      const StoredTensor* part = file_.find(sibling(name));
      if (part == nullptr || part->shape != joined.shape || part->shape.rank() == 0) return;
      joined.parts.push_back(part);
    }
    joined.shape[0] *= 3;
    if (!entries_.try_emplace(sibling("in_proj"), joined).second) return;
    for (const StoredTensor* part : joined.parts) entries_.erase(part->name);
  }

  /// A vision transformer lists its patches' positions row by row, perhaps after one for its class token. That one is
  /// always added to the token, so it becomes a part of the token.
  void arrange_in_grid(const Shape& grid) {
    if (!entries_.contains(positions_)) return;
    Entry& table = entries_.at(positions_);
    if (table.shape == Shape{grid[0] * grid[1] + 1, grid[2]} && entries_.contains(token_)) {
      entries_.at(token_).added = table.parts[0];
      table.start = grid[2];
    } else if (table.shape != Shape{grid[0] * grid[1], grid[2]} && table.shape.rank() == 2) {
      fail_file(path(), "its positions ", table.parts[0]->name, " are ", table.shape,
                ", which do not suit the model's grid of ", grid,
                "; give LearnedPositions2d the file's rows and columns, which it resizes to each image");
    }
    if (table.shape.rank() == 2) table.shape = grid;
  }

  const SafetensorsFile& file_;
  bool is_double_;
  bool has_attention_;
  std::map<std::string, Entry> entries_;
  std::string token_;  // These two are names of entries, or empty.
  std::string positions_;
};

}  // namespace millrace::detail
