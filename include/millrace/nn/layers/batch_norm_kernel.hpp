#pragma once

#include <algorithm>
#include <millrace/backend/optional_operations.hpp>
#include <millrace/nn/layer.hpp>
#include <millrace/nn/layers/batch_norm_pool.hpp>
#include <millrace/nn/layers/normalised_activation.hpp>

namespace millrace::detail {

struct BatchNormOptions {
  double momentum;
  double epsilon;
};

/// A batch norm. It can be fused with a residual and a ReLU, with a ReLU and a max pooling, or with another activation.
/// With a pooling, `kept` holds the factors and then each window's winner: the input value that the pooling selected.
template <class T, Backend B>
class BatchNormKernel : public FusableNorm<T, B> {
 public:
  BatchNormKernel(LayerSetup& setup, const BatchNormOptions& options)
      : options_(options),
        input_(setup.input),
        channels_(input_.back()),
        pixels_(input_.elements() / channels_),
        weight_(setup.offset("weight", {channels_}, Initializer::constant(1))),
        bias_(setup.offset("bias", {channels_}, Initializer::constant(0))),
        mean_(setup.statistic("running_mean", {channels_}, Initializer::constant(0))),
        variance_(setup.statistic("running_var", {channels_}, Initializer::constant(1))) {
    setup.memory = LayerMemory{.backward_reads_output = false,
                               .forward_in_place = true,
                               .input_gradient_replaces = Replaces::output_gradient,
                               .kept = first_winner()};
  }

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    const ForwardFusion<T, S>& fused = pass.fused;
    const bool has_residual = fused.epilogue.added != nullptr;
    const NormFactors<T> factors = factors_in(pass, pass.kept, fused.epilogue.relu && !has_residual);
    measure(pass, factors);
    if (fused.is_deferred) return;
    if (fused.pooling != nullptr)
      return fused.pooling->horizontal.size == 2 ? pool<2>(pass, factors) : pool<dynamic>(pass, factors);
    const Normalise<T, S> normalise{factors,
                                    pass.input,
                                    pass.output,
                                    std::max(fused.layout.pixel_step, channels_),
                                    fused.epilogue.added,
                                    fused.epilogue.relu && has_residual};
    if constexpr (std::is_same_v<S, T>) {
      if (pass.activation != nullptr) return pass.activation->normalise(pass.backend, grid(pass), normalise);
    }
    pass.backend.template for_each<T>(grid(pass), normalise);
  }

  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    const NormFactors<T> factors = factors_in(pass, pass.kept, pass.fused.relu);
    measure_gradient(pass, factors);
    if (pass.input_gradient == nullptr) return;
    if (const Windows* windows = pass.fused.pooling)
      return windows->horizontal.size == 2 ? unpool<2>(pass, factors) : unpool<dynamic>(pass, factors);
    pass.backend.template for_each<T>(
        grid(pass), NormInputGradient<T, S>{factors, pass.input, whole_gradient(pass), pass.input_gradient,
                                            pass.activation != nullptr ? 0 : pass.fused.gradient_gap});
  }

  void normalise_pixels(const ForwardPass<T, B>& pass, [[maybe_unused]] Index pixels) const override {
    if constexpr (TakesPixelLoader<B>) {
      const Normalise<T, T> normalise{factors_in(pass, pass.kept, pass.fused.epilogue.relu), pass.input, pass.output,
                                      channels_};
      if (pass.activation != nullptr) return pass.activation->normalise_pixels(pass.backend, pixels, normalise);
      pass.backend.template map_pixels<T>(normalise, pixels, channels_);
    }
  }

  const T* fold(const LayerPass<T, B>& pass, T* kept) const override {
    const auto fill = [&](T* to) {
      pass.backend.for_each_index(channels_, FoldNorm<T>{pass.value(weight_), pass.value(bias_), pass.value(mean_),
                                                         pass.value(variance_), options_.epsilon, to, to + channels_});
    };
    if (pass.weight_cache != nullptr)
      return pass.weight_cache->template get<T>(pass.value(weight_), {}, 2 * channels_, fill);
    fill(kept);
    return kept;
  }

  ResultReducer<T>* input_reducer(const B& backend) override { return input_sums_.start(backend, channels_); }

  ResultReducer<T>* gradient_reducer(const BackwardPass<T, B>& pass) override {
    return gradient_sums_.start(pass.backend, channels_, gradient_terms(pass));
  }

 private:
  /// Sets the factors, from the batch in training and from the running statistics otherwise.
  template <class S>
  void measure(const ForwardPass<T, B, S>& pass, const NormFactors<T>& factors) const {
    const Pivot<T, S> pivot = pass.lengths != nullptr
                                  ? Pivot<T, S>::of_first_steps(pass.input, pass.batch, input_.elements())
                                  : Pivot<T, S>::of(pass.input, pass.batch * pixels_, channels_);
    const SetFactors<T, S> set{factors,     pass.value(weight_), pass.value(mean_), pass.value(variance_), pivot,
                               count(pass), options_.momentum,   options_.epsilon,  shared_sums(pass)};
    const bool measures = set.shared != nullptr || (pass.training && pass.batch * pixels_ > 1);
    if (measures && pass.lengths != nullptr) {
      pass.backend.template reduce<T>(Grid{pass.batch, 1, pixels_, channels_},
                                      SumRealMoments<T, S>{{pivot}, pass.lengths}, set);
    } else if (measures) {
      reduce(pass, input_sums_, grid(pass), SumMoments<Pivot<T, S>>{pivot}, set);
    }
    if (set.shared != nullptr) pass.peers->all_reduce_batch_sums();
    if (set.shared != nullptr || !measures) pass.backend.for_each_index(channels_, set);
  }

  /// Adds to the parameters' gradients, and sets the factors that the input's gradient needs.
  template <class S>
  void measure_gradient(const BackwardPass<T, B, S>& pass, const NormFactors<T>& factors) const {
    if (pass.frozen) return pass.backend.for_each_index(channels_, ClearGradientFactors<T>{factors});
    const SetGradientFactors<T> set{factors, pass.gradient(weight_), pass.gradient(bias_),
                                    pass.training ? count(pass) : ValueCount{}, shared_sums(pass)};
    const Windows* windows = pass.fused.pooling;
    const Grid outputs = windows != nullptr ? Pooling(input_, *windows).out.grid(pass.batch) : grid(pass);
    sum_gradients(pass, Grid::matrix(outputs.pixels(), channels_), set);
    if (set.shared == nullptr) return;
    pass.peers->all_reduce_batch_sums();
    pass.backend.for_each_index(channels_, set);
  }

  /// With `scratch`, the same pass completes the output's gradient there: see `passes::complete_in_norm_sums`. With
  /// an activation, it completes the gradient in the place of the input's gradient.
  template <class S>
  void sum_gradients(const BackwardPass<T, B, S>& pass, const Grid& outputs, const SetGradientFactors<T>& set) const {
    if constexpr (std::is_same_v<S, T>) {
      if (pass.activation != nullptr)
        return pass.activation->sum_gradients(pass.backend, outputs, gradient_terms(pass), pass.input_gradient, set);
    }
    if constexpr (MasksInExtraPass<B>) {
      const CompleteNormGradients<T, S> complete{gradient_terms(pass), pass.fused.other_gradient, pass.output,
                                                 pass.scratch};
      if (pass.scratch != nullptr) return pass.backend.template reduce<T>(outputs, complete, set);
    }
    reduce(pass, gradient_sums_, outputs, gradient_terms(pass), set);
  }

  template <class S>
  static const S* whole_gradient(const BackwardPass<T, B, S>& pass) {
    if (pass.activation != nullptr) return pass.input_gradient;
    return pass.scratch != nullptr ? pass.scratch : pass.output_gradient;
  }

  template <class S>
  SumNormGradients<T, S> gradient_terms(const BackwardPass<T, B, S>& pass) const {
    const S* inputs = pass.fused.pooling != nullptr ? winners<S>(pass.kept) : pass.input;
    return {factors_in(pass, pass.kept, pass.fused.relu), inputs, pass.output_gradient, pass.fused.gradient_gap};
  }

  template <Index Columns, class S>
  void pool(const ForwardPass<T, B, S>& pass, const NormFactors<T>& factors) const {
    const Pooling pooling(input_, *pass.fused.pooling);
    pass.backend.template for_each<T>(
        pooling.out.grid(pass.batch),
        NormaliseWinners<T, S, Columns>{pooling, factors, pass.input, pass.output, winners<S>(pass.kept)});
  }

  template <Index Columns, class S>
  void unpool(const BackwardPass<T, B, S>& pass, const NormFactors<T>& factors) const {
    const Pooling p(input_, *pass.fused.pooling);
    pass.backend.template for_each<T>({pass.batch, divide_up(p.in.height, p.windows.vertical.size),
                                       divide_up(p.in.width, p.windows.horizontal.size), channels_},
                                      SpreadOverWindow<T, S, Columns>{p, factors, pass.input, winners<S>(pass.kept),
                                                                      whole_gradient(pass), pass.input_gradient});
  }

  /// Calls the backend's `reduce`, unless a convolution has computed the sums already.
  void reduce(const LayerPass<T, B>& pass, NormSums<T, B>& taken, const Grid& grid, const auto& functor,
              const auto& finish) const {
    if (taken.totals.empty()) return pass.backend.template reduce<T>(grid, functor, finish);
    for (Index channel = 0; channel < channels_; ++channel) finish(channel, taken.totals[to_size(channel)]);
    taken.totals.clear();
  }

  NormFactors<T> factors_in(const LayerPass<T, B>& pass, T* kept, bool with_relu) const {
    return {kept, channels_, pass.value(bias_), with_relu};
  }

  template <class S>
  S* winners(T* kept) const {
    return reinterpret_cast<S*>(kept + first_winner());
  }

  Index first_winner() const { return round_up(NormFactors<T>::arrays * channels_, 16); }
  Grid grid(const LayerPass<T, B>& pass) const { return Grid::matrix(pass.batch * pixels_, channels_); }
  ValueCount count(const LayerPass<T, B>& pass) const {
    return {static_cast<double>(pass.batch * pixels_), pass.lengths != nullptr ? pass.lengths + pass.batch : nullptr};
  }
  double* shared_sums(const LayerPass<T, B>& pass) const {
    return pass.training && pass.peers != nullptr ? pass.peers->batch_sums(3 * channels_) : nullptr;
  }

  BatchNormOptions options_;
  Shape input_;
  Index channels_;
  Index pixels_;
  Parameter weight_;
  Parameter bias_;
  Statistic mean_;
  Statistic variance_;
  mutable NormSums<T, B> input_sums_;
  mutable NormSums<T, B> gradient_sums_;
};

}  // namespace millrace::detail
