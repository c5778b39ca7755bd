#pragma once

#include <array>
#include <millrace/data/erased_datastore.hpp>
#include <millrace/train/checkpoint/identity.hpp>
#include <millrace/train/events.hpp>
#include <millrace/train/loop.hpp>
#include <tuple>

namespace millrace::detail {

/// The arguments of one call of `train`.
template <class Model, class D, class Loss, class Rule, class... Callbacks>
struct Job {
  using ModelType = Model;
  using Data = D;
  using LossType = Loss;
  using RuleType = Rule;

  Model& model;
  const D& data;
  const Loss& loss;
  const Rule& rule;
  const TrainOptions& options;
  std::tuple<Callbacks&...> callbacks;

  /// Turns the callbacks into a table, and runs the loop on a stepper.
  History run(Stepper& stepper) const {
    using TypedRun = Run<Model, Loss>;
    constexpr bool with_checkpoints = (Pauses<Callbacks, TypedRun> || ...);
    const auto table = std::apply(
        [](Callbacks&... each) {
          return std::array<Callback, sizeof...(Callbacks)>{table_entry<TypedRun, with_checkpoints>(each)...};
        },
        callbacks);
    const Erased<D> erased(data);
    TypedRun state{{options}, model, loss};
    state.parts = {&model, &erased, &stepper, table};
    if constexpr (with_checkpoints) {
      state.parts.identify = [this](const RunState& started) {
        return identify(started, identify_data(data), description_of(loss));
      };
    }
    return run_loop(state);
  }
};

}  // namespace millrace::detail
