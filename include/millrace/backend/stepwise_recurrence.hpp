#pragma once

#include <millrace/backend/optional_operations.hpp>
#include <millrace/backend/recurrence.hpp>

// A recurrence on a backend that has no kernel of its own for it, such as a GPU. Each step is one strided product for
// both directions, and one functor for all the gates. The calls do not depend on the lengths, so they can be replayed.
namespace millrace::detail {

/// The grid is directions x 1 x samples x width.
template <class T, Cell Kind, bool IsBackward>
struct StepOfBatch {
  static constexpr Index cost = 16;
  Recurrence<T> recurrence;
  Index count;

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    const StepRows<T> rows = recurrence.at(site.sample, site.x, count);
    if (count < recurrence.rows.length_of(site.x)) {
      if constexpr (!IsBackward) activate_gates<Kind>(lanes, site.channel, rows);
      CellStep<Kind, IsBackward>::apply(lanes, site.channel, rows);
    } else {
      clear_step(lanes, site.channel, rows, gates_of(Kind), IsBackward);
    }
  }
};

template <class T, bool IsBackward, bool Ends>
struct MoveState {
  Recurrence<T> r;

  MILLRACE_PORTABLE void operator()(Index i) const {
    const Index row = i / r.width;
    Ends ? r.end(row / r.samples, row % r.samples, i % r.width)
         : r.begin(IsBackward, row / r.samples, row % r.samples, i % r.width);
  }
};

template <Cell Kind, bool IsBackward, class T, Backend B>
void recur_stepwise(const B& backend, const Recurrence<T>& r) {
  const Grid grid{r.directions, 1, r.samples, r.width};
  const Index states = r.samples * r.width;
  const Index products = r.samples * r.gate_width();
  backend.for_each_index(grid.elements(), MoveState<T, IsBackward, false>{r});
  if constexpr (IsBackward) {
    const Gemm<T> first{r.samples, r.width, r.gate_width(), {r.product}, {r.weights, true}, r.hidden, true};
    for (Index count = r.rows.steps - 1; count >= 0; --count) {
      backend.template for_each<T>(grid, StepOfBatch<T, Kind, true>{r, count});
      if (count > 0) gemm_each(backend, StridedGemms<T>{first, r.directions, products, r.parameter_step, states});
    }
  } else {
    const Gemm<T> first{r.samples, r.gate_width(), r.width, {r.hidden}, {r.weights}, r.product};
    for (Index count = 0; count < r.rows.steps; ++count) {
      gemm_each(backend, StridedGemms<T>{first, r.directions, states, r.parameter_step, products});
      backend.template for_each<T>(grid, StepOfBatch<T, Kind, false>{r, count});
    }
    if (r.last != nullptr || r.state.data != nullptr)
      backend.for_each_index(grid.elements(), MoveState<T, false, true>{r});
  }
}

/// Runs all the steps of a recurrence, forward or backward.
template <Cell Kind, bool IsBackward, class T, Backend B>
void recur(const B& backend, const Recurrence<T>& recurrence) {
  if constexpr (requires { backend.template recur<Kind, IsBackward>(recurrence); }) {
    backend.template recur<Kind, IsBackward>(recurrence);
  } else {
    recur_stepwise<Kind, IsBackward>(backend, recurrence);
  }
}

template <class T, Backend B>
void add_weight_gradients(const B& backend, const Recurrence<T>& r, const RecurrentWeightGradients<T>& to) {
  if constexpr (requires { backend.add_weight_gradients(r, to); }) {
    backend.add_weight_gradients(r, to);
  } else {
    const Index rows = r.samples * r.rows.steps;
    const Gemm<T> of_input{to.channels, r.gate_width(), rows, {to.input, true}, {r.gates}, to.of_input_weight, true};
    const Gemm<T> of_hidden{r.width,          r.gate_width(),      rows, {r.previous, true},
                            {r.hidden_gates}, to.of_hidden_weight, true};
    gemm_each(backend, StridedGemms<T>{of_input, r.directions, 0, rows * r.gate_width(), r.parameter_step});
    gemm_each(backend,
              StridedGemms<T>{of_hidden, r.directions, rows * r.width, rows * r.gate_width(), r.parameter_step});
  }
}

}  // namespace millrace::detail
