#pragma once

#include <millrace/data/pictures/contact_sheet.hpp>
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

inline std::string figure(const Prediction& p, const std::vector<std::string>& class_names) {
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

MILLRACE_API std::string predictions_card(const std::vector<Prediction>& predictions,
                                          const std::vector<std::string>& class_names) {
  std::string figures;
  for (const Prediction& prediction : predictions) figures += figure(prediction, class_names);
  return card("Sample predictions", text("<div class=samples>", figures, "</div>"));
}

MILLRACE_API std::string regression_cards(const std::vector<std::array<double, 2>>& pairs, const std::string& of) {
  std::vector<Point> fit;
  fit.reserve(pairs.size());
  for (const auto& [target, output] : pairs) fit.push_back({target, output});
  return fit_plots(fit, of);
}

}  // namespace millrace::detail::html
