#pragma once

#include <algorithm>
#include <charconv>
#include <map>
#include <millrace/backend/cpu/cpu.hpp>
#include <millrace/evaluation/measure_scaling.hpp>
#include <millrace/model/model.hpp>
#include <millrace/networks/shallow.hpp>
#include <millrace/series/delayed.hpp>
#include <string>
#include <vector>

namespace millrace {

/// A time-delay, NAR or NARX network, according to its delays, which are saved with it.
template <Backend B = Cpu>
using SeriesModel = Model<Input<dynamic>, FitNet<>, B, Fp64>;

/// The network that `series_model` builds.
struct SeriesOptions {
  Extent hidden = 10;  ///< the units in the hidden layer
  /// How the inputs and the targets are scaled. By default, all the samples are measured.
  ScalingOptions scaling{.method = ScalingMethod::min_max, .samples = 0};
  Seed seed = 0;  ///< decides the first weights
};

/// The `notes` that tell `simulate`, `forecast` and `Predictor` a model's delays, for a network of your own.
inline std::map<std::string, std::string> delay_notes(const Delayed& samples) {
  const Delays& delays = samples.delay_line().delays;
  return {{"input_delays", detail::joined(delays.inputs, " ")},
          {"feedback_delays", detail::joined(delays.feedback, " ")}};
}

/// Builds a model for the delays of `samples`. Its scaling is measured on `fit`, the training part of the samples.
template <Indexed Part, Backend B = Cpu>
SeriesModel<B> series_model(const Delayed& samples, const Part& fit, const SeriesOptions& options = {},
                            const B& backend = B()) {
  SeriesModel<B> model({.seed = options.seed,
                        .input = {samples.delay_line().features()},
                        .widths = {options.hidden, samples.delay_line().outputs},
                        .notes = delay_notes(samples)},
                       backend);
  fit_scaling(model, fit, options.scaling);
  return model;
}

/// Builds the model for the case that all the samples are for training.
template <Backend B = Cpu>
SeriesModel<B> series_model(const Delayed& samples, const SeriesOptions& options = {}, const B& backend = B()) {
  return series_model(samples, samples, options, backend);
}

namespace detail {

inline std::vector<Index> noted_delays(const ModelOptions& options, const std::string& key) {
  const auto note = options.notes.find(key);
  if (note == options.notes.end())
    fail("the model has no delays; make it with series_model, or give it delay_notes as its notes");
  std::vector<Index> delays;
  for (const char *at = note->second.data(), *end = at + note->second.size(); at < end; ++at) {
    const auto parsed = std::from_chars(at, end, delays.emplace_back());
    if (parsed.ec != std::errc())
      fail("the model's note ", key, " is \"", note->second, "\", which is no list of delays");
    at = parsed.ptr;
  }
  return delays;
}

template <class Model>
DelayLine delay_line_of(const Model& model) {
  const Delays delays{noted_delays(model.options(), "input_delays"), noted_delays(model.options(), "feedback_delays")};
  const Index features = model.input_shape().elements();
  const Index outputs = model.output_shape().elements();
  const Index of_inputs = std::max<Index>(features - std::ssize(delays.feedback) * outputs, 0);
  DelayLine line(delays, delays.inputs.empty() ? 0 : of_inputs / std::ssize(delays.inputs), outputs);
  if (line.features() != features) fail<ShapeError>("the model's delays do not fit its input of ", model.input_shape());
  return line;
}

}  // namespace detail
}  // namespace millrace
