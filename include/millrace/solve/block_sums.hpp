#pragma once

#include <algorithm>
#include <millrace/model/model.hpp>
#include <millrace/nn/losses/criterion.hpp>
#include <millrace/optim/solvers/objective.hpp>
#include <millrace/solve/block_reader.hpp>
#include <millrace/train/gradient_accumulator.hpp>
#include <vector>

// What one block of samples adds to a solver's sums. Each kind has `add(model, block, want, sums)`, which adds to the
// loss and the normal equations in `sums`, on the backend, and to the model's gradients.
namespace millrace::detail {

struct WeighErrors {
  static constexpr int sums = 1;
  const double* output;
  const double* target;
  const double* root;
  double* error;
  double* gradient;

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, auto& total) const {
    const auto weight = lanes.load(root + site.index);
    const auto weighted = (lanes.load(output + site.index) - lanes.load(target + site.index)) * weight;
    lanes.store(error + site.index, weighted);
    lanes.store(gradient + site.index, (weighted + weighted) * weight);
    total[0] += weighted * weighted;
  }
};

struct AddToLoss {
  double* sums;
  LossTotal more;
  double counted;

  MILLRACE_PORTABLE void operator()(Index /*channel*/, const Sums<double, 1>& squares) const {
    sums[0] += more.sum + squares[0];
    sums[1] += more.weight;
    sums[2] += counted;
  }
  MILLRACE_PORTABLE void operator()(Index channel) const { (*this)(channel, {}); }
};

/// Sets up the backward pass that computes one output's rows of the Jacobian, and writes that output's errors to the
/// column after the Jacobian's last column.
struct PickOutput {
  Index output;
  Index outputs;
  const double* root;
  const double* error;
  double* gradient;
  JacobianRows<double> error_column;

  MILLRACE_PORTABLE void operator()(Index sample) const {
    for (Index k = 0; k < outputs; ++k) gradient[sample * outputs + k] = k == output ? root[sample * outputs + k] : 0;
    error_column.data[sample * error_column.row_step] = error[sample * outputs + output];
  }
};

/// The sums for weighted squared errors. Only one block of the Jacobian is in memory at a time.
template <class Model, class D, class Loss, Want Most>
class SquaredErrorSums {
  using B = typename Model::BackendType;

 public:
  SquaredErrorSums(const Model& model, const D& data, const Loss& loss, const SumsLayout& layout)
      : data_(data),
        loss_(loss),
        layout_(layout),
        values_(model.backend()),
        roots_(model.backend()),
        errors_(model.backend()),
        gradient_(model.backend()),
        jacobian_(model.backend()) {}

  void add(Model& model, const BatchOf<D>& block, Want want, double* sums) {
    const B& backend = model.backend();
    const DeviceView<double> output =
        model.forward(block.inputs, want == Want::value ? Mode::inference : Mode::training);
    const Index count = output.shape.elements();
    if (to_index(block.targets.size()) != count || of_outputs_.size() * block.size() != to_size(count))
      of_outputs_ = output_roots(loss_, model.output_shape(), block.targets.shape().unstacked());
    targets_.set<Loss>(data_, block, of_outputs_);
    const double* roots = roots_.borrow(targets_.roots);
    backend.template reduce<double>(Grid::flat(count),
                                    WeighErrors{output.data, values_.borrow(targets_.values), roots,
                                                errors_.reserve(count), gradient_.reserve(count)},
                                    AddToLoss{sums, {0, targets_.weight}, targets_.counted});
    const DeviceView<double> gradient{gradient_.data(), output.shape};
    if (want == Want::gradient) model.backward(gradient, {.accumulate = true});
    if constexpr (Most == Want::normal_equations) {
      if (want != Want::normal_equations) return;
      const Index samples = to_index(block.size());
      const Index side = layout_.side();
      double* rows = rows_for(backend, samples);
      for (Index k = 0; k < count / samples; ++k) {
        if (k > 0) model.forward(block.inputs, Mode::training);
        backend.for_each_index(
            samples,
            PickOutput{k, count / samples, roots, errors_.data(), gradient_.data(), {rows + layout_.parameters, side}});
        model.backward_per_sample(gradient, {rows, side});
        backend.gemm(Gemm<double>{side, side, samples, {rows, true}, {rows}, sums + SumsLayout::head, true, {}, true});
      }
    }
  }

 private:
  /// The columns of padding stay zero.
  double* rows_for(const B& backend, Index samples) {
    if (samples > most_rows_) fill(backend, jacobian_.reserve(samples * layout_.side()), samples * layout_.side(), 0.0);
    most_rows_ = std::max(most_rows_, samples);
    return jacobian_.data();
  }

  const D& data_;
  const Loss& loss_;
  SumsLayout layout_;
  std::vector<double> of_outputs_;
  WeightedTargets targets_;
  Buffer<double, B> values_;
  Buffer<double, B> roots_;
  Buffer<double, B> errors_;
  Buffer<double, B> gradient_;
  Buffer<double, B> jacobian_;
  Index most_rows_ = 0;
};

/// The sums for any loss other than squared errors.
template <class Model, class D, class Loss>
class LossSums {
 public:
  LossSums(const Model& model, const D& /*data*/, const Loss& loss, const SumsLayout& /*layout*/)
      : criterion_(model, loss) {
    criterion_.use_sum();
  }

  void add(Model& model, const BatchOf<D>& block, Want want, double* sums) {
    const auto gradient =
        criterion_(model.forward(block.inputs, want == Want::value ? Mode::inference : Mode::training), block.targets);
    auto* total = reinterpret_cast<LossTotal*>(sums);
    model.backend().for_each_index(1, AddLoss{criterion_.total_on_device(), total, false});
    if (want == Want::gradient) model.backward(gradient, {.accumulate = true});
  }

 private:
  Criterion<Model, Loss> criterion_;
};

}  // namespace millrace::detail
