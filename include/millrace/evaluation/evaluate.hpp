#pragma once

#include <concepts>
#include <millrace/data/erased_datastore.hpp>
#include <millrace/evaluation/device_counts.hpp>
#include <millrace/evaluation/diagnosis.hpp>
#include <millrace/evaluation/evaluation_sums.hpp>
#include <millrace/model/model.hpp>
#include <millrace/nn/losses/criterion.hpp>
#include <millrace/nn/losses/cross_entropy.hpp>
#include <millrace/nn/losses/element_losses.hpp>
#include <new>
#include <optional>
#include <span>
#include <type_traits>

namespace millrace {

struct EvaluateOptions {
  Extent batch_size = 128;
  std::optional<int> loader_threads{};  ///< see `LoaderOptions::threads`
  std::vector<Metric> metrics{};
};

namespace detail {

template <class D>
using InputElementOf = ElementOf<decltype(ItemOf<D>::input)>;
template <class D>
using TargetElementOf = ElementOf<decltype(ItemOf<D>::target)>;

/// Whether an evaluation with this loss has an accuracy and a confusion matrix.
template <class Model, class Loss>
inline constexpr bool counts_classes =
    std::same_as<typename Criterion<Model, Loss>::Target, Label> || std::same_as<Loss, BinaryCrossEntropy>;

/// A model and a loss, ready for the batches of one datastore.
template <class T, Backend B>
struct Evaluator {
  ModelCore<T, B>& model;
  InputScaler<T, B> scale;
  CriterionCore<T, B>& criterion;
  bool classifies;

  /// One shard's part of an evaluation.
  EvaluationSums sum(const AnyDatastore& data, const EvaluateOptions& options, const Shard& shard) const;

 private:
  ConfusionMatrix empty_confusion(const AnyDatastore& data, Index width) const;
  void count_on_host(const DeviceView<T>& output, const EvaluateOptions& options, EvaluationSums& sums) const;
};

template <class T, Backend B>
EvaluationSums Evaluator<T, B>::sum(const AnyDatastore& data, const EvaluateOptions& options,
                                    const Shard& shard) const {
  BatchSource batches(data, {.batch_size = options.batch_size,
                             .shuffle = Shuffle::never,
                             .threads = options.loader_threads,
                             .shard = shard,
                             .class_names = model.class_names()});
  EvaluationSums sums{.metrics = std::vector<LossTotal>(options.metrics.size())};
  [[maybe_unused]] DeviceCounts<T, B> on_device(model.backend());
  batches.start_epoch(0);
  while (const AnyBatch* batch = batches.next()) {
    if (batch->indices().empty()) continue;
    naming_samples(data, *batch, [&] {
      const DeviceView<T> output = model.run_forward(batch->inputs(), scale, Mode::inference);
      criterion.compare(output, batch->targets());
      if (classifies && sums.samples == 0) sums.confusion = empty_confusion(data, output.shape.back());
      if constexpr (!B::shares_host_memory) {  // A metric is a function for the host, so it needs each batch there.
        if (const Index classes = sums.confusion.classes();
            options.metrics.empty() && classes <= on_device.most_classes) {
          return on_device.add(criterion.total_on_device(), output, criterion.device_targets(), classes,
                               criterion.rules().takes_labels);
        }
      }
      count_on_host(output, options, sums);
    });
    sums.samples += std::ssize(batch->indices());
  }
  if constexpr (!B::shares_host_memory) on_device.read_into(sums);
  return sums;
}

template <class T, Backend B>
ConfusionMatrix Evaluator<T, B>::empty_confusion(const AnyDatastore& data, Index width) const {
  // With several binary decisions, the class names belong to the decisions, and not to their two outcomes.
  const bool takes_labels = criterion.rules().takes_labels;
  std::vector<std::string> names;
  if (takes_labels || width == 1) names = model.class_names().empty() ? data.class_names() : model.class_names();
  return ConfusionMatrix(takes_labels ? width : 2, std::move(names));
}

template <class T, Backend B>
void Evaluator<T, B>::count_on_host(const DeviceView<T>& output, const EvaluateOptions& options,
                                    EvaluationSums& sums) const {
  sums.loss += criterion.total();
  if (!classifies && options.metrics.empty()) return;
  const Tensor<T> scores = download(model.backend(), output);
  const AnyView& targets = criterion.host_targets();
  if (!options.metrics.empty()) sums.measure(options.metrics, view_of(scores), targets, to_size(output.shape[0]));
  if (!classifies) return;
  const std::size_t count = to_size(targets.shape.elements());
  if (criterion.rules().takes_labels)
    return sums.count_classes(scores, std::span(static_cast<const Label*>(targets.data), count));
  sums.count_classes(scores, std::span(static_cast<const T*>(targets.data), count));
}

template <class Model, class D, class Loss>
EvaluationSums sum_evaluation(Model& model, const D& data, const Loss& loss, const EvaluateOptions& options,
                              const Shard& shard = {}) {
  Criterion criterion(model, loss);
  criterion.template require_targets<TargetElementOf<D>>();
  const Evaluator<typename Model::Scalar, typename Model::BackendType> evaluator{
      model, Model::template scaler_for<InputElementOf<D>>(), criterion, counts_classes<Model, Loss>};
  return evaluator.sum(Erased<D>(data), options, shard);
}

}  // namespace detail

/// Runs a model over every sample of a datastore once, in inference mode. Accuracy and the confusion
/// matrix come with a loss that takes labels, and with `BinaryCrossEntropy`.
template <class Model, class D, class Loss>
  requires(!std::same_as<Loss, EvaluateOptions>)
Evaluation evaluate(Model& model, const D& data, const Loss& loss, const EvaluateOptions& options = {}) {
  if constexpr (detail::require_mini_batchable<D>()) {
    try {
      return detail::sum_evaluation(model, data, loss, options).result(options.metrics);
    } catch (const std::bad_alloc&) {
      detail::fail_for_memory("evaluating the model");
    }
  } else {
    return {};
  }
}

/// Evaluates with the default loss: `CrossEntropy` for integer targets, and `MSE` for real targets.
template <class Model, class D>
Evaluation evaluate(Model& model, const D& data, const EvaluateOptions& options = {}) {
  if constexpr (detail::require_mini_batchable<D>()) {
    constexpr bool has_labels = std::integral<detail::TargetElementOf<D>>;
    Evaluation result = evaluate(model, data, std::conditional_t<has_labels, CrossEntropy, MSE>{}, options);
    result.loss_name = has_labels ? "cross-entropy" : "MSE";
    return result;
  } else {
    return {};
  }
}

}  // namespace millrace
