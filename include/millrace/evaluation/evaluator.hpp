#pragma once

#include <algorithm>
#include <cstddef>
#include <millrace/core/stack.hpp>
#include <millrace/data/batch_source.hpp>
#include <millrace/data/collator.hpp>
#include <millrace/evaluation/device_counts.hpp>
#include <millrace/evaluation/diagnosis.hpp>
#include <millrace/evaluation/evaluation_sums.hpp>
#include <millrace/model/model_core.hpp>
#include <millrace/nn/losses/criterion_core.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

/// How `evaluate` reads the samples, and what else it measures.
struct EvaluateOptions {
  Extent batch_size = 128;              ///< the samples in one pass; images that differ in size go one by one
  std::optional<int> loader_threads{};  ///< see `LoaderOptions::threads`
  std::vector<Metric> metrics{};        ///< such as `top_k(5)`; the results go to `Evaluation::metrics`
};

namespace detail {

/// Returns `run(options)`. If the samples of a batch differ in shape, it starts again with batches of one sample. If
/// the model cannot take those shapes either, it throws the first error, which names the samples.
template <class Options>
auto in_batches_or_one_by_one(Options options, const auto& run) {
  try {
    return run(options);
  } catch (const MixedShapesError& mixed) {
    options.batch_size = 1;
    try {
      return run(options);
    } catch (const ShapeError&) {
      fail<DataError>(mixed.what());
    }
  }
}

/// The names of the classes or labels at the first output: the model's, or else the datastore's.
inline std::vector<std::string> first_class_names(const AnyModel& model, const AnyDatastore& data) {
  return model.class_names().empty() ? data.class_names() : model.class_names();
}

/// Sets a loader's options for a model that may take sequences. Each padded length needs its own list of operations.
/// A GPU also records a graph for each length, so a GPU gets fewer buckets.
inline LoaderOptions with_length_options(LoaderOptions options, const AnyModel& model, bool records_graphs = false) {
  options.group_by_length = model.takes_sequences();
  options.length_buckets = records_graphs ? 2 : 8;
  return options;
}

/// A model and its losses, ready for the batches of one datastore.
template <class T, Backend B>
struct Evaluator {
  ModelCore<T, B>& model;
  InputScalers<T, B> scalers;
  AnyCriterion<T, B>& criterion;

  /// One shard's part of an evaluation. Samples that differ in shape go one by one, unless there are several shards,
  /// which must all divide the same batches.
  EvaluationSums sum(const AnyDatastore& data, const EvaluateOptions& options, const Shard& shard) const;

 private:
  EvaluationSums sum_batches(const AnyDatastore& data, const EvaluateOptions& options, const Shard& shard) const;
  static void start_counts(const TargetRules& rules, const Shape& output, std::vector<std::string> names,
                           OutputSums& sums);
  void count_on_host(std::size_t part, const DeviceView<T>* outputs, const EvaluateOptions& options,
                     EvaluationSums& sums) const;
  Tensor<T> side_by_side(const DeviceView<T>* outputs, std::size_t count) const;
};

template <class T, Backend B>
EvaluationSums Evaluator<T, B>::sum(const AnyDatastore& data, const EvaluateOptions& options,
                                    const Shard& shard) const {
  return in_batches_or_one_by_one(options, [&](const EvaluateOptions& batching) {
    try {
      return sum_batches(data, batching, shard);
    } catch (const MixedShapesError& error) {
      if (shard.count > 1) fail<DataError>(error.what(), ", as in validate_on(data, {.batch_size = 1})");
      throw;
    }
  });
}

template <class T, Backend B>
EvaluationSums Evaluator<T, B>::sum_batches(const AnyDatastore& data, const EvaluateOptions& options,
                                            const Shard& shard) const {
  check_metrics(options.metrics, criterion.size());
  BatchSource batches(data, with_length_options({.batch_size = options.batch_size,
                                                 .shuffle = Shuffle::never,
                                                 .threads = options.loader_threads,
                                                 .shard = shard,
                                                 .class_names = model.class_names()},
                                                model));
  EvaluationSums sums{0, std::vector<OutputSums>(criterion.size()), std::vector<LossTotal>(options.metrics.size())};
  [[maybe_unused]] std::vector<DeviceCounts<T, B>> on_device;
  if constexpr (!B::shares_host_memory) {
    while (on_device.size() < criterion.size()) on_device.emplace_back(model.backend());
  }
  const auto count = [&](std::size_t k, const DeviceView<T>* outputs, const AnyView& targets) {
    CriterionCore<T, B>& loss = criterion.part(k);
    naming_target(k, criterion.size(), [&] { loss.compare(outputs, targets); });
    if (sums.samples == 0)
      start_counts(loss.rules(), outputs->shape, k == 0 ? first_class_names(model, data) : std::vector<std::string>(),
                   sums.parts[k]);
    if constexpr (!B::shares_host_memory) {  // A metric is a function for the host, so it needs each batch there.
      const Index classes = sums.parts[k].confusion.classes();
      if (options.metrics.empty() && sums.parts[k].labels.empty() && outputs->lengths == nullptr &&
          classes <= DeviceCounts<T, B>::most_classes)
        return on_device[k].add(loss.total_on_device(), *outputs, loss.device_targets(), classes,
                                loss.rules().takes_labels);
    }
    count_on_host(k, outputs, options, sums);
  };
  batches.start_epoch(0);
  while (const AnyBatch* batch = batches.next()) {
    if (batch->indices().empty()) continue;
    naming_samples(data, *batch, [&] {
      const DeviceViews<T> outputs =
          model.run_forward(model.skip_backbone({batch->inputs(), scalers}, Mode::inference), Mode::inference);
      const AnyViews targets = batch->targets();
      for (std::size_t k = 0; k < criterion.size(); ++k) count(k, &outputs[criterion.first_output_of(k)], targets[k]);
    });
    sums.samples += std::ssize(batch->indices());
  }
  if constexpr (!B::shares_host_memory) {
    for (std::size_t k = 0; k < criterion.size(); ++k) on_device[k].read_into(sums.parts[k]);
  }
  return sums;
}

/// With several binary decisions, the names belong to the decisions, and not to their two outcomes.
template <class T, Backend B>
void Evaluator<T, B>::start_counts(const TargetRules& rules, const Shape& output, std::vector<std::string> names,
                                   OutputSums& sums) {
  const Index width = output.back();
  if (rules.takes_labels || (rules.applies_sigmoid && width == 1)) {
    sums.confusion = ConfusionMatrix(rules.takes_labels ? width : 2, std::move(names));
  } else if (rules.applies_sigmoid) {
    sums.confusion = ConfusionMatrix(2);
    for (std::size_t i = 0; output.rank() == 2 && i < to_size(width); ++i)
      sums.labels.push_back({names.size() == to_size(width) ? names[i] : digits(i)});
  }
}

template <class T, Backend B>
void Evaluator<T, B>::count_on_host(std::size_t part, const DeviceView<T>* outputs, const EvaluateOptions& options,
                                    EvaluationSums& sums) const {
  const CriterionCore<T, B>& loss = criterion.part(part);
  sums.parts[part].loss += loss.total();
  if (!loss.rules().classifies() && options.metrics.empty()) return;
  const Tensor<T> scores = side_by_side(outputs, loss.rules().outputs);
  const AnyView& targets = loss.host_targets();
  const auto count = [&](const Tensor<T>& given, const AnyView& wanted) {
    if (!options.metrics.empty()) sums.measure(options.metrics, part, view_of(given), wanted);
    const std::size_t size = to_size(wanted.shape.elements());
    if (loss.rules().takes_labels) {
      sums.parts[part].count_classes(given, std::span(static_cast<const Label*>(wanted.data), size));
    } else if (loss.rules().applies_sigmoid) {
      sums.parts[part].count_classes(given, std::span(static_cast<const T*>(wanted.data), size));
    }
  };
  if (scores.lengths().empty()) return count(scores, targets);
  for (Index sample = 0; sample < scores.shape()[0]; ++sample) {
    Tensor<T> own = slice(scores, sample);
    own.reshape(own.shape().stacked(1));
    count(own, targets.unpadded(sample));
  }
}

/// Downloads the outputs that one loss compares, joined along their last axis.
template <class T, Backend B>
Tensor<T> Evaluator<T, B>::side_by_side(const DeviceView<T>* outputs, std::size_t count) const {
  if (count == 1) return download(model.backend(), *outputs);
  Shape shape = outputs->shape;
  const std::size_t width = to_size(shape.back());
  shape[shape.rank() - 1] *= to_index(count);
  Tensor<T> all(shape);
  for (std::size_t k = 0; k < count; ++k) {
    const Tensor<T> one = download(model.backend(), outputs[k]);
    for (std::size_t i = 0; i < one.size(); ++i) all[(i / width * count + k) * width + i % width] = one[i];
  }
  return all;
}

}  // namespace detail
}  // namespace millrace
