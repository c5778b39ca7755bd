#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <millrace/optim/optimizer_core.hpp>
#include <millrace/train/gradient_accumulator.hpp>
#include <optional>
#include <utility>

namespace millrace::detail {

/// Mixes into `key` everything about a batch that a recorded step would fix: its shape, its type and its address.
inline std::uint64_t step_key(std::uint64_t key, const AnyView& batch) {
  for (const Index extent : batch.shape) key = derive_key(key, static_cast<std::uint64_t>(extent));
  key = derive_key(key, batch.element->code + (batch.lengths != nullptr ? 1024 : 0));
  return derive_key(key, batch.on_device ? reinterpret_cast<std::uintptr_t>(batch.data) : 0);
}

template <class T, Backend B>
std::uint64_t step_key(std::uint64_t key, const StepBatch<T, B>& batch) {
  key = derive_key(key, static_cast<std::uint64_t>(batch.inputs.segment));
  for (const AnyView& input : batch.inputs.values) key = step_key(key, input);
  key = derive_key(key, static_cast<std::uint64_t>(batch.inputs.carry));
  for (const AnyView& target : batch.targets) {
    // Targets on the host are padded as the outputs are before the step sees them, so their own shape does not count.
    if (target.on_device || !is_padded(batch.inputs.values)) key = step_key(key, target);
  }
  return key;
}

/// A model with a loss and an update rule, whose types are erased.
template <class T, Backend B>
struct TrainerParts {
  ModelCore<T, B>* model;
  std::unique_ptr<AnyCriterion<T, B>> criterion;
  std::unique_ptr<OptimizerCore<T, B>> optimizer;
};

/// The part of a `Trainer` that depends only on the scalar type and the backend.
template <class T, Backend B>
class TrainerCore {
  using Steps = decltype(std::declval<const B&>().steps());

 public:
  /// Internal.
  TrainerCore(TrainerParts<T, B> parts, Index accumulation);

  /// The loss of the oldest step that is not collected yet, if it has arrived. It waits only if asked to,
  /// or to make room for the next step. A `DivergenceError` undoes that step and all that followed it.
  std::optional<LossTotal> collect(bool wait = false);

  /// A GPU's busy time and memory over the steps so far. It is empty on the CPU.
  std::optional<DeviceUsage> usage() const { return steps_.usage(); }

  // The rest is internal.
  void submit_batch(const StepBatch<T, B>& batch, double rate_factor);

  /// Starts a step whose gradients come from the caller. `gradients` gives the loss, in the backend's memory. A GPU may
  /// replay the operations of an earlier step with the same `key`.
  void submit_work(FunctionRef<const LossTotal*()> gradients, std::uint64_t key, double rate_factor = 1,
                   Widening widening = Widening::at_once);

  ModelCore<T, B>& model() const { return *parts_.model; }
  AnyCriterion<T, B>& criterion() const { return *parts_.criterion; }
  OptimizerCore<T, B>& optimizer() const { return *parts_.optimizer; }
  GradientAccumulator<T, B>& accumulator() { return accumulator_; }

 private:
  void count_layer_times();

  TrainerParts<T, B> parts_;
  GradientAccumulator<T, B> accumulator_;
  Steps steps_;
  std::uint64_t submitted_ = 0;
  double untimed_steps_ = 0;  // collected, but not yet added to the layers' times
};

template <class T, Backend B>
TrainerCore<T, B>::TrainerCore(TrainerParts<T, B> parts, Index accumulation)
    : parts_(std::move(parts)), accumulator_(model().backend(), accumulation), steps_(model().backend().steps()) {
  if (accumulation > 1) criterion().use_sum();
}

template <class T, Backend B>
void TrainerCore<T, B>::submit_batch(const StepBatch<T, B>& batch, double rate_factor) {
  const Widening widening = accumulator_.parts() == 1 ? Widening::in_update : Widening::at_once;
  const auto gradients = [&]() -> const LossTotal* {
    if (accumulator_.parts() == 1) {
      batch.write_targets();
      const DeviceViews<T> outputs = batch.forward(model());
      model().run_backward(criterion().compare_all(outputs, batch.targets), {}, {}, widening);
      return criterion().total_on_device();
    }
    accumulator_.accumulate(model(), criterion(), batch);
    accumulator_.divide(model().parameters());
    return accumulator_.total();
  };
  submit_work(gradients, step_key(0, batch), rate_factor, widening);
}

template <class T, Backend B>
void TrainerCore<T, B>::submit_work(FunctionRef<const LossTotal*()> gradients, std::uint64_t key, double rate_factor,
                                    Widening widening) {
  if (steps_.waiting() == Steps::capacity) fail("call collect after each submit: no more steps can wait");
  const auto work = [&] {
    optimizer().submit(rate_factor, reinterpret_cast<const double*>(gradients()), widening == Widening::in_update);
  };
  if constexpr (TimesSteps<B>) {  // A timed step costs two captures, so they become rarer as the run goes on.
    if (model().times_layers() && submitted_ >= 2 && std::has_single_bit(submitted_)) steps_.time_next_step();
  }
  const Parameters<T, B>& parameters = model().parameters();
  key = derive_key(key, reinterpret_cast<std::uintptr_t>(parameters.master_values()));
  steps_.submit(key + (parameters.rounded().is_current() ? 1U : 0U), work, optimizer().outcome_on_device(),
                sizeof(StepOutcome));
  ++submitted_;
}

template <class T, Backend B>
std::optional<LossTotal> TrainerCore<T, B>::collect(bool wait) {
  StepOutcome outcome;
  if (!steps_.collect(&outcome, wait || steps_.waiting() == Steps::capacity)) return std::nullopt;
  count_layer_times();
  if (!outcome.refused) return LossTotal{outcome.loss_sum, outcome.loss_weight};
  std::size_t refused = 1;
  while (steps_.collect(&outcome, true)) ++refused;
  optimizer().diverge(refused);
}

/// Each step is taken to be like the last one that was timed.
template <class T, Backend B>
void TrainerCore<T, B>::count_layer_times() {
  ++untimed_steps_;
  if constexpr (TimesSteps<B>) {
    if (!steps_.times().empty()) model().add_times(steps_.times(), std::exchange(untimed_steps_, 0));
  }
}

}  // namespace millrace::detail
