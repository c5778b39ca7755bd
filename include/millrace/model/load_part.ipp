#pragma once

#include <algorithm>
#include <charconv>
#include <map>
#include <millrace/model/load_part.hpp>
#include <millrace/model/model_file.hpp>
#include <millrace/model/option_checks.hpp>
#include <numeric>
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
      if (same == size_ && (starts.empty() || !shares_with_found(first))) {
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

  const std::vector<ListedLayer>& whole_network() const { return all_; }

  /// Which of the network's `count` inputs a layer gets as they are. A position alternates between a layer's number and
  /// the name of one of its branches. On the way to the layer, only `Each` and `Select` may have touched the inputs.
  [[gnu::cold]] std::vector<std::size_t> inputs_of(const ListedLayer& layer, std::size_t count) const {
    std::vector<std::size_t> inputs(count);
    std::iota(inputs.begin(), inputs.end(), 0);
    const auto keep = [&](std::size_t one) {
      inputs = one < inputs.size() ? std::vector{inputs[one]} : decltype(inputs)();
    };
    constexpr std::string_view select = "Select(";
    std::string branch;
    for (std::string_view rest = layer.path;;) {
      const std::string_view number = take_word(rest);
      for (std::size_t earlier = 0; earlier < number_in(number); ++earlier) {
        const std::string_view name = name_at(text(branch, earlier));
        if (!name.starts_with(select)) return {};
        keep(number_in(name.substr(select.size())));
      }
      if (rest.empty()) return inputs;
      const std::string_view inner = take_word(rest);
      if (name_at(text(branch, number)) == "Each") keep(number_in(inner));
      branch = text(branch, number, '.', inner, '.');
    }
  }

 private:
  /// Removes the text up to the first dot, and gives it.
  static std::string_view take_word(std::string_view& path) {
    const std::string_view word = path.substr(0, path.find('.'));
    path.remove_prefix(std::min(word.size() + 1, path.size()));
    return word;
  }

  static std::size_t number_in(std::string_view digits) {
    std::size_t number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    return number;
  }

  std::string_view name_at(const std::string& path) const {
    const auto found =
        std::find_if(all_.begin(), all_.end(), [&](const ListedLayer& layer) { return layer.path == path; });
    return found != all_.end() ? found->name : std::string_view();
  }

  /// Whether the layers from `first` on are only a further use of those that were found before.
  bool shares_with_found(std::size_t first) const {
    const auto have_one_owner = [](const ListedLayer& a, const ListedLayer& b) { return a.owner == b.owner; };
    const std::span<const ListedLayer> found = layers();
    return std::equal(found.begin(), found.end(), all_.begin() + to_index(first), have_one_owner);
  }

  std::vector<ListedLayer> all_;
  std::size_t size_;
  std::size_t first_ = 0;
};

/// For each of a model's inputs that a part reads, the input that the part reads in the source. A further use of shared
/// layers counts too, so both of twin towers' inputs are there.
[[gnu::cold]] inline std::map<std::size_t, std::size_t> paired_inputs(const PartInNetwork& to, std::size_t inputs_here,
                                                                      const PartInNetwork& from,
                                                                      std::size_t inputs_there) {
  std::map<std::size_t, std::size_t> pairs;
  for (std::size_t i = 0; i < to.layers().size(); ++i) {
    const std::vector<std::size_t> there = from.inputs_of(from.layers()[i], inputs_there);
    for (const ListedLayer& use : to.whole_network()) {
      if (there.empty() || use.owner != to.layers()[i].owner) continue;
      const std::vector<std::size_t> here = to.inputs_of(use, inputs_here);
      for (std::size_t k = 0; here.size() == there.size() && k < here.size(); ++k) {
        if (&use == &to.layers()[i] || !pairs.contains(here[k])) pairs[here[k]] = there[k];
      }
    }
  }
  return pairs;
}

/// Where a part's values come from.
struct PartSource {
  std::vector<std::string> layers;
  ModelOptions options;
  FunctionRef<bool(const std::string& name)> has;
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
      if (info.name.substr(0, dot) != layer.owner && info.name.substr(0, dot) != layer.path) continue;
      // A later use of a shared layer may have tensors of its own, such as a bias.
      const std::string own = from.layers()[i].path + info.name.substr(dot);
      const Tensor<double>& values = copied[info.name] =
          source.read(source.has(own) ? own : from.layers()[i].owner + info.name.substr(dot));
      if (values.shape() == info.shape) continue;
      fail<ShapeError>("layer ", layer.path, ", ", layer.name, ", needs its ", info.name.substr(dot + 1), " as ",
                       info.shape, ", but that of layer ", from.layers()[i].path, " in the source is ", values.shape(),
                       "; give the part the same input in both");
    }
  }
  if (copied.empty()) fail("the part has no parameters to load");

  for (const auto& [here, there] :
       paired_inputs(to, model.number_of_inputs(), from, source.options.other_inputs.size() + 1)) {
    model.set_scaling(scaling_in(source.options, there), here);
    model.input_type(here).trained = source.input_type(there);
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
  const auto has = [&](const std::string& name) { return source.parameter_table().find(name) != nullptr; };
  const auto read = [&](const std::string& name) { return source.read_parameter(name); };
  const auto input_type = [&](std::size_t input) { return source.input_type(input).trained; };
  copy_from(model, {layer_list(source.layers()), source.options(), has, read, input_type}, part, options);
}

MILLRACE_API void copy_part(AnyModel& model, const std::filesystem::path& file, const std::vector<std::string>& part,
                            const PartOptions& options) {
  const ModelFile saved(file);
  const auto has = [&](const std::string& name) { return saved.has_tensor(name); };
  const auto read = [&](const std::string& name) { return saved.values_for(model, name); };
  const auto input_type = [&](std::size_t input) { return std::string(saved.input_type(input)); };
  copy_from(model, {saved.layers(), saved.options(), has, read, input_type}, part, options);
}

}  // namespace millrace::detail
