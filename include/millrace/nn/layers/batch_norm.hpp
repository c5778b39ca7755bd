#pragma once

#include <millrace/nn/layers/batch_norm_kernel.hpp>
#include <string>

namespace millrace {

/// Gives each channel (the last axis) a mean of 0 and a variance of 1 over the batch, then scales and shifts it.
/// Outside training the layer uses running statistics, which move by `Momentum` towards each batch's statistics. A
/// training batch with only one value for each channel also uses the running statistics, and does not update them.
template <double Momentum = 0.1, double Epsilon = 1e-5>
struct BatchNormWith {
  static_assert(Momentum >= 0 && Momentum <= 1 && Epsilon > 0,
                "millrace: a BatchNormWith's momentum must be from 0 to 1, and its epsilon positive");

  static constexpr detail::BatchNormOptions options{Momentum, Epsilon};
  static constexpr detail::LayerRole role{detail::LayerKind::batch_norm};
  static constexpr Index reach = 0;
  static constexpr bool varies_in_training = true;

  static std::string name() {
    if (Momentum == 0.1 && Epsilon == 1e-5) return "BatchNorm";
    return detail::text("BatchNorm(momentum ", Momentum, ", epsilon ", Epsilon, ')');
  }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::BatchNormKernel<T, B>, BatchNormWith>;
};

/// A batch norm with PyTorch's momentum of 0.1 and epsilon of 1e-5.
using BatchNorm = BatchNormWith<>;

}  // namespace millrace
