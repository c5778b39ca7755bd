#pragma once

#include <memory>
#include <millrace/model/model.hpp>
#include <millrace/nn/losses/criterion.hpp>
#include <millrace/optim/optimizer.hpp>
#include <millrace/train/trainer_core.hpp>
#include <optional>

namespace millrace {
namespace detail {

template <class Model, class Loss, class Rule, class T = typename Model::Scalar, class B = typename Model::BackendType>
TrainerParts<T, B> trainer_parts(Model& model, const Loss& loss, const Rule& rule, const Clipping& clipping) {
  Model::require_trainable();
  remember_loss(model, loss);
  return {&model, std::unique_ptr<AnyCriterion<T, B>>(new Criterion<Model, Loss>(model, loss)),
          std::unique_ptr<OptimizerCore<T, B>>(new Optimizer<Rule, T, B>(model.parameters(), rule, clipping))};
}

}  // namespace detail

/// The options of `TrainOptions` that apply to a single step.
struct TrainerOptions {
  Clipping clipping{};      ///< the limit on the gradients; by default none
  Extent accumulation = 1;  ///< Each batch goes through in this many parts, whose gradients add up.
};

/// Training steps: forward, loss, backward and update. The model must outlive it. After the first step at a batch's
/// shape, a step allocates nothing. The inputs and the targets are each a `Tensor`, a `DeviceView` or a tuple of them.
/// It inherits `collect` and `usage` from its base.
template <class Model, class Loss, class Rule>
class Trainer : public detail::TrainerCore<typename Model::Scalar, typename Model::BackendType> {
  using Core = detail::TrainerCore<typename Model::Scalar, typename Model::BackendType>;
  using TypedOptimizer = Optimizer<Rule, typename Model::Scalar, typename Model::BackendType>;

 public:
  /// Binds the loss and the rule to the model. The rule's state starts at zero.
  Trainer(Model& model, const Loss& loss, const Rule& rule, const TrainerOptions& options = {})
      : Core(detail::trainer_parts(model, loss, rule, options.clipping), options.accumulation) {}

  /// Takes a step and waits for it. Gives the batch's loss as it was before the update.
  template <class Inputs, class Targets>
  LossTotal step(const Inputs& inputs, const Targets& targets, double rate_factor = 1) {
    submit(inputs, targets, rate_factor);
    LossTotal last;
    while (const std::optional<LossTotal> loss = this->collect(true)) last = *loss;
    return last;
  }

  /// Starts a step without waiting for it, which keeps a GPU busy. Call `collect` after each.
  template <class Inputs, class Targets>
  void submit(const Inputs& inputs, const Targets& targets, double rate_factor = 1) {
    this->submit_batch({Model::erased(inputs), Criterion<Model, Loss>::erased(targets)}, rate_factor);
  }

  /// The bound loss, which has the last batch's targets and total.
  Criterion<Model, Loss>& criterion() { return static_cast<Criterion<Model, Loss>&>(Core::criterion()); }

  /// The bound rule, which has the moments and the last gradient's norm.
  TypedOptimizer& optimizer() { return static_cast<TypedOptimizer&>(Core::optimizer()); }
  const TypedOptimizer& optimizer() const { return static_cast<const TypedOptimizer&>(Core::optimizer()); }
};

}  // namespace millrace
