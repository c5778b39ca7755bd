#pragma once

#include <millrace/core/math.hpp>
#include <numbers>
#include <type_traits>

namespace millrace::detail {

/// A dual number: a value and its derivative with respect to one variable. A portable function that is given one works
/// out its own slope. `V` is a number or a vector of numbers.
template <class V>
struct Dual {
  V value;
  V slope;

  Dual() = default;
  MILLRACE_PORTABLE Dual(const V& at, const V& derivative) : value(at), slope(derivative) {}

  /// A constant.
  template <class Number>
    requires std::is_arithmetic_v<Number>
  MILLRACE_PORTABLE Dual(Number constant) : value(static_cast<V>(constant)), slope(0) {}  // NOLINT(*-explicit-*)

  MILLRACE_PORTABLE static Dual variable(const V& at) { return {at, V(1)}; }
  MILLRACE_PORTABLE static Dual constant(const V& at) { return {at, V(0)}; }

  template <class Mask>
  MILLRACE_PORTABLE static Dual select(const Mask& mask, const Dual& a, const Dual& b) {
    return {math::select(mask, a.value, b.value), math::select(mask, a.slope, b.slope)};
  }

  MILLRACE_PORTABLE Dual operator-() const { return {-value, -slope}; }
  MILLRACE_PORTABLE Dual& operator+=(const Dual& other) { return *this = *this + other; }
  MILLRACE_PORTABLE Dual& operator-=(const Dual& other) { return *this = *this - other; }
  MILLRACE_PORTABLE Dual& operator*=(const Dual& other) { return *this = *this * other; }
  MILLRACE_PORTABLE Dual& operator/=(const Dual& other) { return *this = *this / other; }

  MILLRACE_PORTABLE friend Dual operator+(const Dual& a, const Dual& b) {
    return {a.value + b.value, a.slope + b.slope};
  }
  MILLRACE_PORTABLE friend Dual operator-(const Dual& a, const Dual& b) {
    return {a.value - b.value, a.slope - b.slope};
  }

  MILLRACE_PORTABLE friend Dual operator*(const Dual& a, const Dual& b) {
    return {a.value * b.value, times(a.slope, b.value) + times(a.value, b.slope)};
  }

  MILLRACE_PORTABLE friend Dual operator/(const Dual& a, const Dual& b) {
    const V quotient = a.value / b.value;
    return {quotient, (a.slope - times(quotient, b.slope)) / b.value};
  }

  MILLRACE_PORTABLE friend auto operator<(const Dual& a, const Dual& b) { return a.value < b.value; }
  MILLRACE_PORTABLE friend auto operator>(const Dual& a, const Dual& b) { return a.value > b.value; }
  MILLRACE_PORTABLE friend auto operator<=(const Dual& a, const Dual& b) { return a.value <= b.value; }
  MILLRACE_PORTABLE friend auto operator>=(const Dual& a, const Dual& b) { return a.value >= b.value; }
  MILLRACE_PORTABLE friend auto operator==(const Dual& a, const Dual& b) { return a.value == b.value; }
  MILLRACE_PORTABLE friend auto operator!=(const Dual& a, const Dual& b) { return a.value != b.value; }

  // The functions of `math` find these by their argument's type.
  MILLRACE_PORTABLE friend Dual vector_log(const Dual& x) { return x.chain(math::log(x.value), V(1) / x.value); }
  MILLRACE_PORTABLE friend Dual vector_log1p(const Dual& x) {
    return x.chain(math::log1p(x.value), V(1) / (V(1) + x.value));
  }
  MILLRACE_PORTABLE friend Dual vector_expm1(const Dual& x) {
    return x.chain(math::expm1(x.value), math::exp(x.value));
  }
  MILLRACE_PORTABLE friend Dual vector_sin(const Dual& x) { return x.chain(math::sin(x.value), math::cos(x.value)); }
  MILLRACE_PORTABLE friend Dual vector_cos(const Dual& x) { return x.chain(math::cos(x.value), -math::sin(x.value)); }

  MILLRACE_PORTABLE friend Dual vector_sqrt(const Dual& x) {
    const V root = math::sqrt(x.value);
    return x.chain(root, V(0.5) / root);
  }

  MILLRACE_PORTABLE friend Dual vector_exp(const Dual& x) {
    const V power = math::exp(x.value);
    return x.chain(power, power);
  }

  MILLRACE_PORTABLE friend Dual vector_tanh(const Dual& x) {
    const V y = math::tanh(x.value);
    return x.chain(y, V(1) - y * y);
  }

  MILLRACE_PORTABLE friend Dual vector_erf(const Dual& x) {
    return x.chain(math::erf(x.value), V(2 * std::numbers::inv_sqrtpi) * math::exp(-x.value * x.value));
  }

 private:
  /// A product in which 0 times infinity is 0. So the slope of `1 / (1 + exp(-x))` is 0 where `exp` overflows, and a
  /// constant keeps the slope 0 where a function is infinitely steep.
  MILLRACE_PORTABLE static V times(const V& a, const V& b) { return math::select(a == V(0) || b == V(0), V(0), a * b); }

  MILLRACE_PORTABLE Dual chain(const V& result, const V& derivative) const {
    return {result, times(derivative, slope)};
  }
};

/// Whether a layer's function or a loss gives its slope itself.
template <class Function, class... V>
concept HasSlope = requires(const Function function, const V&... at) { function.slope(at...); };

}  // namespace millrace::detail
