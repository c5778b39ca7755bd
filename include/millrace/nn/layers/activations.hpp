#pragma once

#include <millrace/nn/layers/elementwise.hpp>
#include <numbers>
#include <string>

namespace millrace {
namespace detail {

struct ReLUFunction {
  static std::string name() { return "ReLU"; }

  template <class V>
  MILLRACE_PORTABLE static V value(const V& x) {
    return math::max(x, V(0));  // in this order, so that a NaN gets through and is noticed
  }
  template <class V>
  MILLRACE_PORTABLE static V slope_from_output(const V& y) {
    return math::select(y > V(0), V(1), V(0));
  }
};

template <double Slope>
struct LeakyReLUFunction {
  static_assert(Slope >= 0 && Slope <= 1, "millrace: the slope of a LeakyReLUWith must be from 0 to 1");
  static std::string name() { return text("LeakyReLU(", Slope, ')'); }

  template <class V>
  MILLRACE_PORTABLE static V value(const V& x) {
    return math::select(x < V(0), x * V(Slope), x);
  }
  template <class V>
  MILLRACE_PORTABLE static V slope_from_output(const V& y) {
    return math::select(y > V(0), V(1), V(Slope));
  }
};

struct GELUFunction {
  static std::string name() { return "GELU"; }

  template <class V>
  MILLRACE_PORTABLE static V normal_share_below(const V& x) {
    return V(0.5) + V(0.5) * math::erf(x * V(1 / std::numbers::sqrt2));
  }
  template <class V>
  MILLRACE_PORTABLE static V value(const V& x) {
    return x * normal_share_below(x);
  }
  template <class V>
  MILLRACE_PORTABLE static V slope(const V& x) {
    return normal_share_below(x) + x * math::exp(V(-0.5) * x * x) * V(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  }
};

struct TanhFunction {
  static std::string name() { return "Tanh"; }

  template <class V>
  MILLRACE_PORTABLE static V value(const V& x) {
    return math::tanh(x);
  }
  template <class V>
  MILLRACE_PORTABLE static V slope_from_output(const V& y) {
    return V(1) - y * y;
  }
};

struct SigmoidFunction {
  static std::string name() { return "Sigmoid"; }

  template <class V>
  MILLRACE_PORTABLE static V value(const V& x) {
    return math::sigmoid(x);
  }
  template <class V>
  MILLRACE_PORTABLE static V slope_from_output(const V& y) {
    return y * (V(1) - y);
  }
};

template <>
inline constexpr LayerKind kind_of_function<ReLUFunction> = LayerKind::relu;

}  // namespace detail

/// max(x, 0).
struct ReLU : Elementwise<detail::ReLUFunction> {};

/// x where it is positive, and `Slope * x` elsewhere.
template <double Slope = 0.01>
struct LeakyReLUWith : Elementwise<detail::LeakyReLUFunction<Slope>> {};
using LeakyReLU = LeakyReLUWith<>;

/// x times the normal distribution function of x: the exact form, not the one with tanh.
struct GELU : Elementwise<detail::GELUFunction> {};

struct Tanh : Elementwise<detail::TanhFunction> {};

struct Sigmoid : Elementwise<detail::SigmoidFunction> {};

}  // namespace millrace
