#pragma once

#include <millrace/backend/gelu.hpp>
#include <millrace/nn/layers/elementwise.hpp>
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
  MILLRACE_PORTABLE static V value(const V& x) {
    return GeluAt<V>(x).value;
  }
  template <class V>
  MILLRACE_PORTABLE static V slope(const V& x) {
    return GeluAt<V>(x).slope;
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

struct SiLUFunction {
  static std::string name() { return "SiLU"; }

  template <class V>
  MILLRACE_PORTABLE static V value(const V& x) {
    return x * gate_at(x);
  }

  template <class V>
  MILLRACE_PORTABLE static V slope(const V& x) {
    const V gate = gate_at(x);
    return gate * (V(1) + x * (V(1) - gate));
  }

  /// The sigmoid. The CPU's vectors have a faster exp for arguments that are not positive.
  template <class V>
  MILLRACE_PORTABLE static V gate_at(const V& x) {
    if constexpr (requires { vector_exp_nonpositive(x); }) {
      const V decay = vector_exp_nonpositive(math::min(x, -x));
      return math::select(x < V(0), decay, V(1)) / (V(1) + decay);
    } else {
      return math::sigmoid(x);
    }
  }
};

struct ReLU6Function {
  static std::string name() { return "ReLU6"; }

  template <class V>
  MILLRACE_PORTABLE static V value(const V& x) {
    return math::clamp(x, V(0), V(6));
  }

  template <class V>
  MILLRACE_PORTABLE static V slope_from_output(const V& y) {
    return math::select(y > V(0) && y < V(6), V(1), V(0));
  }
};

struct HardSigmoidFunction {
  static std::string name() { return "HardSigmoid"; }

  template <class V>
  MILLRACE_PORTABLE static V value(const V& x) {
    return math::clamp(x + V(3), V(0), V(6)) * V(1.0 / 6);
  }

  template <class V>
  MILLRACE_PORTABLE static V slope(const V& x) {
    return math::select(x > V(-3) && x < V(3), V(1.0 / 6), V(0));
  }
};

struct HardSwishFunction {
  static std::string name() { return "HardSwish"; }

  template <class V>
  MILLRACE_PORTABLE static V value(const V& x) {
    return x * HardSigmoidFunction::value(x);
  }

  template <class V>
  MILLRACE_PORTABLE static V slope(const V& x) {
    return math::select(x <= V(-3), V(0), math::select(x < V(3), x * V(1.0 / 3) + V(0.5), V(1)));
  }
};

template <double Alpha>
struct ELUFunction {
  static_assert(Alpha >= 0, "millrace: the alpha of an ELUWith must not be negative");

  static std::string name() { return text("ELU(", Alpha, ')'); }

  template <class V>
  MILLRACE_PORTABLE static V value(const V& x) {
    return math::select(x <= V(0), V(Alpha) * math::expm1(x), x);
  }

  template <class V>
  MILLRACE_PORTABLE static V slope_from_output(const V& y) {
    return math::select(y > V(0), V(1), y + V(Alpha));
  }
};

struct SoftplusFunction {
  static std::string name() { return "Softplus"; }

  template <class V>
  MILLRACE_PORTABLE static V value(const V& x) {
    return math::max(x, V(0)) + math::log1p(math::exp(-math::abs(x)));
  }

  template <class V>
  MILLRACE_PORTABLE static V slope(const V& x) {
    return math::sigmoid(x);
  }
};

template <>
inline constexpr LayerKind kind_of_function<ReLUFunction> = LayerKind::relu;

template <>
inline constexpr LayerKind kind_of_function<GELUFunction> = LayerKind::gelu;

}  // namespace detail

/// max(x, 0).
struct ReLU : Elementwise<detail::ReLUFunction> {};

/// x where it is positive, and `Slope * x` elsewhere.
template <double Slope = 0.01>
struct LeakyReLUWith : Elementwise<detail::LeakyReLUFunction<Slope>> {};

/// A leaky ReLU with the slope 0.01.
using LeakyReLU = LeakyReLUWith<>;

/// x times the normal distribution function of x: the exact form, not the one with tanh.
struct GELU : Elementwise<detail::GELUFunction> {};

/// x times its sigmoid, also known as swish.
struct SiLU : Elementwise<detail::SiLUFunction> {};

/// x, limited to the range from 0 to 6.
struct ReLU6 : Elementwise<detail::ReLU6Function> {};

/// `ReLU6(x + 3) / 6`.
struct HardSigmoid : Elementwise<detail::HardSigmoidFunction> {};

/// x times its hard sigmoid.
struct HardSwish : Elementwise<detail::HardSwishFunction> {};

/// x where it is positive, and `Alpha * (exp(x) - 1)` elsewhere.
template <double Alpha = 1.0>
struct ELUWith : Elementwise<detail::ELUFunction<Alpha>> {};

/// An ELU with an alpha of 1.
using ELU = ELUWith<>;

/// `log(1 + exp(x))`.
struct Softplus : Elementwise<detail::SoftplusFunction> {};

/// The hyperbolic tangent, from -1 to 1.
struct Tanh : Elementwise<detail::TanhFunction> {};

/// `1 / (1 + exp(-x))`. `BinaryCrossEntropy` applies this itself, so leave it out of a network for that loss.
struct Sigmoid : Elementwise<detail::SigmoidFunction> {};

}  // namespace millrace
