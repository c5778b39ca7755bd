#pragma once

#include <algorithm>
#include <map>
#include <millrace/model/load_part.hpp>
#include <millrace/model/model_file.hpp>
#include <millrace/model/option_checks.hpp>
#include <optional>
#include <span>

namespace millrace::detail {

/// A line of `layer_list`.
struct ListedLayer {
  explicit ListedLayer(std::string_view line) {
    const std::size_t space = std::min(line.find(' '), line.size());
    const std::size_t marker = std::min(line.rfind(shared_marker), line.size());
    path = line.substr(0, space);
    name = line.substr(0, marker).substr(std::min(space + 1, marker));
    owner = marker < line.size() ? line.substr(marker + shared_marker.size()) : path;
  }

  std::string path;
  std::string name;
  std::string owner;  // the position that its parameters are named after
};

/// A part's layers in a network.
class PartInNetwork {
 public:
  /// `network` and `option` are for messages.
  [[gnu::cold]] PartInNetwork(const std::vector<std::string>& lines, const std::vector<std::string>& part,
                              const std::string& start, const char* network, const char* option)
      : all_(lines.begin(), lines.end()), size_(part.size()) {
    if (part.empty()) fail("the part has no layers");
    std::vector<std::string> starts;
    std::size_t longest = 0;
    std::string difference = text("it has no layer ", part[0], start.empty() ? "" : " at " + start);
    for (std::size_t first = 0; first < all_.size(); ++first) {
      if (!start.empty() && !text(all_[first].path, '.').starts_with(start + '.')) continue;
      std::size_t same = 0;
      while (same < size_ && first + same < all_.size() && all_[first + same].name == part[same]) ++same;
      if (same == size_ && (starts.empty() || all_[first].owner != all_[first_].owner)) {
        if (starts.empty()) first_ = first;
        starts.push_back(all_[first].path);
      } else if (same < size_ && same > longest) {
        longest = same;
        difference = text("after layer ", all_[first + same - 1].path, " it has ",
                          first + same < all_.size() ? all_[first + same].name : "no more layers",
                          " where the part has ", part[same]);
      }
    }
    if (starts.empty()) fail(network, " does not have the part: ", difference);
    if (starts.size() > 1)
      fail(network, " has the part at the layers ", abridged(starts), "; choose one with ", option);
  }

  std::span<const ListedLayer> layers() const { return std::span(all_).subspan(first_, size_); }

  /// The input that the part's first layer reads, if it reads one. A position alternates between a layer's number and a
  /// branch's name, and the layer reads an input if it is the first in each of its branches.
  [[gnu::cold]] std::optional<std::size_t> input() const {
    std::size_t input = 0;
    const std::string& path = all_[first_].path;
    for (std::size_t at = 0;;) {
      if (path.compare(at, 2, "0.") != 0) return path.substr(at) == "0" ? std::optional(input) : std::nullopt;
      const std::size_t branch_end = path.find('.', at + 2);
      if (branch_end == std::string::npos) return std::nullopt;
      const auto is_each = [&](const ListedLayer& layer) {
        return layer.name == "Each" && layer.path == path.substr(0, at + 1);
      };
      if (std::any_of(all_.begin(), all_.end(), is_each)) input = static_cast<std::size_t>(path[at + 2] - '0');
      at = branch_end + 1;
    }
  }

 private:
  std::vector<ListedLayer> all_;
  std::size_t size_;
  std::size_t first_ = 0;
};

/// Whether an input goes straight into a later use of the layer at `owner`, as the second of twin towers' inputs does.
inline bool feeds_shared_use(const AnyModel& model, std::size_t input, const std::string& owner) {
  const Graph& graph = model.lowered();
  return std::any_of(graph.forward.begin(), graph.forward.end(), [&](const Operation& operation) {
    return operation.inputs[0] == graph.inputs[input] && model.layers()[operation.layer].shares_with == owner;
  });
}

/// Where a part's values come from.
struct PartSource {
  std::vector<std::string> layers;
  ModelOptions options;
  FunctionRef<Tensor<double>(const std::string& name)> read;
  FunctionRef<std::string(std::size_t input)> input_type;
};

[[gnu::cold]] inline void copy_from(AnyModel& model, const PartSource& source, const std::vector<std::string>& part,
                                    const PartOptions& options) {
  const PartInNetwork from(source.layers, part, options.from, "the source", ".from");
  const PartInNetwork to(layer_list(model.layers()), part, options.to, "the model", ".to");
  std::map<std::string, Tensor<double>> copied;
  for (const ParameterInfo& info : model.parameter_table()) {
    const std::size_t dot = info.name.rfind('.');
    for (std::size_t i = 0; i < part.size(); ++i) {
      const ListedLayer& layer = to.layers()[i];
      if (info.name.substr(0, dot) != layer.owner) continue;
      const Tensor<double>& values = copied[info.name] = source.read(from.layers()[i].owner + info.name.substr(dot));
      if (values.shape() == info.shape) continue;
      fail<ShapeError>("layer ", layer.path, ", ", layer.name, ", needs its ", info.name.substr(dot + 1), " as ",
                       info.shape, ", but that of layer ", from.layers()[i].path, " in the source is ", values.shape(),
                       "; give the part the same input in both");
    }
  }
  if (copied.empty()) fail("the part has no parameters to load");

  const std::optional<std::size_t> read_there = from.input();
  const std::optional<std::size_t> read_here = to.input();
  if (read_there && read_here && *read_there <= source.options.other_inputs.size()) {
    for (std::size_t i = 0; i < model.number_of_inputs(); ++i) {
      if (i != *read_here && !feeds_shared_use(model, i, to.layers()[0].owner)) continue;
      model.set_scaling(scaling_in(source.options, *read_there), i);
      model.input_type(i).trained = source.input_type(*read_there);
    }
  }
  for (const auto& [name, values] : copied) model.write_parameter(name, values);
}

MILLRACE_API std::vector<std::string> find_part(const AnyModel& model, const std::vector<std::string>& part,
                                                const std::string& start) {
  const PartInNetwork found(layer_list(model.layers()), part, start, "the model", "its position");
  std::vector<std::string> positions;
  for (const ListedLayer& layer : found.layers()) positions.push_back(layer.path);
  return positions;
}

MILLRACE_API void copy_part(AnyModel& model, const AnyModel& source, const std::vector<std::string>& part,
                            const PartOptions& options) {
  const auto read = [&](const std::string& name) { return source.read_parameter(name); };
  const auto input_type = [&](std::size_t input) { return source.input_type(input).trained; };
  copy_from(model, {layer_list(source.layers()), source.options(), read, input_type}, part, options);
}

MILLRACE_API void copy_part(AnyModel& model, const std::filesystem::path& file, const std::vector<std::string>& part,
                            const PartOptions& options) {
  const ModelFile saved(file);
  const auto read = [&](const std::string& name) { return saved.values_for(model, name); };
  const auto input_type = [&](std::size_t input) { return std::string(saved.input_type(input)); };
  copy_from(model, {saved.layers(), saved.options(), read, input_type}, part, options);
}

}  // namespace millrace::detail
