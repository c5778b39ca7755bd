#pragma once

#include <algorithm>
#include <millrace/nn/layer.hpp>
#include <millrace/nn/layers/batch_norm_functors.hpp>

namespace millrace::detail {

struct BatchNormOptions {
  double momentum;
  double epsilon;
};

/// A batch norm, with or without a ReLU after it.
template <class T, Backend B>
class BatchNormCore {
 public:
  [[gnu::cold, gnu::noinline]] BatchNormCore(LayerSetup& setup, const BatchNormOptions& options, bool with_relu)
      : options_(options),
        relu_(with_relu),
        channels_(setup.input.back()),
        pixels_(setup.input.elements() / channels_),
        weight_(setup.offset("weight", {channels_}, Initializer::constant(1))),
        bias_(setup.offset("bias", {channels_}, Initializer::constant(0))),
        mean_(setup.statistic("running_mean", {channels_}, Initializer::constant(0))),
        variance_(setup.statistic("running_var", {channels_}, Initializer::constant(1))) {
    setup.memory = LayerMemory{.backward_reads_output = false,
                               .forward_in_place = true,
                               .input_gradient_replaces = Replaces::output_gradient,
                               .kept = NormFactors<T>::arrays * channels_};
  }

  void forward(const ForwardPass<T, B>& pass) const {
    const Forwarding<T>& fused = pass.fused;
    pass.backend.template for_each<T>(
        grid(pass), Normalise<T>{measure(pass), pass.input, pass.output, std::max(fused.output_step, channels_),
                                 fused.tail.added, fused.tail.relu});
  }

  void fold(const LayerPass<T, B>& pass, T* kept, Epilogue<T>& tail) const {
    pass.backend.for_each_index(
        channels_, FoldNorm<T>{pass.value(weight_), pass.value(bias_), pass.value(mean_), pass.value(variance_),
                               options_.epsilon, kept, kept + channels_});
    tail.scale = kept;
    tail.shift = kept + channels_;
    tail.relu = tail.relu || relu_;
  }

  void backward(const BackwardPass<T, B>& pass) const {
    const NormFactors<T> factors = measure_gradient(pass, grid(pass), pass.input);
    if (pass.input_gradient == nullptr) return;
    pass.backend.template for_each<T>(
        grid(pass), NormInputGradient<T>{factors, pass.input, pass.output_gradient, pass.input_gradient});
  }

  NormSums<T>* request_input_sums() {
    input_sums_.totals.clear();
    return &input_sums_;
  }

  /// `inputs` are as for `measure_gradient`.
  NormSums<T>* request_gradient_sums(const LayerPass<T, B>& pass, const T* inputs, T* kept) {
    gradient_sums_.of_gradient = {NormFactors<T>(kept, channels_, pass.value(bias_), relu_), inputs, nullptr};
    gradient_sums_.totals.clear();
    return &gradient_sums_;
  }

 protected:
  [[gnu::noinline]] NormFactors<T> measure(const ForwardPass<T, B>& pass) const {
    const SetFactors<T> set{{pass.kept, channels_, pass.value(bias_), relu_},
                            pass.value(weight_),
                            pass.value(mean_),
                            pass.value(variance_),
                            pass.input,
                            count(pass),
                            options_.momentum,
                            options_.epsilon,
                            shared_sums(pass)};
    const bool measures = set.shared != nullptr || (pass.training && count(pass) > 1);
    if (measures) reduce(pass, input_sums_, grid(pass), SumMoments<T>{pass.input}, set);
    if (set.shared != nullptr) pass.peers->add_up_batch_sums();
    if (set.shared != nullptr || !measures) pass.backend.for_each_index(channels_, set);
    return set.factors;
  }

  /// Adds to the parameters' gradients. `inputs` are those that the output's gradient belongs to.
  [[gnu::noinline]] NormFactors<T> measure_gradient(const BackwardPass<T, B>& pass, const Grid& outputs,
                                                    const T* inputs) const {
    const NormFactors<T> factors(pass.kept, channels_, pass.value(bias_), relu_);
    const SetGradientFactors<T> set{factors, pass.gradient(weight_), pass.gradient(bias_),
                                    pass.training ? count(pass) : 0, shared_sums(pass)};
    reduce(pass, gradient_sums_, outputs, SumNormGradients<T>{factors, inputs, pass.output_gradient}, set);
    if (set.shared != nullptr) {
      pass.peers->add_up_batch_sums();
      pass.backend.for_each_index(channels_, set);
    }
    return factors;
  }

 private:
  /// The backend's `reduce`, unless a convolution has taken the sums already.
  void reduce(const LayerPass<T, B>& pass, const NormSums<T>& taken, const Grid& grid, const auto& functor,
              const auto& finish) const {
    if (taken.totals.empty()) return pass.backend.template reduce<T>(grid, functor, finish);
    for (Index channel = 0; channel < channels_; ++channel) finish(channel, taken.totals[to_size(channel)]);
  }

  Grid grid(const LayerPass<T, B>& pass) const { return Grid::matrix(pass.batch * pixels_, channels_); }
  double count(const LayerPass<T, B>& pass) const { return static_cast<double>(pass.batch * pixels_); }
  double* shared_sums(const LayerPass<T, B>& pass) const {
    return pass.training && pass.peers != nullptr ? pass.peers->batch_sums(3 * channels_) : nullptr;
  }

  BatchNormOptions options_;
  bool relu_;
  Index channels_;
  Index pixels_;
  Parameter weight_;
  Parameter bias_;
  Statistic mean_;
  Statistic variance_;
  NormSums<T> input_sums_;
  NormSums<T> gradient_sums_;
};

}  // namespace millrace::detail
