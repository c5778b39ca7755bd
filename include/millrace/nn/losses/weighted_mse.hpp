#pragma once

#include <cmath>
#include <millrace/nn/losses/loss.hpp>
#include <string>
#include <vector>

namespace millrace {
namespace detail {

template <class T>
struct WeighSquares {
  const T* weights;
  Index outputs;
  const T* output;
  const T* target;
  T* gradient;
  T* terms;  // for each row: the sums of the losses, then of the weights
  Index rows;
  PaddedRows padding;

  MILLRACE_PORTABLE void operator()(Index row) const {
    T sum = 0;
    T weight = 0;
    for (Index k = 0, i = row * outputs; k < outputs; ++k, ++i) {
      const bool is_missing = padding.is_padding(row) || math::is_nan(target[i]);
      const T own = is_missing ? 0 : weights[k];
      const T error = is_missing ? 0 : output[i] - target[i];
      gradient[i] = 2 * own * error;
      sum += own * error * error;
      weight += own;
    }
    terms[row] = sum;
    terms[rows + row] = weight;
  }
};

}  // namespace detail

/// The weighted mean of the squared errors. A target that is NaN is missing, and is left out.
struct WeightedMSE {
  using Includes = void;

  std::vector<double> weights{};  ///< one for each output (the last axis); by default all 1

  std::string description() const { return "WeightedMSE(" + detail::joined(weights) + ')'; }

  void check() const { detail::check_loss_weights(weights, "an output's weight"); }

  /// Returns a weight for each output. All are 1 if `weights` is empty.
  std::vector<double> weights_for(Index outputs) const {
    if (weights.empty()) return std::vector<double>(detail::to_size(outputs), 1);
    if (std::ssize(weights) != outputs)
      detail::fail<ShapeError>("WeightedMSE has ", weights.size(), " weights, but the network has ", outputs,
                               " outputs");
    return weights;
  }

  template <class T, Backend B>
  class Bound {
   public:
    using Target = T;
    static constexpr bool takes_lengths = true;

    Bound(const WeightedMSE& loss, const B& backend) : given_(loss.weights), weights_(backend) {}

    void evaluate(const LossPass<T, B, T>& pass) {
      if (pass.width != outputs_) {
        const std::vector<double> all = WeightedMSE{given_}.weights_for(pass.width);
        weights_.assign(std::vector<T>(all.begin(), all.end()));
        outputs_ = pass.width;
      }
      pass.backend.for_each_index(
          pass.rows, detail::WeighSquares<T>{weights_.data(), pass.width, pass.output, pass.target, pass.gradient,
                                             pass.scratch, pass.rows, pass.padding});
      pass.backend.template reduce<T>(Grid::flat(pass.rows),
                                      detail::SumTwoArrays<T>{pass.scratch, pass.scratch + pass.rows},
                                      detail::StoreLossTotal{pass.total, 0});
    }

   private:
    std::vector<double> given_;
    Buffer<T, B> weights_;
    Index outputs_ = 0;
  };
};

}  // namespace millrace
