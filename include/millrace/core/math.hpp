#pragma once

#include <cmath>
#include <concepts>
#include <millrace/core/portable.hpp>

/// Mathematics for functors that every backend runs. `V` is a float or a double on a GPU, and a
/// vector of them on the CPU, so write constants as `V(0.5)` and choose with `select`, not `if`.
/// Comparisons give a mask, and masks combine with `&&`, `||` and `!`.
namespace millrace::math {

/// `when_true` where the mask is set, and `when_false` elsewhere.
template <class Mask, class V>
MILLRACE_PORTABLE V select(const Mask& mask, const V& when_true, const V& when_false) {
  if constexpr (std::floating_point<V>) {
    return mask ? when_true : when_false;
  } else {
    return V::select(mask, when_true, when_false);
  }
}

/// The larger value, or `a` if either is NaN.
template <class V>
MILLRACE_PORTABLE V max(const V& a, const V& b) {
  return select(a < b, b, a);
}

/// The smaller value, or `a` if either is NaN.
template <class V>
MILLRACE_PORTABLE V min(const V& a, const V& b) {
  return select(b < a, b, a);
}

/// `x`, limited to the range from `low` to `high`.
template <class V>
MILLRACE_PORTABLE V clamp(const V& x, const V& low, const V& high) {
  return min(max(x, low), high);
}

/// The magnitude of `x`.
template <class V>
MILLRACE_PORTABLE V abs(const V& x) {
  return max(x, -x);
}

/// A mask of the values that are NaN.
template <class V>
MILLRACE_PORTABLE auto is_nan(const V& x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

/// A mask of the values that are neither NaN nor infinite.
template <class V>
MILLRACE_PORTABLE auto is_finite(const V& x) {
  return x - x == V(0);  // NOLINT(misc-redundant-expression)
}

// A scalar takes the standard function. A vector takes the `vector_` one, found by its type.
#define MILLRACE_MATH_FUNCTION(name)        \
  template <class V>                        \
  MILLRACE_PORTABLE V name(const V& x) {    \
    if constexpr (std::floating_point<V>) { \
      return std::name(x);                  \
    } else {                                \
      return vector_##name(x);              \
    }                                       \
  }

/// The square root.
MILLRACE_MATH_FUNCTION(sqrt)
/// The exponential function.
MILLRACE_MATH_FUNCTION(exp)
/// `exp(x) - 1`, which stays accurate near 0.
MILLRACE_MATH_FUNCTION(expm1)
/// The natural logarithm.
MILLRACE_MATH_FUNCTION(log)
/// `log(1 + x)`, which stays accurate near 0.
MILLRACE_MATH_FUNCTION(log1p)
/// The hyperbolic tangent.
MILLRACE_MATH_FUNCTION(tanh)
/// The Gauss error function.
MILLRACE_MATH_FUNCTION(erf)
/// The sine of an angle in radians.
MILLRACE_MATH_FUNCTION(sin)
/// The cosine of an angle in radians.
MILLRACE_MATH_FUNCTION(cos)
#undef MILLRACE_MATH_FUNCTION

/// 1 / (1 + exp(-x)).
template <class V>
MILLRACE_PORTABLE V sigmoid(const V& x) {
  return V(1) / (V(1) + math::exp(-x));
}

}  // namespace millrace::math
