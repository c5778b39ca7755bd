#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <millrace/backend/buffer.hpp>
#include <millrace/core/stack.hpp>
#include <millrace/model/model_core.hpp>
#include <millrace/model/prediction_lock.hpp>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace millrace {

namespace detail {

/// The class with the highest of some raw scores. A single score is for class 1, which wins if the score is positive.
inline Index best_label(const float* scores, Index classes) {
  return classes == 1 ? Index{scores[0] > 0} : std::max_element(scores, scores + classes) - scores;
}

/// A `Tensor` for a model with one output, and a `std::array` of them for several.
template <class Result, class Model>
auto predicted(Model& model, const InputBatch<typename Model::Scalar, typename Model::BackendType>& batch,
               bool as_one_sample) {
  const auto lock = lock_for_prediction(model);
  const auto outputs = model.run_forward(batch, Mode::inference);
  return one_or_array<Model::output_count>([&](std::size_t k) {
    Tensor<Result> output = converted<Result>(download(model.backend(), outputs[k]));
    if (as_one_sample) output.reshape(output.shape().unstacked());
    return output;
  });
}

}  // namespace detail

/// The model's outputs for samples that are stacked along a first axis, and perhaps padded. `Result` is as for
/// `predict`.
template <std::floating_point Result = float, class Model, class Stored>
auto predict_batch(Model& model, const Tensor<Stored>& samples) {
  return detail::predicted<Result>(model, Model::erased(samples), false);
}

/// The model's output for each of some sequences of any lengths, which run as one padded batch. For several outputs,
/// the result is a `std::array` of such vectors.
template <std::floating_point Result = float, class Model, class Stored>
auto predict_batch(Model& model, const std::vector<Tensor<Stored>>& sequences) {
  const auto differ = [](const Tensor<Stored>& a, const Tensor<Stored>& b) { return a.shape() != b.shape(); };
  const bool needs_padding = std::adjacent_find(sequences.begin(), sequences.end(), differ) != sequences.end();
  const auto lock = detail::lock_for_prediction(model);
  const auto outputs =
      model.run_forward(Model::erased(needs_padding ? pad_sequences(sequences) : stack(sequences)), Mode::inference);
  return detail::one_or_array<Model::output_count>([&](std::size_t k) {
    const Tensor<Result> batch = detail::converted<Result>(download(model.backend(), outputs[k]));
    std::vector<Tensor<Result>> each(sequences.size());
    for (std::size_t i = 0; i < each.size(); ++i) each[i] = slice(batch, i);
    return each;
  });
}

/// The model's output for one sample, as a `Tensor`, or as a `std::array` of them if it has several outputs.
/// `predict<double>` keeps the digits of a model in `Fp64`.
template <std::floating_point Result = float, class Model, class Stored>
auto predict(Model& model, const Tensor<Stored>& sample) {
  return detail::predicted<Result>(model, Model::batch_of_one(sample), true);
}

/// The same two for a model with several inputs.
template <std::floating_point Result = float, class Model, class... Parts>
auto predict_batch(Model& model, const std::tuple<Parts...>& samples) {
  return detail::predicted<Result>(model, Model::erased(samples), false);
}

template <std::floating_point Result = float, class Model, class... Parts>
auto predict(Model& model, const std::tuple<Parts...>& sample) {
  return detail::predicted<Result>(model, Model::batch_of_one(sample), true);
}

/// A classifier's likeliest class.
struct ClassPrediction {
  Index label = 0;         ///< counted from 0
  std::string name{};      ///< the model's name for the class, or else the label
  double probability = 0;  ///< of that class, from 0 to 1
  std::vector<double>
      probabilities{};  ///< of all the classes, by their labels. A multi-label model's need not sum to 1.
};

namespace detail {

ClassPrediction class_of_scores(const Tensor<double>& scores, const std::vector<std::string>& class_names);

/// The raw scores behind one sample's values at an output, whose last layer may be a softmax or a sigmoid.
Tensor<double> raw_scores(const AnyModel& model, Tensor<double> values, std::size_t output);

ClassPrediction class_of_output(const AnyModel& model, Tensor<double> values, std::size_t output = 0);

template <class T, Backend B>
ClassPrediction predicted_class(ModelCore<T, B>& model, const InputBatch<T, B>& sample) {
  Tensor<double> output = converted<double>(download(model.backend(), model.run_forward(sample, Mode::inference)[0]));
  output.reshape(output.shape().unstacked());
  return class_of_output(model, std::move(output));
}

}  // namespace detail

/// What one sample's raw scores mean. A single score, as `BinaryCrossEntropy` takes it, stands for the classes 0 and 1.
template <std::floating_point T>
ClassPrediction class_of(const Tensor<T>& scores, const std::vector<std::string>& class_names = {}) {
  return detail::class_of_scores(detail::converted<double>(scores), class_names);
}

/// `class_of` a model's output for one sample, with its class names. A last `Softmax` or `Sigmoid` is not applied
/// twice. A model that was trained with `BinaryCrossEntropy` gives each label the sigmoid of its own score. With
/// several outputs, the first is the classes'.
template <class Model, class Stored>
ClassPrediction predict_class(Model& model, const Tensor<Stored>& sample) {
  const auto lock = detail::lock_for_prediction(model);
  return detail::predicted_class(model, Model::batch_of_one(sample));
}

template <class Model, class... Parts>
ClassPrediction predict_class(Model& model, const std::tuple<Parts...>& sample) {
  const auto lock = detail::lock_for_prediction(model);
  return detail::predicted_class(model, Model::batch_of_one(sample));
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/model/predict.ipp>
#endif
