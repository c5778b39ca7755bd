#pragma once

#include <concepts>
#include <millrace/backend/buffer.hpp>
#include <millrace/model/any_model.hpp>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

/// The model's outputs for samples that are stacked along a first axis. `Result` is as for `predict`.
template <std::floating_point Result = float, class Model, class Stored>
Tensor<Result> predict_batch(Model& model, const Tensor<Stored>& samples) {
  return detail::converted<Result>(download(model.backend(), model.forward(samples)));
}

/// The model's output for one sample. `predict<double>` keeps the digits of a model in `Fp64`.
template <std::floating_point Result = float, class Model, class Stored>
Tensor<Result> predict(Model& model, Tensor<Stored> sample) {
  sample.reshape(sample.shape().stacked(1));
  Tensor<Result> output = predict_batch<Result>(model, sample);
  output.reshape(output.shape().unstacked());
  return output;
}

/// A classifier's likeliest class.
struct ClassPrediction {
  Index label = 0;
  std::string name{};  ///< the model's name for the class, or else the label
  double probability = 0;
  std::vector<double> probabilities{};  ///< of all the classes, by their labels
};

namespace detail {

ClassPrediction class_of_scores(const Tensor<double>& scores, const std::vector<std::string>& class_names);

/// Undoes the model's last layer first, if that is a softmax or a sigmoid.
ClassPrediction class_of_output(const AnyModel& model, Tensor<double> output);

}  // namespace detail

/// What one sample's raw scores mean. A single score, as `BinaryCrossEntropy` takes it, stands for the classes 0 and 1.
template <std::floating_point T>
ClassPrediction class_of(const Tensor<T>& scores, const std::vector<std::string>& class_names = {}) {
  return detail::class_of_scores(detail::converted<double>(scores), class_names);
}

/// `class_of` a model's output for one sample, with its class names. A last `Softmax` or `Sigmoid` is not applied
/// twice.
template <class Model, class Stored>
ClassPrediction predict_class(Model& model, Tensor<Stored> sample) {
  return detail::class_of_output(model, predict<double>(model, std::move(sample)));
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/model/predict.ipp>
#endif
