#pragma once

#include <algorithm>
#include <millrace/solve/block_sums.hpp>
#include <vector>

namespace millrace::detail {

/// The sums for squared errors over runs of steps in which the network is fed its own outputs. The
/// gradient comes from back-propagation through time. The backward pass recomputes each step's
/// activations, so only the step's inputs are kept.
template <class Model, class D, class Loss>
class ClosedLoopSums {
 public:
  ClosedLoopSums(const Model& model, const D& data, const Loss& loss, const SumsLayout& /*layout*/)
      : data_(data),
        loss_(loss),
        links_(data.feedback()),
        scaling_(model.options().scaling),
        gradient_(model.backend()) {}

  /// The block's inputs are runs x steps x features, and its targets runs x steps x outputs.
  void add(Model& model, BatchOf<D>& block, Want want, double* sums) {
    const Index steps = block.inputs.shape()[1];
    const Shape run_output = model.output_shape().stacked(steps);
    targets_.set<Loss>(data_, block, output_roots(loss_, run_output, block.targets.shape().unstacked()));
    outputs_.resize(block.targets.shape());
    for (Index step = 0; step < steps; ++step) {
      each_link(block, step,
                [&](Index input, Index output, Index /*column*/) { block.inputs[input] = outputs_[output]; });
      fetch(model, model.forward(inputs_at(block, step)));
      copy_step(fetched_, 0, outputs_, step);
    }

    LossTotal loss{0, targets_.weight};
    for (std::size_t i = 0; i < outputs_.size(); ++i) {  // from here on, `outputs_` holds the outputs' gradients
      const double error = (outputs_[i] - targets_.values[i]) * targets_.roots[i];
      loss.sum += error * error;
      outputs_[i] = 2 * error * targets_.roots[i];
    }
    model.backend().for_each_index(1, AddToLoss{sums, loss, targets_.counted});
    for (Index step = steps - 1; step >= 0 && want == Want::gradient; --step) step_back(model, block, step);
  }

 private:
  /// Calls `visit(input, output, column)` for each input of a step that is an earlier step's output. `input` and
  /// `output` are offsets into the block's inputs and outputs.
  void each_link(const BatchOf<D>& block, Index step, const auto& visit) const {
    const Index steps = block.inputs.shape()[1];
    const Index features = block.inputs.shape()[2];
    const Index outputs = block.targets.shape()[2];
    for (Index row = step; row < to_index(block.size()) * steps; row += steps) {
      for (const auto& [column, output, delay] : links_) {
        if (delay <= step) visit(row * features + column, (row - delay) * outputs + output, column);
      }
    }
  }

  void step_back(Model& model, const BatchOf<D>& block, Index step) {
    const Shape shape = model.forward(inputs_at(block, step), Mode::training).shape;
    one_step_.resize(shape);
    copy_step(outputs_, step, one_step_, 0);
    fetch(model, model.backward({gradient_.borrow(one_step_), shape}, {.accumulate = true, .input_gradient = true}));
    const Index features = block.inputs.shape()[2];
    const Index run_size = features * block.inputs.shape()[1];
    each_link(block, step, [&](Index input, Index output, Index column) {
      outputs_[output] += fetched_[input / run_size * features + column] / unit_of(column);
    });
  }

  /// Returns the divisor of an input column. It is needed because the model gives the gradient of its scaled input.
  double unit_of(Index column) const {
    const std::vector<double>& deviation = scaling_.deviation;
    return (scaling_.divisor > 0 ? scaling_.divisor : 1) *
           (deviation.empty() ? 1 : deviation[to_size(column) % deviation.size()]);
  }

  const Tensor<double>& inputs_at(const BatchOf<D>& block, Index step) {
    one_step_.resize({block.size(), block.inputs.shape().back()});
    copy_step(block.inputs, step, one_step_, 0);
    return one_step_;
  }

  void fetch(const Model& model, const DeviceView<double>& view) {
    fetched_.resize(view.shape);
    model.backend().download(fetched_.data(), view.data, fetched_.size() * sizeof(double));
  }

  /// Copies one step between tensors of runs x steps x values, or of runs x values.
  static void copy_step(const Tensor<double>& from, Index from_step, Tensor<double>& to, Index to_step) {
    const Index runs = from.shape()[0];
    const Index values = from.shape().back();
    for (Index run = 0; run < runs; ++run) {
      std::copy_n(&from[run * (to_index(from.size()) / runs) + from_step * values], values,
                  &to[run * (to_index(to.size()) / runs) + to_step * values]);
    }
  }

  const D& data_;
  const Loss& loss_;
  decltype(std::declval<const D&>().feedback()) links_;
  InputScaling scaling_;
  WeightedTargets targets_;
  Tensor<double> outputs_;
  Tensor<double> one_step_;
  Tensor<double> fetched_;
  Buffer<double, typename Model::BackendType> gradient_;
};

}  // namespace millrace::detail
