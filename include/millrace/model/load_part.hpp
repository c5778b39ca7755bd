#pragma once

#include <filesystem>
#include <millrace/model/any_model.hpp>
#include <string>
#include <utility>
#include <vector>

// A part of a network is any type of layers, such as an encoder's `Sequential`. It is found in a model by its layers'
// names, which hold their sizes and options.
namespace millrace {

/// Where a part starts, as a position in the summary. That is needed only if a network has the part more than once.
struct PartOptions {
  std::string from{};  ///< in the source
  std::string to{};    ///< in the model that is loaded
};

namespace detail {

template <class... Layers>
std::vector<std::string> layer_names(TypeList<Layers...> /*layers*/) {
  return {Layers::name()...};
}

/// The positions of a part's layers in a model.
std::vector<std::string> find_part(const AnyModel& model, const std::vector<std::string>& part,
                                   const std::string& start);

void copy_part(AnyModel& model, const AnyModel& source, const std::vector<std::string>& part,
               const PartOptions& options);
void copy_part(AnyModel& model, const std::filesystem::path& file, const std::vector<std::string>& part,
               const PartOptions& options);

}  // namespace detail

/// Copies the parameters and statistics of the layers `Part` into a built model, from another model or from a file that
/// `save` wrote. If the part reads an input in both, that input's scaling is copied too. If it throws, the model is as
/// it was.
template <class Part>
void load_part(detail::AnyModel& model, const detail::AnyModel& source, const PartOptions& options = {}) {
  detail::copy_part(model, source, detail::layer_names(detail::layers_of<Part>()), options);
}

template <class Part>
void load_part(detail::AnyModel& model, const std::filesystem::path& file, const PartOptions& options = {}) {
  detail::copy_part(model, file, detail::layer_names(detail::layers_of<Part>()), options);
}

/// Adds `factor` for the layers `Part` to a built model's `layer_rates`. `start` is as in `PartOptions`.
template <class Part>
void set_part_rate(detail::AnyModel& model, double factor, const std::string& start = {}) {
  std::vector<LayerRate> rates = model.options().layer_rates;
  for (std::string& position : detail::find_part(model, detail::layer_names(detail::layers_of<Part>()), start))
    rates.push_back({std::move(position), factor});
  model.set_layer_rates(std::move(rates));
}

/// `set_part_rate` with the factor 0.
template <class Part>
void freeze(detail::AnyModel& model, const std::string& start = {}) {
  set_part_rate<Part>(model, 0, start);
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/model/load_part.ipp>
#endif
