#pragma once

#include <memory>
#include <millrace/optim/solvers/lbfgs.hpp>
#include <millrace/optim/solvers/least_squares.hpp>
#include <millrace/optim/solvers/scaled_conjugate_gradient.hpp>
#include <millrace/solve/solver_steps.hpp>
#include <millrace/train/callbacks/early_stop.hpp>
#include <millrace/train/train.hpp>
#include <span>
#include <tuple>

// `train` with a solver such as `LevenbergMarquardt`.
namespace millrace::detail {

template <class Job>
concept SolverJob = BatchSolver<typename Job::RuleType>;

/// Returns true, or fails to compile with an error that says why the solver cannot run this job.
template <class Net, class D, class Loss, class Solver>
constexpr bool require_solvable() {
  constexpr bool uses_jacobian = Solver::wants == Want::normal_equations;
  static_assert(Indexed<D>,
                "millrace: a solver reads all the samples many times, so it cannot take a stream; add `std::size_t "
                "size() const` and `read(std::size_t) const`");
  static_assert(!varies_in_training<Net>,
                "millrace: a solver needs a loss that depends on the weights alone, so it cannot train a network with "
                "Dropout or BatchNorm; use Adam or SGD");
  static_assert(!uses_jacobian || SquaredLoss<Loss>,
                "millrace: LevenbergMarquardt minimises squared errors, so its loss must be MSE or WeightedMSE; for "
                "another, use LBFGS or ScaledConjugateGradient");
  static_assert(!uses_jacobian || !FeedsBack<D>,
                "millrace: LevenbergMarquardt cannot train in closed loop; use LBFGS or ScaledConjugateGradient");
  static_assert(SquaredLoss<Loss> || !(HasWeights<D> || FeedsBack<D>),
                "millrace: with weighted samples, or in closed loop, the loss must be MSE or WeightedMSE");
  return Indexed<D> && !varies_in_training<Net> &&
         (SquaredLoss<Loss> || !(uses_jacobian || HasWeights<D> || FeedsBack<D>)) && !(uses_jacobian && FeedsBack<D>);
}

/// `Stopping::validation_failures`, which applies only if there is a validation.
struct ValidationFailures : EarlyStop {
  explicit ValidationFailures(Extent most) : EarlyStop({.patience = most}, "validation failures", false) {}
};

/// Builds the model if need be, and gives the size of the problem.
template <class Job>
SumsLayout prepare_solving(const Job& job) {
  check_stopping(job.rule.stop);
  if (job.data.size() == 0) fail<DataError>("the datastore is empty");
  if (job.options.epochs != 1) fail("a solver has no epochs; set its .stop.iterations");
  if (job.model.class_names().empty()) job.model.set_class_names(class_names_of(job.data));
  remember_loss(job.model, job.loss);
  if (!job.model.is_built()) {
    const Shape input = BlockReader(job.data, {}).read({0, 1}).inputs.shape().unstacked();
    job.model.build(FeedsBack<typename Job::Data> ? input.unstacked() : input);
  }
  const SumsLayout layout{for_each_free(job.model.parameters().table(), [](const ParameterInfo&, Index) {})};
  if (layout.parameters == 0) fail("the model has no parameters that are not frozen, so there is nothing to train");
  if (Job::RuleType::wants == Want::normal_equations) check_room_for_normal_equations(layout, os::available_memory());
  return layout;
}

/// The candidates are the model's device, and also the CPU if "auto" chose a card, because many cards
/// are slow in double.
template <class Job>
Candidates candidates_for(const Job& job, const SumsLayout& layout, Interval samples,
                          [[maybe_unused]] bool may_choose) {
  Candidates devices;
  const auto add = [&]<class B>(const B& backend) {
    devices.all.push_back(std::make_unique<SummingOn<Job, B>>(job, backend, layout, samples));
    devices.timed.push_back({backend.description()});
  };
  add(job.model.backend());
  if constexpr (!Job::ModelType::BackendType::shares_host_memory) {
    if (may_choose && job.model.backend().info().chosen_automatically()) add(Cpu());
  }
  devices.choose(Job::RuleType::wants, SolverSteps<Job>::free_parameters(job.model));
  return devices;
}

template <class Model, class D, class Loss, class Solver, class... Callbacks>
History run_solver(const Job<Model, D, Loss, Solver, Callbacks...>& job, Candidates& devices, Objective objective) {
  const TrainOptions options{.batch_size = 1024,  // for validations
                             .max_steps = job.options.max_steps,
                             .loader_threads = job.options.loader_threads.value_or(0),
                             .progress = job.options.progress};
  ValidationFailures failures(job.rule.stop.validation_failures);
  const Job<Model, D, Loss, Solver, ValidationFailures, Callbacks...> whole{
      job.model, job.data, job.loss, job.rule, options, std::tuple_cat(std::tie(failures), job.callbacks)};
  SolverSteps steps(job, devices, objective);
  return whole.run(steps);
}

template <class Solver>
struct SolverDriver {
  template <class Net, class D, class Loss>
  static constexpr bool require() {
    return require_solvable<Net, D, Loss, Solver>();
  }

  template <class Job>
  static History run(const Job& job) {
    const SumsLayout layout = prepare_solving(job);
    Candidates devices = candidates_for(job, layout, {0, static_cast<Index>(job.data.size())}, true);
    return run_solver(job, devices, [&](Want want, std::span<const double> at) {
      return devices.all[devices.chosen]->add_up(want, at);
    });
  }
};

}  // namespace millrace::detail
