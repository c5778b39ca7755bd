#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <millrace/core/math.hpp>
#include <numbers>

// The vector forms of the functions in `millrace::math`.
namespace millrace::detail::cpu {

/// The base of every pack, so that argument-dependent lookup finds the functions below.
struct AnyPack {};

template <class V>
using ScalarOf = typename V::Scalar;

template <class V>
inline constexpr bool is_single = sizeof(ScalarOf<V>) == sizeof(float);

template <class V>
MILLRACE_INLINE V lane_by_lane(const V& x, ScalarOf<V> (*function)(ScalarOf<V>)) {
  std::array<ScalarOf<V>, static_cast<std::size_t>(V::lanes)> values{};
  x.store(values.data());
  for (auto& value : values) value = function(value);
  return V::load(values.data());
}

/// exp(x) as `scale * (1 + fraction)`, where `scale` is a power of two.
template <class V>
struct SplitExponential {
  using Limits = std::numeric_limits<ScalarOf<V>>;
  static constexpr double lowest = (Limits::min_exponent - 1) * std::numbers::ln2;
  static constexpr double highest = (Limits::max_exponent - 1) * std::numbers::ln2;

  MILLRACE_INLINE explicit SplitExponential(const V& argument) {
    // ln 2 in two parts, the first so short that its product with a whole exponent is exact.
    constexpr double ln2_head = 0x1.62e4p-1;  // NOLINT(modernize-use-std-numbers): its first bits only
    constexpr double ln2_tail = 0x1.7f7d1cf79abcap-20;
    constexpr int degree = is_single<V> ? 7 : 13;

    const V x = math::clamp(argument, V(lowest), V(highest));
    const V exponent = (x * V(std::numbers::log2e) + math::select(x < V(0), V(-0.5), V(0.5))).truncated();
    const V rest = x - exponent * V(ln2_head) - exponent * V(ln2_tail);
    scale = exponent.power_of_two();
    fraction = V::multiply_add(series<2, degree>(rest, 0.5), rest * rest, rest);
  }

  /// Taylor's series from the term of `Power` on, divided by x to that power.
  template <int Power, int Degree>
  MILLRACE_INLINE static V series(const V& x, double coefficient) {
    if constexpr (Power == Degree) {
      return V(coefficient);
    } else {
      return V::multiply_add(series<Power + 1, Degree>(x, coefficient / (Power + 1)), x, V(coefficient));
    }
  }

  MILLRACE_INLINE static V or_overflow(const V& argument, const V& result) {
    return math::select(argument > V(highest), V(Limits::infinity()), result);
  }

  V scale;
  V fraction;
};

/// Within a factor of two of the largest number, the result is already infinite.
template <class V>
MILLRACE_INLINE V vector_exp(const V& x) {
  using Split = SplitExponential<V>;
  const Split split(x);
  const V result = V::multiply_add(split.scale, split.fraction, split.scale);
  return Split::or_overflow(x, math::select(x < V(Split::lowest), V(0), result));
}

/// exp(x) for an x that is not positive, or not by much. In float, it takes half the work of `vector_exp`, and its
/// error is that of rounding x once.
template <class V>
MILLRACE_INLINE V vector_exp_nonpositive(const V& x) {
  if constexpr (is_single<V>) {
    // An exponent of -127 has the bits of zero. The polynomial is the minimax one for 2 to the power of `rest`.
    const V power = math::max(x * V(std::numbers::log2e), V(-127));
    const V exponent = power.rounded();
    const V rest = power - exponent;
    V sum = V::multiply_add(V(0.00132647273), rest, V(0.00967151279));
    sum = V::multiply_add(sum, rest, V(0.0555073374));
    sum = V::multiply_add(sum, rest, V(0.240222421));
    sum = V::multiply_add(sum, rest, V(0.693146978));  // NOLINT(modernize-use-std-numbers): it is not quite ln 2
    return V::multiply_add(sum, rest, V(1)) * exponent.power_of_two();
  } else {
    return vector_exp(x);
  }
}

template <class V>
MILLRACE_INLINE V vector_expm1(const V& x) {
  const SplitExponential<V> split(x);
  return SplitExponential<V>::or_overflow(x, V::multiply_add(split.scale, split.fraction, split.scale - V(1)));
}

template <class V>
MILLRACE_INLINE V vector_tanh(const V& x) {
  const V grown = vector_expm1(V(2) * math::min(x, V(20)));  // tanh(20) is 1, even in double
  return grown / (grown + V(2));
}

/// In float, formula 7.1.26 of Abramowitz and Stegun, whose absolute error is 1.5e-7.
template <class V>
MILLRACE_INLINE V vector_erf(const V& x) {
  if constexpr (is_single<V>) {
    const V t = V(1) / (V(1) + V(0.3275911) * math::abs(x));
    const V tail = V(1.421413741) + t * (V(-1.453152027) + t * V(1.061405429));
    const V magnitude =
        V(1) - t * (V(0.254829592) + t * (V(-0.284496736) + t * tail)) * vector_exp_nonpositive(-(x * x));
    return math::select(x < V(0), -magnitude, magnitude);
  } else {
    return lane_by_lane(x, [](double value) { return std::erf(value); });
  }
}

template <class V>
MILLRACE_INLINE V vector_sqrt(const V& x) {
  return x.root();
}

template <class V>
MILLRACE_INLINE V vector_log(const V& x) {
  return lane_by_lane(x, [](ScalarOf<V> value) { return std::log(value); });
}

template <class V>
MILLRACE_INLINE V vector_log1p(const V& x) {
  return lane_by_lane(x, [](ScalarOf<V> value) { return std::log1p(value); });
}

template <class V>
MILLRACE_INLINE V vector_sin(const V& x) {
  return lane_by_lane(x, [](ScalarOf<V> value) { return std::sin(value); });
}

template <class V>
MILLRACE_INLINE V vector_cos(const V& x) {
  return lane_by_lane(x, [](ScalarOf<V> value) { return std::cos(value); });
}

}  // namespace millrace::detail::cpu
