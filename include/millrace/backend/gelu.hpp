#pragma once

#include <cstdint>
#include <millrace/core/index.hpp>
#include <millrace/core/math.hpp>
#include <numbers>

namespace millrace::detail {

/// GELU and its slope at `x`. A compiler drops the one that is not used.
template <class V>
struct GeluAt {
  MILLRACE_PORTABLE explicit GeluAt(const V& x) {
    const V z = x * V(1 / std::numbers::sqrt2);
    const V normal_cdf = V(0.5) + V(0.5) * math::erf(z);
    value = x * normal_cdf;
    slope = normal_cdf + z * gaussian(z) * V(std::numbers::inv_sqrtpi);
  }

  /// exp(-z * z). The CPU's vector erf has the same term, so the compiler works it out only once.
  MILLRACE_PORTABLE static V gaussian(const V& z) {
    if constexpr (requires { vector_exp_nonpositive(z); }) {
      return vector_exp_nonpositive(-(z * z));
    } else {
      return math::exp(-(z * z));
    }
  }

  V value;
  V slope;
};

enum class GeluPass : std::uint8_t { none, forward, backward };

/// A GELU that follows a product's epilogue, on a backend that `FusesGelu`. The forward pass writes its slopes, unless
/// those are null, and the backward pass multiplies by them. The slopes have the result's layout.
template <class S>
struct GeluStage {
  GeluPass pass = GeluPass::none;
  S* slopes = nullptr;

  template <class V>
  MILLRACE_PORTABLE V operator()(const auto& lanes, const V& x, Index element) const {
    if (pass == GeluPass::backward) return x * lanes.load(slopes + element);
    const GeluAt<V> gelu(x);
    if (slopes != nullptr) lanes.store(slopes + element, gelu.slope);
    return gelu.value;
  }

  /// Returns the stage for the part of the result that starts at `element`.
  GeluStage from(Index element) const { return {pass, slopes != nullptr ? slopes + element : nullptr}; }
};

template <class B>
concept FusesGelu = B::gelu_in_products;

}  // namespace millrace::detail
