#pragma once

#include <millrace/nn/layers/activations.hpp>
#include <millrace/nn/layers/batch_norm_pool.hpp>
#include <millrace/nn/layers/pooling.hpp>
#include <millrace/nn/node.hpp>
#include <string>

namespace millrace {

/// Gives each channel (the last axis) a mean of 0 and a variance of 1 over the batch, then scales and
/// shifts it. Outside training it uses running statistics, which move by `Momentum` towards each
/// batch's. A training batch with only one value for each channel uses them too, and leaves them alone.
template <double Momentum = 0.1, double Epsilon = 1e-5>
struct BatchNormWith {
  static_assert(Momentum >= 0 && Momentum <= 1 && Epsilon > 0,
                "millrace: a BatchNormWith's momentum must be from 0 to 1, and its epsilon positive");

  static constexpr Index reach = 0;
  static constexpr bool varies_in_training = true;

  static std::string name() {
    if (Momentum == 0.1 && Epsilon == 1e-5) return "BatchNorm";
    return detail::text("BatchNorm(momentum ", Momentum, ", epsilon ", Epsilon, ')');
  }

  template <class T, Backend B, bool WithReLU = false>
  struct Bound : detail::BatchNormCore<T, B> {
    static constexpr detail::Fusions fusions{.takes_tail = !WithReLU,
                                             .folds = true,
                                             .wants_input_sums = true,
                                             .wants_gradient_sums = true,
                                             .writes_apart = true};

    explicit Bound(LayerSetup& setup) : detail::BatchNormCore<T, B>(setup, {Momentum, Epsilon}, WithReLU) {}
  };
};

using BatchNorm = BatchNormWith<>;

template <double Momentum, double Epsilon>
struct detail::Fused<BatchNormWith<Momentum, Epsilon>, ReLU> {
  template <class T, Backend B>
  using Node = Leaf<typename BatchNormWith<Momentum, Epsilon>::template Bound<T, B, true>, 2, T, B>;
};

template <double Momentum, double Epsilon, Index Size, class... Tags>
  requires MaxPool<Size, Tags...>::tiles
struct detail::Fused<BatchNormWith<Momentum, Epsilon>, ReLU, MaxPool<Size, Tags...>> {
  static constexpr Windows windows = MaxPool<Size, Tags...>::windows;

  template <class T, Backend B>
  struct Bound : BatchNormPoolCore<T, B, windows.horizontal.size> {
    static constexpr Fusions fusions{.wants_input_sums = true, .wants_gradient_sums = true};

    explicit Bound(LayerSetup& setup)
        : BatchNormPoolCore<T, B, windows.horizontal.size>(setup, {Momentum, Epsilon}, windows) {}
  };

  template <class T, Backend B>
  using Node = Leaf<Bound<T, B>, 3, T, B>;
};

}  // namespace millrace
