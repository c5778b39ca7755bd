#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <millrace/core/permutation.hpp>
#include <millrace/data/class_map.hpp>
#include <millrace/data/concepts.hpp>
#include <millrace/model/predict.hpp>
#include <string>
#include <vector>

namespace millrace::detail::html {

/// A sample and the model's output for it. Its types are erased, so that all models share the code that draws it.
struct Prediction {
  std::string name;
  Tensor<float> input;  // bytes are divided by 255
  Tensor<float> target;
  bool has_labels;
  Tensor<float> output;
};

template <class Part>
Tensor<float> as_floats(const Part& part, float factor = 1) {
  Tensor<float> values(shape_of(part));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = factor * static_cast<float>(elements_of(part)[i]);
  return values;
}

/// A card with a figure for each prediction.
std::string predictions_card(const std::vector<Prediction>& predictions, const std::vector<std::string>& class_names);

/// Cards that compare one output of a regression with its targets. Each pair is a target and the output for it.
std::string regression_cards(const std::vector<std::array<double, 2>>& pairs, const std::string& of);

/// Plots a regression's first outputs, over the first samples. It gives no text for any other kind of network.
template <class Model, class D>
std::string regression_plots([[maybe_unused]] Model& model, [[maybe_unused]] const D& data) {
  std::string out;
  if constexpr (std::floating_point<ElementOf<decltype(ItemOf<D>::target)>>) {
    const Shape& input = model.input_shape();
    const std::size_t outputs = to_size(model.output_shape().elements());
    if (input.rank() != 1 || model.output_shape().rank() != 1) return out;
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
  using Input = ElementOf<decltype(ItemOf<D>::input)>;
  using Target = ElementOf<decltype(ItemOf<D>::target)>;
  const auto size = static_cast<std::size_t>(data.size());
  const ClassMap classes(class_names_of(data), model.class_names());
  std::vector<Prediction> predictions;
  for (std::size_t i = 0; i < std::min(size, to_size(count)); ++i) {
    const std::size_t index = Permutation(size, Random(0))(i);
    const ItemOf<D> sample = read_item(data, index);
    Tensor<Input> input(shape_of(sample.input),
                        std::span(elements_of(sample.input), to_size(shape_of(sample.input).elements())));
    Tensor<Target> target(shape_of(sample.target),
                          std::span(elements_of(sample.target), to_size(shape_of(sample.target).elements())));
    classes.apply(target);
    Prediction shown{sample_name(data, index),
                     as_floats(input, sizeof(Input) == 1 ? 1.0F / 255 : 1),
                     as_floats(target),
                     std::is_integral_v<Target>,
                     {}};
    shown.output = predict(model, std::move(input));
    predictions.push_back(std::move(shown));
  }
  return predictions_card(predictions, model.class_names());
}

}  // namespace millrace::detail::html

#if !defined(MILLRACE_COMPILED)
#include <millrace/report/samples.ipp>
#endif
