#pragma once

#include <cmath>
#include <millrace/backend/stepwise_recurrence.hpp>
#include <millrace/nn/layer.hpp>
#include <string>
#include <vector>

namespace millrace::detail {

struct RecurrentOptions {
  Index layers;
  Index directions;
  bool gives_last_step;
};

/// The name that PyTorch gives a tensor of a recurrent module, such as "weight_ih_l1_reverse".
inline std::string recurrent_tensor_name(const char* tensor, Index layer, Index direction) {
  return text(tensor, "_l", layer, direction == 1 ? "_reverse" : "");
}

/// Adds up one column of `Recurrence::bias_sums` over the samples, in their order.
template <class T>
struct AddBiasGradients {
  Recurrence<T> r;
  T* of_input_bias;  // These two are the first direction's.
  T* of_hidden_bias;

  MILLRACE_PORTABLE void operator()(Index i) const {
    const Index direction = i / r.gate_width();
    const Index column = i % r.gate_width();
    const Index hidden_column = r.kind == Cell::gru && column >= 2 * r.width ? column + r.width : column;
    T of_input = 0;
    T of_hidden = 0;
    for (Index row = direction * r.samples; row < (direction + 1) * r.samples; ++row) {
      of_input += r.bias_sums[row * 4 * r.width + column];
      of_hidden += r.bias_sums[row * 4 * r.width + hidden_column];
    }
    of_input_bias[direction * r.parameter_step + column] += of_input;
    of_hidden_bias[direction * r.parameter_step + column] += of_hidden;
  }
};

/// A stack of LSTM or GRU layers. Each multiplies its inputs for all the steps at once, and then runs the recurrence.
template <Cell Kind, class T, Backend B>
class RecurrentKernel {
 public:
  static constexpr bool only_fp32 = true;

  RecurrentKernel(LayerSetup& setup, const RecurrentOptions& options)
      : options_(options), steps_(setup.input[0]), width_(setup.output.back() / options.directions) {
    for (Index depth = 0; depth < options.layers; ++depth) {
      Layer& layer = layers_.emplace_back(declare(setup, depth, 0));
      if (options.directions == 2)
        layer.parameter_step = declare(setup, depth, 1).input_weight.offset - layer.input_weight.offset;
    }
    Index size = 0;
    const auto place = [&](Index rows, Index columns) {
      return std::exchange(size, size + round_up(options.directions * rows * columns, 16));
    };
    for (Layer& layer : layers_) {
      layer.gates = place(steps_, gate_width());
      layer.kept = place(steps_, width_);
      layer.previous = place(steps_, width_);
      if (&layer != &layers_.back()) layer.output = place(steps_, width_);
    }
    working_ = {place(Kind == Cell::gru ? steps_ : 0, gate_width()), place(1, width_), place(1, width_),
                place(1, gate_width()), place(4, width_)};
    setup.memory =
        LayerMemory{.backward_reads_output = false, .kept_per_sample = size, .state = options.layers * state_width()};
  }

  void forward(const ForwardPass<T, B>& pass) const {
    const T* input = pass.input;
    for (const Layer& layer : layers_) {
      const Recurrence<T> r = recurrence(pass, pass.kept, layer, pass.output);
      for (Index direction = 0; direction < r.directions; ++direction) {
        const Index moved = direction * layer.parameter_step;
        pass.backend.gemm(Gemm<T>{rows(pass),
                                  gate_width(),
                                  layer.inputs,
                                  {input},
                                  {pass.value(layer.input_weight) + moved},
                                  r.gates + direction * rows(pass) * gate_width(),
                                  false,
                                  {pass.value(layer.input_bias) + moved}});
      }
      recur<Kind, false>(pass.backend, r);
      input = r.output;
    }
  }

  /// The gradient of an inner layer's output replaces that output.
  void backward(const BackwardPass<T, B>& pass) const {
    for (auto layer = layers_.rbegin(); layer != layers_.rend(); ++layer) {
      const Recurrence<T> r =
          recurrence(pass, pass.kept, *layer, const_cast<T*>(pass.output_gradient));  // It is only read.
      recur<Kind, true>(pass.backend, r);
      T* const inner = layer + 1 != layers_.rend() ? pass.kept + layer[1].output * pass.batch : nullptr;
      if (!pass.frozen) add_parameter_gradients(pass, *layer, r, inner != nullptr ? inner : pass.input);
      T* const input_gradient = inner != nullptr ? inner : pass.input_gradient;
      for (Index direction = 0; input_gradient != nullptr && direction < r.directions; ++direction) {
        pass.backend.gemm(Gemm<T>{rows(pass),
                                  layer->inputs,
                                  gate_width(),
                                  {r.gates + direction * rows(pass) * gate_width()},
                                  {pass.value(layer->input_weight) + direction * layer->parameter_step, true},
                                  input_gradient,
                                  direction > 0});
      }
    }
  }

 private:
  /// The parameters of a layer's first direction, and where its arrays start in the kept memory of a batch of one.
  struct Layer {
    Index inputs;
    Parameter input_weight;
    Parameter hidden_weight;
    Parameter input_bias;
    Parameter hidden_bias;
    Index parameter_step = 0;
    Index gates = 0;
    Index kept = 0;
    Index previous = 0;
    Index output = 0;
  };

  /// Where the arrays start that the layers use in turn.
  struct Working {
    Index hidden_gates = 0;
    Index hidden = 0;
    Index cell = 0;
    Index product = 0;
    Index bias_sums = 0;
  };

  Index gate_width() const { return gates_of(Kind) * width_; }
  Index state_width() const { return Kind == Cell::lstm ? 2 * width_ : width_; }
  Index rows(const LayerPass<T, B>& pass) const { return pass.batch * steps_; }

  Layer declare(LayerSetup& setup, Index depth, Index direction) const {
    const Index inputs = depth == 0 ? setup.input[1] : options_.directions * width_;
    const Initializer uniform = Initializer::uniform(1 / std::sqrt(static_cast<double>(width_)));
    const auto name = [&](const char* tensor) { return recurrent_tensor_name(tensor, depth, direction); };
    return {inputs, setup.weight(name("weight_ih"), {inputs, gate_width()}, uniform, ParameterLayout::recurrent),
            setup.weight(name("weight_hh"), {width_, gate_width()}, uniform, ParameterLayout::recurrent),
            setup.offset(name("bias_ih"), Shape{gate_width()}, uniform),
            setup.offset(name("bias_hh"), Shape{gate_width()}, uniform)};
  }

  /// `result` is the output of the whole stack, or its gradient.
  Recurrence<T> recurrence(const LayerPass<T, B>& pass, T* kept, const Layer& layer, T* result) const {
    const auto at = [&](Index start) { return kept + start * pass.batch; };
    const bool is_top = &layer == &layers_.back();
    T* const top_output = options_.gives_last_step ? nullptr : result;
    return {.kind = Kind,
            .directions = options_.directions,
            .samples = pass.batch,
            .width = width_,
            .rows = {pass.lengths, steps_},
            .weights = pass.value(layer.hidden_weight),
            .bias = pass.value(layer.hidden_bias),
            .parameter_step = layer.parameter_step,
            .gates = at(layer.gates),
            .kept = at(layer.kept),
            .previous = at(layer.previous),
            .hidden_gates = at(Kind == Cell::gru ? working_.hidden_gates : layer.gates),
            .output = is_top ? top_output : at(layer.output),
            .last = is_top && options_.gives_last_step ? result : nullptr,
            .state = pass.state.from((&layer - layers_.data()) * state_width()),
            .hidden = at(working_.hidden),
            .cell = at(working_.cell),
            .product = at(working_.product),
            .bias_sums = at(working_.bias_sums)};
  }

  void add_parameter_gradients(const BackwardPass<T, B>& pass, const Layer& layer, const Recurrence<T>& r,
                               const T* input) const {
    add_weight_gradients(pass.backend, r,
                         RecurrentWeightGradients<T>{input, layer.inputs, pass.gradient(layer.input_weight),
                                                     pass.gradient(layer.hidden_weight)});
    pass.backend.for_each_index(r.directions * gate_width(), AddBiasGradients<T>{r, pass.gradient(layer.input_bias),
                                                                                 pass.gradient(layer.hidden_bias)});
  }

  RecurrentOptions options_;
  Index steps_;
  Index width_;
  std::vector<Layer> layers_;
  Working working_;
};

}  // namespace millrace::detail
