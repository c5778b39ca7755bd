#pragma once

#include <concepts>
#include <cstddef>
#include <millrace/inspect/inspection.hpp>
#include <millrace/model/prediction_lock.hpp>
#include <string>

// A look inside a model, for one sample. A sample is a `Tensor`, or a `std::tuple` for several inputs. Every layer
// behaves as it does at inference: there is no dropout, and batch norms use their running statistics.
namespace millrace {

/// What `grad_cam` explains, and at which layer.
struct GradCamOptions {
  ScoreOptions score{};  ///< by default, the highest score of the first output
  /// A position in the summary. The default is the last layer with pixels between the input and the score.
  std::string layer{};
};

/// What `occlusion_map` explains, and the patch that it moves over the input.
struct OcclusionOptions {
  ScoreOptions score{};  ///< by default, the highest score of the first output
  Extent size = 0;       ///< the side of the patch. By default it is a quarter of the input's longer side.
  Extent stride = 0;     ///< by default, half the patch's side
};

namespace detail {

/// Turns the gradient of an input after scaling into that of the stored values in `batch`, a batch of one.
Tensor<double> raw_gradient(const AnyModel& model, Tensor<double> scaled, const AnyViews& batch, std::size_t input);

/// The value that Grad-CAM looks at. If there is none, the first function gives `none`, and the second throws.
ValueId find_grad_cam_value(const AnyModel& model, const GradCamOptions& options);
ValueId grad_cam_value(const AnyModel& model, const GradCamOptions& options);

Tensor<float> grad_cam_of(const Inspection& inspection, const Shape& input);

/// Runs a batch, and gives the output that the options choose.
using OutputOf = FunctionRef<Tensor<double>(const AnyViews& batch)>;

Tensor<float> occlusion_of(const AnyModel& model, const AnyViews& sample, OutputOf run,
                           const OcclusionOptions& options);

template <class Model, class Sample>
auto accepted_sample(Model& model, const Sample& sample) {
  const auto batch = Model::batch_of_one(sample);
  model.accept(batch.values, Mode::inference);
  return batch;
}

}  // namespace detail

/// The output of the layer at a position of the summary, such as "7" or "3.body.1".
template <std::floating_point Result = float, class Model, class Sample>
Tensor<Result> activations(Model& model, const Sample& sample, const std::string& layer) {
  const auto lock = detail::lock_for_prediction(model);
  const auto batch = detail::accepted_sample(model, sample);
  return detail::converted<Result>(detail::inspect(model, batch, detail::value_at(model, layer), nullptr).activations);
}

/// The gradient of a score with respect to an input's stored values, before any scaling. It has the input's shape.
template <std::floating_point Result = float, class Model, class Sample>
Tensor<Result> input_gradient(Model& model, const Sample& sample, const ScoreOptions& options = {}) {
  const auto lock = detail::lock_for_prediction(model);
  const auto batch = detail::accepted_sample(model, sample);
  return detail::converted<Result>(detail::raw_gradient(
      model, detail::inspect(model, batch, detail::none, &options).scaled_input_gradient, batch.values, options.input));
}

/// Grad-CAM (Selvaraju and others, 2017): which pixels of a layer's activations raise a score. The map is enlarged
/// bilinearly to the input's height x width, or a signal's length, and scaled so that its peak is 1. `overlay` draws
/// it.
template <class Model, class Sample>
Tensor<float> grad_cam(Model& model, const Sample& sample, const GradCamOptions& options = {}) {
  const auto lock = detail::lock_for_prediction(model);
  const auto batch = detail::accepted_sample(model, sample);
  return detail::grad_cam_of(detail::inspect(model, batch, detail::grad_cam_value(model, options), &options.score),
                             model.input_shape(options.score.input));
}

/// How much a score falls when a patch of the input is replaced by the input's mean colour. Each pixel of the map,
/// which is shaped like that of `grad_cam`, has the mean over the patches that cover it.
template <class Model, class Sample>
Tensor<float> occlusion_map(Model& model, const Sample& sample, const OcclusionOptions& options = {}) {
  const auto lock = detail::lock_for_prediction(model);
  const auto batch = detail::accepted_sample(model, sample);
  const auto run = [&](const detail::AnyViews& inputs) {
    const auto outputs = model.run_forward({inputs, batch.scalers}, Mode::inference);
    return detail::converted<double>(download(model.backend(), outputs[options.score.output]));
  };
  return detail::occlusion_of(model, batch.values, run, options);
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/inspect/maps.ipp>
#endif
