#pragma once

#include <cmath>
#include <millrace/data/pictures/contact_sheet.hpp>
#include <millrace/data/pictures/overlay.hpp>
#include <millrace/report/curve_plots.hpp>
#include <millrace/report/fit_plots.hpp>
#include <millrace/report/samples.hpp>

namespace millrace::detail::html {

inline std::string thumbnail(const Picture& picture) {
  const Pixels pixels = pixels_of(picture);
  const Index longer = std::max(pixels.height, pixels.width);
  Picture small({std::max<Index>(pixels.height * 96 / longer, 1), std::max<Index>(pixels.width * 96 / longer, 1), 3});
  for (Index i = 0, width = small.shape()[1]; i < to_index(small.size()); ++i)
    small[i] = pixels.at(i / 3 / width * longer / 96, i / 3 % width * longer / 96)[i % 3];
  return image(small);
}

inline Tensor<float> as_floats(const AnyView& view, double factor = 1) {
  Tensor<float> values(view.shape);
  for (Index i = 0; i < std::ssize(values); ++i) values[i] = static_cast<float>(factor * view[i]);
  return values;
}

MILLRACE_API std::size_t leading_part(const AnyViews& parts) {
  const auto fewer_axes = [](const AnyView& a, const AnyView& b) { return a.shape.rank() < b.shape.rank(); };
  return to_size(std::max_element(parts.begin(), parts.end(), fewer_axes) - parts.begin());
}

MILLRACE_API Tensor<float> shown_input(const AnyView& input) {
  return as_floats(input, input.element->size == 1 ? 1.0 / 255 : 1);
}

MILLRACE_API void add_predictions(const AnyModel& model, const std::string& name, const AnyViews& inputs,
                                  const AnyViews& targets, const std::vector<Tensor<double>>& outputs,
                                  std::vector<std::vector<Prediction>>& lists) {
  lists.resize(outputs.size());
  const bool has_targets = targets.size() == outputs.size();
  const Tensor<float> input = shown_input(inputs[leading_part(inputs)]);
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    lists[k].push_back({name, input, has_targets ? as_floats(targets[k]) : Tensor<float>(),
                        has_targets && (!targets[k].element->is_real || model.applies_sigmoid(k)),
                        converted<float>(slice(outputs[k], 0)),
                        model.applies_sigmoid(k) && model.output_shape(k).back() > 1});
  }
}

inline std::string name_of_class(const std::vector<std::string>& class_names, Index label) {
  return to_size(label) < class_names.size() ? escaped(class_names[to_size(label)]) : text(label);
}

/// The names of the labels whose values are above a threshold.
inline std::string label_names(const Tensor<float>& values, float threshold,
                               const std::vector<std::string>& class_names) {
  std::vector<std::string> names;
  for (Index label = 0; label < std::ssize(values); ++label) {
    if (values[label] > threshold) names.push_back(name_of_class(class_names, label));
  }
  return names.empty() ? "no label" : abridged(names, 6);
}

inline std::string verdict(const std::string& predicted, const std::string& actual) {
  return predicted == actual ? predicted : text("<b class=wrong>", predicted, "</b><br><span>is ", actual, "</span>");
}

/// The class with the highest score at each pixel or voxel.
inline Tensor<int> predicted_labels(const Tensor<float>& output) {
  const Index classes = output.shape().back();
  Shape shape;
  for (Index axis = 0; axis + 1 < output.shape().rank(); ++axis) shape.push_back(output.shape()[axis]);
  Tensor<int> labels(shape);
  for (Index i = 0; i < to_index(labels.size()); ++i)
    labels[i] = static_cast<int>(best_label(&output[i * classes], classes));
  return labels;
}

/// Slices of a volume under its true and its predicted mask, or beside its target and its output.
inline std::string volume_figure(const Prediction& p) {
  const Shape& shape = p.output.shape();
  const SliceOptions options{.size = 96};
  const bool has_mask = p.has_labels && !p.is_multi_label && to_index(p.target.size()) * shape[3] == shape.elements();
  const std::optional<Voxel> focus = has_mask ? foreground_center(p.target, shape) : std::nullopt;
  const SliceLayout layout(shape, options, focus);
  const bool is_aligned = std::equal(shape.begin(), shape.begin() + 3, p.input.shape().begin());
  const Tensor<float> input = (is_aligned ? layout : SliceLayout(p.input.shape(), options)).cut_image(p.input);
  std::string out = text("<figure class=maps>", image(picture_of_image(input)), "<br>");
  if (has_mask) {
    const auto shown = [&](const Tensor<int>& mask) {
      return image(is_aligned ? overlay(input, layout.cut_mask(mask, 1)) : picture_of_mask(layout.cut_mask(mask)));
    };
    out += text(shown(converted<int>(p.target)), "<br>", shown(predicted_labels(p.output)));
  } else {
    if (p.target.shape().rank() >= 3) out += image(orthogonal_slices(p.target, options)) + "<br>";
    out += image(orthogonal_slices(p.output, options));
  }
  const char* others = p.target.shape().rank() >= 3 ? "target, output" : "output";
  return text(out, "<figcaption title=\"", escaped(p.name), "\"><span>input, ", has_mask ? "truth, prediction" : others,
              "</span></figcaption></figure>");
}

/// A signal of a few channels as lines. More channels, as a spectrogram has, make an image with the first at the
/// bottom.
inline std::string signal_image(const Tensor<float>& signal) {
  constexpr Index height = 96;
  constexpr Index width = 192;
  const Index length = signal.shape()[0];
  const Index channels = signal.shape()[1];
  if (channels <= 16) return image(picture_of_signal(signal, height, width));
  Tensor<float> shown({height, width});
  for (Index y = 0; y < height; ++y) {
    for (Index x = 0; x < width; ++x) shown(y, x) = signal(x * length / width, (height - 1 - y) * channels / height);
  }
  return image(picture_of_image(shown));
}

/// The target above the output, step by step: their classes, or else their first channel.
inline std::string steps_figure(const Prediction& p) {
  const Index length = p.output.shape()[0];
  const Index outputs = p.output.shape()[1];
  const Index targets = std::ssize(p.target) / length;
  const bool has_classes = p.has_labels && targets == 1;
  const Tensor<int> predicted = predicted_labels(p.output);
  Tensor<float> both({length, 2});
  Index counted = 0;
  Index right = 0;
  for (Index step = 0; step < length; ++step) {
    both(step, 0) = p.target[step * targets];
    both(step, 1) = has_classes ? static_cast<float>(predicted[step]) : p.output[step * outputs];
    if (both(step, 0) >= 0) ++counted;
    if (std::lround(both(step, 0)) == predicted[step]) ++right;
  }
  return text("<figure>", p.input.shape().rank() == 2 ? signal_image(p.input) : "",
              image(picture_of_signal(both, 64, 192)), "<figcaption title=\"", escaped(p.name), "\">",
              has_classes ? text(right, " of ", counted, " steps right<br>") : "", "<span>",
              p.input.shape().rank() == 2 ? "input, " : "", "target, output</span></figcaption></figure>");
}

inline std::string figure(const Prediction& p, const std::vector<std::string>& class_names) {
  const Shape& shape = p.output.shape();
  const bool is_volume = p.input.shape().rank() == 4;
  if (is_volume && shape.rank() == 4) return volume_figure(p);
  if (shape.rank() == 2 && p.target.shape().rank() > 0 && p.target.shape()[0] == shape[0] && !p.target.empty())
    return steps_figure(p);
  std::string out = is_volume ? "<figure class=maps>" + image(orthogonal_slices(p.input, {.size = 96})) : "<figure>";
  if (p.input.shape().rank() == 3) out += thumbnail(picture_of_image(p.input));
  if (p.input.shape().rank() == 2) out += signal_image(p.input);
  std::string caption;
  if (shape.rank() == 3 && p.has_labels && !p.is_multi_label) {
    Tensor<int> truth({shape[0], shape[1]});
    for (Index i = 0; i < to_index(truth.size()); ++i) truth[i] = static_cast<int>(p.target[i]);
    out += thumbnail(picture_of_mask(truth)) + thumbnail(picture_of_mask(predicted_labels(p.output)));
    caption = "<span>input, truth, prediction</span>";
  } else if (shape.rank() == 3 && p.target.shape().rank() > 1) {
    out += thumbnail(picture_of_image(p.target)) + thumbnail(picture_of_image(p.output));
    caption = "<span>input, target, output</span>";
  } else if (p.is_multi_label && shape.rank() == 1 && !p.target.empty()) {
    caption = verdict(label_names(p.output, 0, class_names), label_names(p.target, 0.5F, class_names));
  } else if (p.has_labels && p.target.size() == 1) {
    const Index best = p.output.size() == 1 ? Index{p.output[0] > 0}
                                            : std::max_element(p.output.begin(), p.output.end()) - p.output.begin();
    caption = verdict(name_of_class(class_names, best), name_of_class(class_names, std::lround(p.target[0])));
  } else {
    caption = caption_for(p.output, {});
    if (!p.target.empty()) caption += text("<br><span>is ", caption_for(p.target, {}), "</span>");
  }
  return text(out, "<figcaption title=\"", escaped(p.name), "\">", caption, "</figcaption></figure>");
}

MILLRACE_API std::string prediction_cards(const std::vector<std::vector<Prediction>>& lists,
                                          const std::vector<std::string>& class_names) {
  std::string cards;
  for (std::size_t k = 0; k < lists.size(); ++k) {
    std::string figures;
    for (const Prediction& prediction : lists[k])
      figures += figure(prediction, k == 0 ? class_names : std::vector<std::string>());
    cards += card("Sample predictions" + of_output(k, lists.size()), text("<div class=samples>", figures, "</div>"));
  }
  return cards;
}

MILLRACE_API bool can_explain(const AnyModel& model, std::size_t input) {
  return model.input_shape(input).rank() == 3 && model.output_shape().rank() == 1 &&
         find_grad_cam_value(model, {{.input = input}}) != none;
}

MILLRACE_API std::string explanations_card(const std::vector<Explanation>& explanations) {
  std::string figures;
  for (auto [name, input, grad_cam, occlusion] : explanations) {
    if (input.shape().rank() == 2) input.reshape({input.shape()[0], input.shape()[1], 1});
    figures +=
        text("<figure class=maps>", thumbnail(picture_of_image(input)), thumbnail(overlay(input, grad_cam)),
             occlusion.empty() ? "" : thumbnail(overlay(input, occlusion)), "<figcaption title=\"", escaped(name),
             "\"><span>input, Grad-CAM", occlusion.empty() ? "" : ", occlusion", "</span></figcaption></figure>");
  }
  return figures.empty() ? figures : card("Where the model looks", text("<div class=samples>", figures, "</div>"));
}

MILLRACE_API std::string curve_cards(const Predictions& predictions) {
  std::string cards;
  for (std::size_t k = 0; k < predictions.outputs.size(); ++k) {
    const OutputPredictions& output = predictions.outputs[k];
    if (output.targets.empty()) continue;
    const std::string of =
        text(of_output(k, predictions.outputs.size()), ", on ", predictions.samples.size(), " samples");
    cards += output.kind == PredictionKind::values ? scatter_plots(output, of) : curve_plots(output, of);
  }
  return cards;
}

MILLRACE_API std::string regression_cards(const std::vector<std::array<double, 2>>& pairs, const std::string& of) {
  std::vector<Point> fit;
  fit.reserve(pairs.size());
  for (const auto& [target, output] : pairs) fit.push_back({target, output});
  return fit_plots(fit, of);
}

}  // namespace millrace::detail::html
