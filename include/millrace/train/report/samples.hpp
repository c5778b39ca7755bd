#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <millrace/data/class_map.hpp>
#include <millrace/data/pictures/contact_sheet.hpp>
#include <millrace/nn/predict.hpp>
#include <millrace/train/report/fit_plots.hpp>
#include <millrace/train/report/page.hpp>
#include <string>
#include <vector>

namespace millrace::detail::html {

/// A sample and the model's output for it. Its types are erased, so that all models share the code that draws it.
struct Prediction {
  std::string name;
  Tensor<float> input;  // bytes as shares of 255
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

[[gnu::cold]] inline std::string thumbnail(const Picture& picture) {
  const Pixels pixels = pixels_of(picture);
  const Index longer = std::max(pixels.height, pixels.width);
  Picture small({std::max<Index>(pixels.height * 96 / longer, 1), std::max<Index>(pixels.width * 96 / longer, 1), 3});
  for (Index i = 0, width = small.shape()[1]; i < to_index(small.size()); ++i)
    small[i] = pixels.at(i / 3 / width * longer / 96, i / 3 % width * longer / 96)[i % 3];
  return image(small);
}

[[gnu::cold]] inline std::string figure(const Prediction& p, const std::vector<std::string>& class_names) {
  const Shape& shape = p.output.shape();
  std::string out = "<figure>";
  if (p.input.shape().rank() == 3) out += thumbnail(picture_of_image(p.input));
  if (p.input.shape().rank() == 2) out += image(picture_of_signal(p.input, 96, 192));
  std::string caption;
  if (shape.rank() == 3 && p.has_labels) {
    Tensor<int> truth({shape[0], shape[1]});
    Tensor<int> predicted(truth.shape());
    for (Index i = 0; i < to_index(truth.size()); ++i) {
      const float* scores = &p.output[i * shape[2]];
      truth[i] = static_cast<int>(p.target[i]);
      predicted[i] =
          static_cast<int>(shape[2] == 1 ? Index{scores[0] > 0} : std::max_element(scores, scores + shape[2]) - scores);
    }
    out += thumbnail(picture_of_mask(truth)) + thumbnail(picture_of_mask(predicted));
    caption = "<span>input, truth, prediction</span>";
  } else if (shape.rank() == 3 && p.target.shape().rank() > 1) {
    out += thumbnail(picture_of_image(p.target)) + thumbnail(picture_of_image(p.output));
    caption = "<span>input, target, output</span>";
  } else if (p.has_labels && p.target.size() == 1) {
    const auto name = [&](Index label) {
      return to_size(label) < class_names.size() ? escaped(class_names[to_size(label)]) : text(label);
    };
    const Index best = p.output.size() == 1 ? Index{p.output[0] > 0}
                                            : std::max_element(p.output.begin(), p.output.end()) - p.output.begin();
    const auto label = static_cast<Index>(p.target[0]);
    caption =
        best == label ? name(best) : text("<b class=wrong>", name(best), "</b><br><span>is ", name(label), "</span>");
  } else {
    caption = text(caption_for(p.output, {}), "<br><span>is ", caption_for(p.target, {}), "</span>");
  }
  return text(out, "<figcaption title=\"", escaped(p.name), "\">", caption, "</figcaption></figure>");
}

/// For a network that gives a few real numbers: its first outputs, over the first samples. Empty for any other.
template <class Model, class D>
[[gnu::cold]] std::string regression_plots([[maybe_unused]] Model& model, [[maybe_unused]] const D& data) {
  std::string out;
  if constexpr (std::floating_point<ElementOf<decltype(ItemOf<D>::target)>>) {
    const Shape& input = model.input_shape();
    const std::size_t outputs = to_size(model.output_shape().elements());
    if (input.rank() != 1 || model.output_shape().rank() != 1) return out;
    std::vector<std::vector<Point>> fits(std::min<std::size_t>(outputs, 4));
    for (std::size_t i = 0; i < std::min<std::size_t>(data.size(), 1000); ++i) {
      const ItemOf<D> sample = read_item(data, i);
      if (to_size(shape_of(sample.target).elements()) != outputs) return out;
      const std::span values(elements_of(sample.input), to_size(shape_of(sample.input).elements()));
      const auto output = predict<double>(model, Tensor<ElementOf<decltype(sample.input)>>({values.size()}, values));
      for (std::size_t k = 0; k < fits.size(); ++k) fits[k].push_back({elements_of(sample.target)[k], output[k]});
    }
    for (std::size_t k = 0; k < fits.size(); ++k) out += fit_plots(fits[k], outputs > 1 ? text(" of output ", k) : "");
  }
  return out;
}

/// The same few samples each time, so that their progress can be followed.
template <class Model, class D>
[[gnu::cold]] std::string sample_predictions(Model& model, const D& data, Index count) {
  using Input = ElementOf<decltype(ItemOf<D>::input)>;
  using Target = ElementOf<decltype(ItemOf<D>::target)>;
  const auto size = static_cast<std::size_t>(data.size());
  const ClassMap classes(class_names_of(data), model.class_names());
  std::string out;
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
    out += figure(shown, model.class_names());
  }
  return card("Sample predictions", text("<div class=samples>", out, "</div>"));
}

}  // namespace millrace::detail::html
