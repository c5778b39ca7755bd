#pragma once

#include <cstdint>
#include <millrace/backend/gate_functions.hpp>
#include <millrace/backend/grid.hpp>
#include <millrace/backend/operations.hpp>
#include <millrace/core/lengths.hpp>

// The part of an LSTM or a GRU that goes step by step, and its arithmetic for one step of one sample. The products of
// the inputs, and the weights' gradients, are ordinary products over all the steps at once.
namespace millrace::detail {

/// The gates are in PyTorch's order: input, forget, cell and output for an LSTM; reset, update and new for a GRU.
enum class Cell : std::uint8_t { lstm, gru };

MILLRACE_PORTABLE constexpr Index gates_of(Cell cell) { return cell == Cell::lstm ? 4 : 3; }

/// The rows that one step of one sample reads and writes, in one direction. `Recurrence` describes them.
template <class T>
struct StepRows {
  Index width;
  const T* bias;
  T* gates;
  T* kept;
  T* previous;
  T* hidden_gates;
  T* output;
  T* hidden;
  T* cell;
  T* product;  // In a forward pass, `hidden` times the weights. A backward pass writes that product's gradient here.
  T* bias_sums;
};

/// One layer of a stack, in one or two directions. The second direction starts at each sample's last real step.
template <class T>
struct Recurrence {
  Cell kind;
  Index directions;
  Index samples;
  Index width;
  PaddedRows rows;

  const T* weights;      // width x `gate_width()`, which multiply the hidden state
  const T* bias;         // which is added to that product
  Index parameter_step;  // from the first direction's parameters to the second's

  // These four are directions x samples x steps x their width. A backward pass leaves zeros in the padding.
  T* gates;         // The inputs' product becomes the gates' values, and in a backward pass that product's gradient.
  T* kept;          // an LSTM's cell before the step, or a GRU's hidden product for its new gate
  T* previous;      // the hidden state before the step
  T* hidden_gates;  // the gradient of the hidden product. For an LSTM that is `gates`.

  // In a backward pass, these hold the gradients. Each may be null.
  T* output;             // samples x steps x directions x width
  T* last;               // samples x directions x width: the hidden state after the last step
  StridedRows<T> state;  // the hidden state and then an LSTM's cell, from before the first step, and after the last

  // Working memory, which is directions x samples x its width.
  T* hidden;
  T* cell;
  T* product;    // `gate_width()`
  T* bias_sums;  // 4 x width: each gate's gradient, summed over the steps. The fourth of a GRU is that of `kept`.

  MILLRACE_PORTABLE Index gate_width() const { return gates_of(kind) * width; }

  /// The rows of the `count`th step that a direction takes. From a sample's length on, they are rows of its padding.
  MILLRACE_PORTABLE StepRows<T> at(Index direction, Index sample, Index count) const {
    const Index length = rows.length_of(sample);
    const Index step = direction == 0 || count >= length ? count : length - 1 - count;
    const Index own = direction * samples + sample;
    const Index row = own * rows.steps + step;
    return {width,
            bias + direction * parameter_step,
            gates + row * gate_width(),
            kept + row * width,
            previous + row * width,
            hidden_gates + row * gate_width(),
            output != nullptr ? output + ((sample * rows.steps + step) * directions + direction) * width : nullptr,
            hidden + own * width,
            cell + own * width,
            product + own * gate_width(),
            bias_sums + own * 4 * width};
  }

  /// These two move one unit's state, or its gradient, into the working memory and out of it.
  MILLRACE_PORTABLE void begin(bool is_backward, Index direction, Index sample, Index unit) const {
    const Index own = direction * samples + sample;
    const T* given = is_backward ? nullptr : state[sample];
    if (is_backward && last != nullptr) given = last + (sample * directions + direction) * width;
    hidden[own * width + unit] = given != nullptr ? given[unit] : 0;
    cell[own * width + unit] = given != nullptr && !is_backward && kind == Cell::lstm ? given[width + unit] : 0;
    for (Index gate = 0; is_backward && gate < 4; ++gate) bias_sums[(own * 4 + gate) * width + unit] = 0;
  }

  MILLRACE_PORTABLE void end(Index direction, Index sample, Index unit) const {
    const Index at = (direction * samples + sample) * width + unit;
    if (last != nullptr) last[(sample * directions + direction) * width + unit] = hidden[at];
    if (state.data == nullptr) return;
    state[sample][unit] = hidden[at];
    if (kind == Cell::lstm) state[sample][width + unit] = cell[at];
  }
};

/// The gradients of a layer's two weights, which follow from a backward pass. The pointers are the first direction's.
template <class T>
struct RecurrentWeightGradients {
  const T* input;  // samples x steps x `channels`
  Index channels;
  T* of_input_weight;
  T* of_hidden_weight;
};

/// Does one step for the units from `unit` on that `lanes` covers. A forward step needs `activate_gates` first. The CPU
/// calls that for a whole row before it goes on, because short chains of arithmetic overlap better than one long chain.
template <Cell Kind, bool IsBackward>
struct CellStep;

template <class T>
MILLRACE_PORTABLE auto preactivation(const auto& lanes, Index column, const StepRows<T>& r) {
  return lanes.load(r.gates + column) + (lanes.load(r.product + column) + lanes.load(r.bias + column));
}

template <Cell Kind, class T>
MILLRACE_PORTABLE void activate_gates(const auto& lanes, Index unit, const StepRows<T>& r) {
  lanes.store(r.gates + unit, gate_sigmoid(preactivation(lanes, unit, r)));
  lanes.store(r.gates + r.width + unit, gate_sigmoid(preactivation(lanes, r.width + unit, r)));
  if constexpr (Kind == Cell::lstm) {
    lanes.store(r.gates + 2 * r.width + unit, gate_tanh(preactivation(lanes, 2 * r.width + unit, r)));
    lanes.store(r.gates + 3 * r.width + unit, gate_sigmoid(preactivation(lanes, 3 * r.width + unit, r)));
  }
}

template <class T>
MILLRACE_PORTABLE void replace_hidden(const auto& lanes, Index unit, const StepRows<T>& r, const auto& hidden) {
  lanes.store(r.previous + unit, lanes.load(r.hidden + unit));
  lanes.store(r.hidden + unit, hidden);
  if (r.output != nullptr) lanes.store(r.output + unit, hidden);
}

template <>
struct CellStep<Cell::lstm, false> {
  template <class T>
  MILLRACE_PORTABLE static void apply(const auto& lanes, Index unit, const StepRows<T>& r) {
    const auto input = lanes.load(r.gates + unit);
    const auto forget = lanes.load(r.gates + r.width + unit);
    const auto candidate = lanes.load(r.gates + 2 * r.width + unit);
    const auto out = lanes.load(r.gates + 3 * r.width + unit);
    const auto old_cell = lanes.load(r.cell + unit);
    const auto cell = forget * old_cell + input * candidate;
    lanes.store(r.kept + unit, old_cell);
    lanes.store(r.cell + unit, cell);
    replace_hidden(lanes, unit, r, out * gate_tanh(cell));
  }
};

template <>
struct CellStep<Cell::gru, false> {
  template <class T>
  MILLRACE_PORTABLE static void apply(const auto& lanes, Index unit, const StepRows<T>& r) {
    const Index third = 2 * r.width + unit;
    const auto reset = lanes.load(r.gates + unit);
    const auto update = lanes.load(r.gates + r.width + unit);
    const auto remembered = lanes.load(r.product + third) + lanes.load(r.bias + third);
    const auto candidate = gate_tanh(lanes.load(r.gates + third) + reset * remembered);
    lanes.store(r.gates + third, candidate);
    lanes.store(r.kept + unit, remembered);
    replace_hidden(lanes, unit, r, candidate + update * (lanes.load(r.hidden + unit) - candidate));
  }
};

template <class T>
MILLRACE_PORTABLE auto hidden_gradient(const auto& lanes, Index unit, const StepRows<T>& r) {
  return r.output != nullptr ? lanes.load(r.hidden + unit) + lanes.load(r.output + unit) : lanes.load(r.hidden + unit);
}

template <class T>
MILLRACE_PORTABLE void store_gradient(const auto& lanes, Index column, const StepRows<T>& r, const auto& gradient) {
  lanes.store(r.gates + column, gradient);
  lanes.store(r.product + column, gradient);
  lanes.store(r.bias_sums + column, lanes.load(r.bias_sums + column) + gradient);
}

/// A backward step leaves in `hidden` the part of its gradient that does not go through the weights.
template <>
struct CellStep<Cell::lstm, true> {
  template <class T>
  MILLRACE_PORTABLE static void apply(const auto& lanes, Index unit, const StepRows<T>& r) {
    using V = ValueOf<decltype(lanes)>;
    const V input = lanes.load(r.gates + unit);
    const V forget = lanes.load(r.gates + r.width + unit);
    const V candidate = lanes.load(r.gates + 2 * r.width + unit);
    const V out = lanes.load(r.gates + 3 * r.width + unit);
    const V old_cell = lanes.load(r.kept + unit);
    const V squashed = gate_tanh(forget * old_cell + input * candidate);
    const V of_hidden = hidden_gradient(lanes, unit, r);
    const V of_cell = lanes.load(r.cell + unit) + of_hidden * out * (V(1) - squashed * squashed);
    store_gradient(lanes, unit, r, of_cell * candidate * input * (V(1) - input));
    store_gradient(lanes, r.width + unit, r, of_cell * old_cell * forget * (V(1) - forget));
    store_gradient(lanes, 2 * r.width + unit, r, of_cell * input * (V(1) - candidate * candidate));
    store_gradient(lanes, 3 * r.width + unit, r, of_hidden * squashed * out * (V(1) - out));
    lanes.store(r.cell + unit, of_cell * forget);
    lanes.store(r.hidden + unit, V(0));
  }
};

template <>
struct CellStep<Cell::gru, true> {
  template <class T>
  MILLRACE_PORTABLE static void apply(const auto& lanes, Index unit, const StepRows<T>& r) {
    using V = ValueOf<decltype(lanes)>;
    const Index third = 2 * r.width + unit;
    const V reset = lanes.load(r.gates + unit);
    const V update = lanes.load(r.gates + r.width + unit);
    const V candidate = lanes.load(r.gates + third);
    const V of_hidden = hidden_gradient(lanes, unit, r);
    const V of_candidate = of_hidden * (V(1) - update) * (V(1) - candidate * candidate);
    const V of_remembered = of_candidate * reset;
    const V of_reset = of_remembered * lanes.load(r.kept + unit) * (V(1) - reset);
    const V of_update = of_hidden * (lanes.load(r.previous + unit) - candidate) * update * (V(1) - update);
    store_gradient(lanes, unit, r, of_reset);
    store_gradient(lanes, r.width + unit, r, of_update);
    store_gradient(lanes, third, r, of_candidate);
    lanes.store(r.product + third, of_remembered);
    lanes.store(r.hidden_gates + unit, of_reset);
    lanes.store(r.hidden_gates + r.width + unit, of_update);
    lanes.store(r.hidden_gates + third, of_remembered);
    lanes.store(r.bias_sums + r.width + third, lanes.load(r.bias_sums + r.width + third) + of_remembered);
    lanes.store(r.hidden + unit, of_hidden * update);
  }
};

/// Writes zeros to a row of padding, wherever a product over all the steps is going to read it.
template <class T>
MILLRACE_PORTABLE void clear_step(const auto& lanes, Index unit, const StepRows<T>& r, Index gates, bool is_backward) {
  const ValueOf<decltype(lanes)> zero(0);
  if (!is_backward) lanes.store(r.previous + unit, zero);
  if (!is_backward && r.output != nullptr) lanes.store(r.output + unit, zero);
  for (Index column = unit; is_backward && column < gates * r.width; column += r.width) {
    lanes.store(r.gates + column, zero);
    lanes.store(r.hidden_gates + column, zero);
    lanes.store(r.product + column, zero);
  }
}

}  // namespace millrace::detail
