#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <millrace/core/permutation.hpp>
#include <millrace/data/class_map.hpp>
#include <millrace/data/concepts.hpp>
#include <millrace/evaluation/predictions.hpp>
#include <millrace/inspect/maps.hpp>
#include <millrace/model/predict.hpp>
#include <string>
#include <vector>

namespace millrace::detail::html {

/// A sample and what the model gives at one output. Its types are erased, so that all models share the code that draws
/// it.
struct Prediction {
  std::string name;
  Tensor<float> input;   // the first that has the most axes. Bytes are divided by 255.
  Tensor<float> target;  // empty if the output has no target of its own
  bool has_labels;
  Tensor<float> output;
  bool is_multi_label;
};

/// A picture, and maps of where the model looks in it. The occlusion map may be empty.
struct Explanation {
  std::string name;
  Tensor<float> input;
  Tensor<float> grad_cam;
  Tensor<float> occlusion;
};

/// The position of the first part that has the most axes.
std::size_t leading_part(const AnyViews& parts);

/// An input as a `Prediction` holds it.
Tensor<float> shown_input(const AnyView& input);

/// Adds a prediction to the list of each output. `outputs` are those of a batch of one.
void add_predictions(const AnyModel& model, const std::string& name, const AnyViews& inputs, const AnyViews& targets,
                     const std::vector<Tensor<double>>& outputs, std::vector<std::vector<Prediction>>& lists);

/// A card for each output, with a figure for each prediction.
std::string prediction_cards(const std::vector<std::vector<Prediction>>& lists,
                             const std::vector<std::string>& class_names);

std::string explanations_card(const std::vector<Explanation>& explanations);

/// ROC and precision-recall curves for classes and labels, and a scatter plot for values.
std::string curve_cards(const Predictions& predictions);

/// Whether Grad-CAM has something to show: the input is a picture, a layer with pixels follows it, and the first output
/// is flat.
bool can_explain(const AnyModel& model, std::size_t input);

/// Cards that compare one output of a regression with its targets. Each pair is a target and the output for it.
std::string regression_cards(const std::vector<std::array<double, 2>>& pairs, const std::string& of);

/// Plots a regression's first outputs, over the first samples. It gives no text for any other kind of network.
template <class Model, class D>
std::string regression_plots([[maybe_unused]] Model& model, [[maybe_unused]] const D& data) {
  std::string out;
  if constexpr (!HasTuples<D> && Model::output_count == 1 && std::floating_point<TargetElementOf<D>>) {
    const Shape& input = model.input_shape();
    const std::size_t outputs = to_size(model.output_shape().elements());
    if (input.rank() != 1 || model.output_shape().rank() != 1 || model.applies_sigmoid(0)) return out;
    std::vector<std::vector<std::array<double, 2>>> fits(std::min<std::size_t>(outputs, 4));
    for (std::size_t i = 0; i < std::min<std::size_t>(data.size(), 1000); ++i) {
      const ItemOf<D> sample = read_item(data, i);
      if (to_size(shape_of(sample.target).elements()) != outputs) return out;
      const std::span values(elements_of(sample.input), to_size(shape_of(sample.input).elements()));
      const auto output = predict<double>(model, Tensor<ElementOf<decltype(sample.input)>>({values.size()}, values));
      for (std::size_t k = 0; k < fits.size(); ++k) fits[k].push_back({elements_of(sample.target)[k], output[k]});
    }
    for (std::size_t k = 0; k < fits.size(); ++k)
      out += regression_cards(fits[k], outputs > 1 ? text(" of output ", k) : "");
  }
  return out;
}

/// Shows the same few samples each time, so that their progress can be followed.
template <class Model, class D>
std::string sample_predictions(Model& model, const D& data, Index count) {
  const auto size = static_cast<std::size_t>(data.size());
  const ClassMap classes(class_names_of(data), model.class_names());
  std::vector<std::vector<Prediction>> lists;
  for (std::size_t i = 0; i < std::min(size, to_size(count)); ++i) {
    const std::size_t index = Permutation(size, Random(0))(i);
    const ItemOf<D> sample = read_item(data, index);
    const auto& first = first_part(sample.target);
    Tensor<FirstPart<TargetElementOf<D>>> labels(shape_of(first),
                                                 std::span(elements_of(first), to_size(shape_of(first).elements())));
    classes.apply(labels);
    AnyViews targets = views_of(sample.target);
    targets[0] = view_of(labels);
    add_predictions(model, sample_name(data, index), views_of(sample.input), targets,
                    outputs_on_host(model, Model::batch_of_one(sample.input)), lists);
  }
  return prediction_cards(lists, model.class_names());
}

/// Grad-CAM maps of the first of those samples.
template <class Model, class D>
std::string sample_maps(Model& model, const D& data, Index count, bool with_occlusion) {
  const auto size = static_cast<std::size_t>(data.size());
  std::vector<Explanation> explanations;
  for (std::size_t i = 0; i < std::min(size, to_size(count)); ++i) {
    const std::size_t index = Permutation(size, Random(0))(i);
    const ItemOf<D> sample = read_item(data, index);
    const AnyViews inputs = views_of(sample.input);
    const ScoreOptions score{.input = leading_part(inputs)};
    if (!can_explain(model, score.input)) break;
    explanations.push_back({sample_name(data, index), shown_input(inputs[score.input]),
                            grad_cam(model, sample.input, {score}),
                            with_occlusion ? occlusion_map(model, sample.input, {score}) : Tensor<float>()});
  }
  return explanations_card(explanations);
}

/// The curves of flat outputs, over at most 2000 samples. The samples go one by one, because they may differ in size.
template <class Model, class D>
std::string prediction_curves(Model& model, const D& data) {
  for (const Shape& output : model.output_shapes()) {
    if (output.rank() != 1) return {};
  }
  return curve_cards(predict_some(model, data, {.batch_size = 1}, 2000));
}

}  // namespace millrace::detail::html

#if !defined(MILLRACE_COMPILED)
#include <millrace/report/samples.ipp>
#endif
