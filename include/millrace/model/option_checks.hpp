#pragma once

#include <cmath>
#include <millrace/core/names.hpp>
#include <millrace/core/utf8.hpp>
#include <millrace/core/warning.hpp>
#include <millrace/model/model_options.hpp>
#include <millrace/nn/layer.hpp>
#include <string>
#include <vector>

// Checks of a model's options against its network.
namespace millrace::detail {

/// What to do about a sample that does not match the declared input.
inline const char* cure_for(const Shape& declared, const Shape& given) {
  if (given.rank() > 1 && declared.matches(given.unstacked())) return "; for a batch, use predict_batch";
  if (given.rank() < 2 || given.rank() != declared.rank()) return "";
  Shape channels_last = given.unstacked();
  channels_last.push_back(given[0]);
  if (declared.matches(channels_last)) {
    if (given.rank() == 4) return "; channels come last, so transpose({1, 2, 3, 0}) it";
    return given.rank() == 3 ? "; channels come last, so transpose({1, 2, 0}) it"
                             : "; channels come last, so transpose it";
  }
  return given.rank() >= 3 && given.back() == declared.back() ? "; resize it" : "";
}

/// Checks a sample's shape against the declared input. The axis of a single channel may be left out, and is added.
inline Shape checked_sample_shape(const Shape& declared, Shape given, const std::string& input) {
  const Shape original = given;
  if (given.rank() + 1 == declared.rank() && declared.back() == 1) given.push_back(1);
  if (!declared.matches(given) || given.elements() <= 0) {
    fail<ShapeError>("the model's ", input, " is ", declared, ", but it was given a sample of shape ", original,
                     given.elements() > 0 ? cure_for(declared, original) : "");
  }
  return given;
}

inline Shapes checked_sample_shapes(const Shapes& declared, Shapes given) {
  for (std::size_t k = 0; k < declared.size(); ++k)
    given[k] = checked_sample_shape(declared[k], given[k], declared.size() == 1 ? "input" : text("input ", k));
  return given;
}

/// Model files and exports hold only UTF-8, and it would be too late to find that out after the training.
inline std::string storable(const std::string& words, const char* what) {
  if (is_utf8(words)) return words;
  std::string converted = as_utf8(words);
  warn("name-encoding", what, " \"", words, "\" is not UTF-8, so it is read as Windows-1252: \"", converted,
       "\"; give it as UTF-8");
  return converted;
}

inline std::vector<Extent> checked_widths(const ModelOptions& options, std::size_t wanted) {
  std::vector<Extent> widths = options.widths;
  if (widths.size() + 1 == wanted && !options.class_names.empty()) widths.emplace_back(options.class_names.size());
  if (widths.size() != wanted) {
    fail<ShapeError>("the network has ", wanted, " layer(s) of dynamic width, but the model's options give ",
                     widths.size(), " width(s); set .widths or .class_names, or load a saved model");
  }
  for (const Index width : widths) check_option(width > 0, "a layer's width", width, "positive");
  return widths;
}

inline void check_class_names(const std::vector<std::string>& names, const Shapes& outputs) {
  const Shape& output = outputs[0];
  const Index classes = output.back() == 1 ? 2 : output.back();  // a single score stands for two classes
  if (!names.empty() && to_index(names.size()) != classes) {
    fail<ShapeError>("there are ", names.size(), " class names, but the network's ", outputs.size() > 1 ? "first " : "",
                     "output, ", output, ", is for ", classes, " classes",
                     outputs.size() > 1 ? "; put the output for those classes first" : "");
  }
}

inline void check_scaling(const InputScaling& scaling, Index channels) {
  check_option(std::isfinite(scaling.divisor) && scaling.divisor >= 0, "the input's divisor", scaling.divisor,
               "positive, or 0 for the default");
  for (const double mean : scaling.mean) check_option(std::isfinite(mean), "an input mean", mean, "finite");
  for (const double deviation : scaling.deviation) {
    check_option(std::isfinite(deviation) && deviation > 0, "an input deviation", deviation, "positive");
  }
  for (const std::size_t count : {scaling.mean.size(), scaling.deviation.size()}) {
    if (count > 1 && channels != dynamic && count != to_size(channels)) {
      fail<ShapeError>("the input scaling is for ", count, " channels, but the input has ", channels);
    }
  }
}

/// Checks the options that must suit the network's ends.
inline void check_ends(const ModelOptions& options, const Blueprint& network) {
  for (std::size_t k = 0; k < network.inputs.size(); ++k)
    check_scaling(scaling_in(options, k), network.inputs[k].back());
  check_class_names(options.class_names, network.outputs);
}

}  // namespace millrace::detail
