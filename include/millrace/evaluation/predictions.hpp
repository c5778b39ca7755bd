#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <millrace/data/erased_datastore.hpp>
#include <millrace/evaluation/curves.hpp>
#include <millrace/evaluation/evaluator.hpp>
#include <millrace/model/model.hpp>
#include <optional>
#include <string>
#include <vector>

namespace millrace {

/// What the values of an `OutputPredictions` mean.
enum class PredictionKind : std::uint8_t {
  classes,  ///< A sample has one class. The values are probabilities that sum to 1.
  labels,   ///< A sample has any number of labels. Each value is a probability of its own.
  values,   ///< The values are the network's output as it is.
};

/// What one of a model's outputs gave, with a row for each sample.
struct OutputPredictions {
  PredictionKind kind = PredictionKind::values;  ///< what `values` and `targets` mean
  std::vector<std::string> names{};  ///< of the columns of `values`. They are numbers unless the classes have names.
  Tensor<double> values{};           ///< samples x columns
  /// One column for classes, where an ignored label is negative, and otherwise the columns of `values`. It is empty if
  /// the samples have no such target.
  Tensor<double> targets{};

  /// The ROC curve of one class or label against the rest.
  Curve roc_curve(Extent column) const;

  /// The precision-recall curve of one class or label against the rest.
  Curve precision_recall_curve(Extent column) const;
};

/// What `predict_all` gives. `write_csv` writes it as a table.
struct Predictions {
  std::vector<std::string> samples{};        ///< their names
  std::vector<OutputPredictions> outputs{};  ///< one for each of the model's outputs
};

/// How `predict_all` reads the samples.
struct PredictOptions {
  Extent batch_size = 128;              ///< the samples in one forward pass
  std::optional<int> loader_threads{};  ///< see `LoaderOptions::threads`
};

namespace detail {

/// Runs a batch, and gives each output in host memory.
using BatchPredictor = FunctionRef<std::vector<Tensor<double>>(const AnyViews& inputs)>;

/// Predicts the samples in order, or `most` random ones if there are more.
Predictions gather_predictions(const AnyModel& model, BatchPredictor predict, const AnyDatastore& data,
                               const PredictOptions& options, std::size_t most);

template <class T, Backend B>
std::vector<Tensor<double>> outputs_on_host(ModelCore<T, B>& model, const InputBatch<T, B>& batch) {
  std::vector<Tensor<double>> outputs;
  for (const DeviceView<T>& output : model.run_forward(batch, Mode::inference))
    outputs.push_back(converted<double>(download(model.backend(), output)));
  return outputs;
}

template <class Model, class D>
Predictions predict_some(Model& model, const D& data, const PredictOptions& options, std::size_t most) {
  const auto lock = lock_for_prediction(model);
  const auto predict = [&](const AnyViews& inputs) {
    return outputs_on_host(model, {inputs, Model::template scalers_for<InputElementOf<D>>()});
  };
  return in_batches_or_one_by_one(options, [&](const PredictOptions& batching) {
    return gather_predictions(model, predict, Erased<D>(data), batching, most);
  });
}

}  // namespace detail

/// Every sample's prediction beside its target, in the datastore's order. The model's outputs must be flat. An output
/// gives classes if its targets are single integers, and labels if it was trained with `BinaryCrossEntropy`.
template <class Model, class D>
Predictions predict_all(Model& model, const D& data, const PredictOptions& options = {}) {
  if constexpr (detail::require_mini_batchable<D>()) {
    return detail::predict_some(model, data, options, std::numeric_limits<std::size_t>::max());
  } else {
    return {};
  }
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/evaluation/predictions.ipp>
#endif
