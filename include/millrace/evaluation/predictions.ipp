#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/core/stack.hpp>
#include <millrace/evaluation/predictions.hpp>
#include <millrace/model/predict.hpp>
#include <utility>

namespace millrace {
namespace detail {

/// One column of scores, and whether each sample has that class or label.
inline std::pair<std::vector<double>, std::vector<double>> column_with_truth(const OutputPredictions& output,
                                                                             Index column) {
  if (output.kind == PredictionKind::values || output.targets.empty())
    fail("a curve needs classes or labels with their targets, and this output has none");
  if (column < 0 || column >= std::ssize(output.names))
    fail("there is no class ", column, " among ", output.names.size());
  std::vector<double> scores;
  std::vector<double> truth;
  for (Index row = 0; row < output.values.shape()[0]; ++row) {
    if (output.kind == PredictionKind::classes && output.targets[row] < 0) continue;
    scores.push_back(output.values(row, column));
    truth.push_back(output.kind == PredictionKind::labels
                        ? output.targets(row, column)
                        : static_cast<double>(output.targets[row] == static_cast<double>(column)));
  }
  return {std::move(scores), std::move(truth)};
}

/// Collects one output's rows.
class PredictionRows {
 public:
  /// `targets` is the output's first batch of targets, or null if it has none.
  [[gnu::cold]] PredictionRows(const AnyModel& model, const AnyDatastore& data, std::size_t output,
                               const AnyView* targets)
      : model_(model), output_(output) {
    const Shape& shape = model.output_shape(output);
    if (shape.rank() != 1)
      fail<ShapeError>("predict_all needs flat outputs, but the model gives ", shape, "; use predict for each sample");
    const Index width = shape[0];
    const Index target_size = targets != nullptr ? targets->shape.unstacked().elements() : 0;
    if (output == 0) result_.names = first_class_names(model, data);
    const bool has_label = target_size == 1 && !targets->element->is_real;
    if (model.applies_sigmoid(output)) {
      result_.kind = width == 1 ? PredictionKind::classes : PredictionKind::labels;
    } else if (has_label && (width > 1 || result_.names.size() == 2)) {
      result_.kind = PredictionKind::classes;
    }
    const bool gives_classes = result_.kind == PredictionKind::classes;
    const std::size_t columns = to_size(gives_classes && width == 1 ? 2 : width);
    has_targets_ = target_size == (gives_classes ? 1 : width);
    if (result_.names.size() != columns) result_.names.clear();
    while (result_.names.size() < columns) result_.names.push_back(digits(result_.names.size()));
  }

  void add(const Tensor<double>& batch, const AnyView* targets) {
    for (Index row = 0; row < batch.shape()[0]; ++row) {
      const Tensor<double> own = slice(batch, row);
      const std::vector<double> shown = result_.kind == PredictionKind::values
                                            ? std::vector<double>(own.begin(), own.end())
                                            : class_of_output(model_, own, output_).probabilities;
      values_.insert(values_.end(), shown.begin(), shown.end());
    }
    for (Index i = 0; has_targets_ && i < targets->shape.elements(); ++i) {
      const bool is_soft_label = result_.kind == PredictionKind::classes && targets->element->is_real;
      targets_.push_back(is_soft_label ? static_cast<double>((*targets)[i] > 0.5) : (*targets)[i]);
    }
  }

  OutputPredictions finish(std::size_t rows) {
    result_.values = Tensor<double>({rows, values_.size() / rows}, values_);
    if (has_targets_) result_.targets = Tensor<double>({rows, targets_.size() / rows}, targets_);
    return std::move(result_);
  }

 private:
  const AnyModel& model_;
  std::size_t output_;
  bool has_targets_ = false;
  OutputPredictions result_;
  std::vector<double> values_;
  std::vector<double> targets_;
};

MILLRACE_API Predictions gather_predictions(const AnyModel& model, BatchPredictor predict, const AnyDatastore& data,
                                            const PredictOptions& options, std::size_t most) {
  BatchSource batches(data,
                      with_length_options({.batch_size = options.batch_size,
                                           .shuffle = data.size().value_or(0) > most ? Shuffle::once : Shuffle::never,
                                           .threads = options.loader_threads,
                                           .class_names = model.class_names()},
                                          model));
  Predictions all;
  std::vector<PredictionRows> rows;
  batches.start_epoch(0);
  for (const AnyBatch* batch = nullptr; all.samples.size() < most && (batch = batches.next()) != nullptr;) {
    naming_samples(data, *batch, [&] {
      const std::vector<Tensor<double>> outputs = predict(batch->inputs());
      const AnyViews targets = batch->targets();
      for (std::size_t k = 0; k < outputs.size(); ++k) {
        const AnyView* own = targets.size() == outputs.size() ? &targets[k] : nullptr;
        if (k == rows.size()) rows.emplace_back(model, data, k, own);
        rows[k].add(outputs[k], own);
      }
    });
    for (const std::size_t index : batch->indices()) all.samples.push_back(data.name(index));
  }
  for (PredictionRows& output : rows) all.outputs.push_back(output.finish(all.samples.size()));
  return all;
}

}  // namespace detail

MILLRACE_API Curve OutputPredictions::roc_curve(Extent column) const {
  const auto [scores, truth] = detail::column_with_truth(*this, column);
  return millrace::roc_curve(scores, truth);
}

MILLRACE_API Curve OutputPredictions::precision_recall_curve(Extent column) const {
  const auto [scores, truth] = detail::column_with_truth(*this, column);
  return millrace::precision_recall_curve(scores, truth);
}

}  // namespace millrace
