#pragma once

#include <cstddef>
#include <millrace/data/erased_datastore.hpp>
#include <millrace/evaluation/evaluator.hpp>
#include <millrace/model/model.hpp>
#include <millrace/nn/losses/criterion.hpp>
#include <millrace/nn/losses/cross_entropy.hpp>
#include <millrace/nn/losses/element_losses.hpp>
#include <new>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace millrace {
namespace detail {

template <class Model, class D>
EvaluationSums sum_with(Model& model, const D& data,
                        AnyCriterion<typename Model::Scalar, typename Model::BackendType>& criterion,
                        const EvaluateOptions& options, const Shard& shard) {
  const Evaluator<typename Model::Scalar, typename Model::BackendType> evaluator{
      model, Model::template scalers_for<InputElementOf<D>>(), criterion};
  return evaluator.sum(Erased<D>(data), options, shard);
}

template <class Model, class D, class Loss>
EvaluationSums sum_evaluation(Model& model, const D& data, const Loss& loss, const EvaluateOptions& options,
                              const Shard& shard = {}) {
  const auto lock = lock_for_prediction(model);
  Criterion criterion(model, loss);
  criterion.template require_targets<TargetElementOf<D>>();
  return sum_with(model, data, criterion, options, shard);
}

inline Evaluation evaluation_of(FunctionRef<EvaluationSums()> sum, const EvaluateOptions& options) {
  try {
    return sum().result(options.metrics);
  } catch (const std::bad_alloc&) {
    fail_for_memory("evaluating the model");
  }
}

/// The loss that `evaluate` chooses for one output, whose targets are `Stored`. Its name is appended to `names`.
template <std::size_t Output, class Stored, class Model>
auto usual_loss(const Model& model, std::vector<std::string>& names) {
  if constexpr (!std::same_as<typename Model::template LastLayer<Output>, Sigmoid>) {
    if (model.applies_sigmoid(Output)) {
      names.emplace_back("binary cross-entropy");
      return bind_loss<Output>(model, BinaryCrossEntropy{});
    }
  }
  names.emplace_back(std::integral<Stored> ? "cross-entropy" : "MSE");
  return bind_loss<Output>(model, std::conditional_t<std::integral<Stored>, CrossEntropy, MSE>{});
}

template <class Model, class D, std::size_t... Outputs>
EvaluationSums sum_usual_losses(Model& model, const D& data, const EvaluateOptions& options,
                                std::vector<std::string>& names, std::index_sequence<Outputs...> /*outputs*/) {
  const auto lock = lock_for_prediction(model);
  if constexpr (sizeof...(Outputs) == 1) {
    auto criterion = usual_loss<0, FirstPart<TargetElementOf<D>>>(model, names);
    return sum_with(model, data, criterion, options, {});
  } else {
    std::vector<CriterionCore<typename Model::Scalar, typename Model::BackendType>> parts;
    (parts.push_back(usual_loss<Outputs, std::tuple_element_t<Outputs, TargetElementOf<D>>>(model, names)), ...);
    CriterionList criterion(model.backend(), std::move(parts));
    return sum_with(model, data, criterion, options, {});
  }
}

}  // namespace detail

/// Runs a model over every sample of a datastore once, in inference mode. Accuracy and the confusion
/// matrix come with a loss that takes labels, and with `BinaryCrossEntropy`.
template <class Model, class D, class Loss>
  requires(!std::same_as<Loss, EvaluateOptions>)
Evaluation evaluate(Model& model, const D& data, const Loss& loss, const EvaluateOptions& options = {}) {
  if constexpr (detail::require_mini_batchable<D>()) {
    return detail::evaluation_of([&] { return detail::sum_evaluation(model, data, loss, options); }, options);
  } else {
    return {};
  }
}

/// Evaluates each output with its usual loss: `BinaryCrossEntropy` if it was trained with that, and otherwise
/// `CrossEntropy` for integer targets and `MSE` for real targets.
template <class Model, class D>
Evaluation evaluate(Model& model, const D& data, const EvaluateOptions& options = {}) {
  Evaluation result;
  if constexpr (detail::require_mini_batchable<D>()) {
    if constexpr (detail::require_target_count<Model::output_count, detail::TargetElementOf<D>>()) {
      std::vector<std::string> names;
      const auto sum = [&] {
        return detail::sum_usual_losses(model, data, options, names, std::make_index_sequence<Model::output_count>{});
      };
      result = detail::evaluation_of(sum, options);
      result.loss_name = detail::joined(names, " + ");
    }
  }
  return result;
}

}  // namespace millrace
