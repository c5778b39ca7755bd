#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/model/predict.hpp>

namespace millrace::detail {

MILLRACE_HOT_API ClassPrediction class_of_scores(const Tensor<double>& scores,
                                                 const std::vector<std::string>& class_names) {
  if (scores.empty() || scores.shape().squeezed().rank() > 1)
    fail<ShapeError>("one sample has one score for each class, but these are ", scores.shape(),
                     "; slice a batch, and use predict_mask for pixels");
  std::vector<double> shares(scores.size() == 1 ? 1 : 0);
  shares.insert(shares.end(), scores.begin(), scores.end());
  if (!class_names.empty() && class_names.size() != shares.size())
    fail<ShapeError>("there are ", class_names.size(), " class names for ", shares.size(), " classes");

  const Index label = std::max_element(shares.begin(), shares.end()) - shares.begin();
  const double highest = shares[to_size(label)];
  double total = 0;
  for (double& share : shares) total += share = std::exp(share - highest);
  if (std::isnan(total)) fail<DataError>("a class's score is not finite; look for a NaN in the input");
  for (double& share : shares) share /= total;
  return {label, class_names.empty() ? digits(label) : class_names[to_size(label)], 1 / total, std::move(shares)};
}

MILLRACE_HOT_API Tensor<double> raw_scores(const AnyModel& model, Tensor<double> values, std::size_t output) {
  // The name also covers a user's own form of these layers.
  if (const std::string_view last = model.last_layer_name(output); last == "Softmax" || last == "Sigmoid") {
    for (double& score : values) score = std::min(std::log(values.size() > 1 ? score : score / (1 - score)), 1e3);
  }
  return values;
}

MILLRACE_HOT_API ClassPrediction class_of_output(const AnyModel& model, Tensor<double> values, std::size_t output) {
  const Tensor<double> scores = raw_scores(model, std::move(values), output);
  ClassPrediction best = class_of_scores(scores, output == 0 ? model.class_names() : std::vector<std::string>());
  if (scores.size() == 1 || !model.applies_sigmoid(output)) return best;
  for (std::size_t i = 0; i < scores.size(); ++i) best.probabilities[i] = math::sigmoid(scores[i]);
  best.probability = best.probabilities[to_size(best.label)];
  return best;
}

}  // namespace millrace::detail
