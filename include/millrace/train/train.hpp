#pragma once

#include <millrace/evaluation/evaluate.hpp>
#include <millrace/optim/solvers/objective.hpp>
#include <millrace/train/feeds/choose_feed.hpp>
#include <millrace/train/gradient_stepper.hpp>
#include <millrace/train/job.hpp>
#include <millrace/train/trainer.hpp>
#include <new>

namespace millrace {
namespace detail {

/// The base of an argument of `train` that spreads the work, such as `replicas(4)`. It has `is_alone()`
/// and `run(job)`.
struct ParallelPlan {};

template <class T>
inline constexpr bool is_plan = std::is_base_of_v<ParallelPlan, std::remove_cvref_t<T>>;

template <class First, class... Rest>
const auto& plan_among(const First& first, const Rest&... rest) {
  if constexpr (is_plan<First>) {
    return first;
  } else {
    return plan_among(rest...);
  }
}

/// Runs `train` with a solver such as `LBFGS`. solve/solve.hpp defines it.
template <class Solver>
struct SolverDriver;

template <class Rule>
concept UpdateRule = requires { Rule::moments; };

/// True, or a compile error that says what belongs where.
template <class Model, class Loss, class Rule, class... Callbacks>
constexpr bool require_arguments() {
  constexpr bool has_loss = !UpdateRule<Loss> && !BatchSolver<Loss> && !MiniBatchable<Loss>;
  constexpr bool has_rule = UpdateRule<Rule> || BatchSolver<Rule>;
  constexpr bool has_callbacks = ((is_plan<Callbacks> || Listens<Callbacks, Run<Model, Loss>>) && ...);
  static_assert(has_loss && has_rule,
                "millrace: the order is train(model, data, loss, rule, options, callbacks...), with a loss such as "
                "CrossEntropy{} and a rule such as Adam{}; validation data goes in validate_on(data)");
  static_assert(has_callbacks || !has_loss || !has_rule,
                "millrace: a callback needs at least one of on_start, on_step, on_validation, on_epoch, on_pause and "
                "on_finish, each taking `auto& run`; validation data goes in validate_on(data)");
  return has_loss && has_rule && has_callbacks;
}

template <class Net, class D, class Loss, class Rule, int Plans>
constexpr bool require_trainable() {
  if constexpr (!require_mini_batchable<D>()) {
    return false;
  } else if constexpr (BatchSolver<Rule> && (HasTuples<D> || outputs_of<Loss> > 1)) {
    static_assert(never<D>, "millrace: a solver takes one input and one output; for several, use Adam or SGD");
    return false;
  } else if constexpr (BatchSolver<Rule>) {
    return SolverDriver<Rule>::template require<Net, D, Loss>();
  } else {
    static_assert(!HasWeights<D> && !FeedsBack<D>,
                  "millrace: weighted samples and closed loops need a solver, such as LBFGS");
    if constexpr (Plans > 0) require_partitionable<D>();
    return !HasWeights<D> && !FeedsBack<D> && (Plans == 0 || Partitionable<D>);
  }
}

/// Gradient descent for a job, on `model`, which is the job's own or a replica of it.
template <class Model, class Job>
GradientTask<typename Model::Scalar, typename Model::BackendType> gradient_task(Model& model, const Job& job,
                                                                                const AnyDatastore& data) {
  using D = typename Job::Data;
  Criterion<Model, typename Job::LossType>::template require_targets<TargetElementOf<D>>();
  GradientTask<typename Model::Scalar, typename Model::BackendType> task{
      trainer_parts(model, job.loss, job.rule, job.options.clipping),
      Model::template scalers_for<InputElementOf<D>>(),
      describe_rule(job.rule),
      data,
      job.options,
      feed_for<typename Job::LossType>(model, job.data, data, job.options)};
  task.repeats_samples = repeats_samples<D>;
  if constexpr (!Model::BackendType::shares_host_memory)
    task.device_room = [&job] { return device_room_for(job.data); };
  return task;
}

template <class Job>
History descend_alone(const Job& job) {
  const Erased<typename Job::Data> data(job.data);
  const LoaderOptions loading = prepare_loading(job.model, data, job.options);
  return job.run(*make_gradient_stepper(gradient_task(job.model, job, data), loading));
}

}  // namespace detail

/// Trains a model on a datastore, with a loss and an update rule such as `Adam` or a solver such as
/// `LevenbergMarquardt`. The rule's state starts afresh with each call. A model without class names takes the
/// datastore's. After the options come callbacks, and `replicas(...)` to train in parallel, in any order.
///
/// A loss or gradient that is not finite stops it before that step's update, with a `DivergenceError`.
template <class Model, class D, class Loss, class Rule, class... Callbacks>
[[gnu::cold]] History train(Model& model, const D& data, const Loss& loss, const Rule& rule,
                            const TrainOptions& options = {}, Callbacks&&... callbacks) {
  constexpr int plans = (0 + ... + (detail::is_plan<Callbacks> ? 1 : 0));
  static_assert(plans <= 1, "millrace: train takes replicas(...) only once");
  if constexpr (detail::require_arguments<Model, Loss, Rule, Callbacks...>()) {
    if constexpr (detail::require_trainable<typename Model::NetType, D, Loss, Rule, plans>()) {
      using Job = detail::Job<Model, D, Loss, Rule, std::remove_reference_t<Callbacks>...>;
      const Job job{model, data, loss, rule, options, {callbacks...}};
      try {
        if constexpr (plans > 0) {
          if (const auto& plan = detail::plan_among(callbacks...); !plan.is_alone()) return plan.run(job);
        }
        if constexpr (detail::BatchSolver<Rule>) {
          return detail::SolverDriver<Rule>::run(job);
        } else {
          return detail::descend_alone(job);
        }
      } catch (const std::bad_alloc&) {
        detail::fail_for_memory("training");
      }
    }
  }
  return {};  // only after a failed assertion
}

/// The same with the default options.
template <class Model, class D, class Loss, class Rule, class First, class... Rest>
  requires(!std::is_convertible_v<First, TrainOptions>)
History train(Model& model, const D& data, const Loss& loss, const Rule& rule, First&& first, Rest&&... rest) {
  return train(model, data, loss, rule, TrainOptions{}, first, rest...);
}

}  // namespace millrace
