#pragma once

#include <concepts>
#include <millrace/core/math.hpp>
#include <millrace/core/portable.hpp>
#include <numbers>

// The sigmoid and tanh of a recurrent layer's gates. For a vector of floats they take a third fewer instructions than
// those in `math`, because both level off long before the exponential could overflow.
namespace millrace::detail {

template <class V>
concept FloatVector = std::same_as<typename V::Scalar, float>;

/// exp(x) - 1, for x from -80 to 80, to a few parts in ten million.
template <FloatVector V>
MILLRACE_PORTABLE V bounded_expm1(const V& x) {
  const V exponent = V::multiply_add(x, V(std::numbers::log2e), V(128.5)).truncated() - V(128);
  const V rest = V::multiply_add(exponent, V(-std::numbers::ln2), x);
  const V square = rest * rest;
  const V high = V::multiply_add(square, V(1.0 / 720), V::multiply_add(rest, V(1.0 / 120), V(1.0 / 24)));
  const V series = V::multiply_add(square, high, V::multiply_add(rest, V(1.0 / 6), V(0.5)));
  const V scale = exponent.power_of_two();
  return V::multiply_add(scale, V::multiply_add(square, series, rest), scale - V(1));
}

template <class V>
MILLRACE_PORTABLE V gate_sigmoid(const V& x) {
  if constexpr (FloatVector<V>) {
    return V(1) / (V(2) + bounded_expm1(math::clamp(-x, V(-80), V(80))));
  } else {
    return math::sigmoid(x);
  }
}

template <class V>
MILLRACE_PORTABLE V gate_tanh(const V& x) {
  if constexpr (FloatVector<V>) {
    const V grown = bounded_expm1(math::clamp(x + x, V(-80), V(80)));
    return grown / (grown + V(2));
  } else {
    return math::tanh(x);
  }
}

}  // namespace millrace::detail
