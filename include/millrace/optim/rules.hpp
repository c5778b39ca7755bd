#pragma once

#include <cmath>
#include <cstdint>
#include <millrace/core/error.hpp>
#include <millrace/core/math.hpp>
#include <string>

// The update rules. Each is a plain struct of options with
//   moments:            how many arrays of state it keeps, which start at zero
//   coefficients(step): the numbers for a step, counted from 1, as an object whose `update` changes one element
// Weight decay applies to weights only, never to biases or to the scales of norms.
namespace millrace {

/// One element of a parameter, or a vector of them, during an update.
template <class V>
struct Update {
  V value;     ///< the parameter, which `update` changes
  V gradient;  ///< after clipping
  V first;     ///< the rule's moments, as many as it keeps
  V second;    ///< unused unless the rule keeps two moments
  V rate;      ///< the learning rate, after the schedule
  V decay;     ///< the weight decay, or 0 if it does not apply to this parameter
};

namespace detail {

inline void check_fraction(const char* option, double value) {
  check_option(value >= 0 && value < 1, option, value, "at least 0 and below 1");
}

template <class T, bool Decoupled>
struct AdamCoefficients {
  AdamCoefficients(double beta1, double beta2, double small, std::uint64_t step)
      : take_first(static_cast<T>(1 - beta1)),
        take_second(static_cast<T>(1 - beta2)),
        unbias_first(static_cast<T>(1 / (1 - std::pow(beta1, static_cast<double>(step))))),
        unbias_root(static_cast<T>(1 / std::sqrt(1 - std::pow(beta2, static_cast<double>(step))))),
        epsilon(static_cast<T>(small)) {
    check_fraction("beta1", beta1);
    check_fraction("beta2", beta2);
    check_option(epsilon > 0 && std::isfinite(epsilon), "epsilon", small, "positive and finite");
  }

  template <class V>
  MILLRACE_PORTABLE void update(Update<V>& u) const {
    if constexpr (Decoupled) {
      u.value -= u.rate * u.decay * u.value;
    } else {
      u.gradient += u.decay * u.value;
    }
    u.first += V(take_first) * (u.gradient - u.first);
    u.second += V(take_second) * (u.gradient * u.gradient - u.second);
    u.value -= u.rate * V(unbias_first) * u.first / (math::sqrt(u.second) * V(unbias_root) + V(epsilon));
  }

  T take_first;
  T take_second;
  T unbias_first;
  T unbias_root;
  T epsilon;
};

template <class T>
struct SGDCoefficients {
  T momentum;
  bool nesterov;

  template <class V>
  MILLRACE_PORTABLE void update(Update<V>& u) const {
    u.gradient += u.decay * u.value;
    u.first = V(momentum) * u.first + u.gradient;
    u.value -= u.rate * (nesterov ? u.gradient + V(momentum) * u.first : u.first);
  }
};

template <class T>
struct RMSPropCoefficients {
  T take;
  T epsilon;
  T momentum;

  template <class V>
  MILLRACE_PORTABLE void update(Update<V>& u) const {
    u.gradient += u.decay * u.value;
    u.second += V(take) * (u.gradient * u.gradient - u.second);
    u.first = V(momentum) * u.first + u.gradient / (math::sqrt(u.second) + V(epsilon));
    u.value -= u.rate * u.first;
  }
};

}  // namespace detail

/// Gradient descent with momentum. Weight decay is added to the gradient.
struct SGD {
  static constexpr int moments = 1;

  double learning_rate = 0.01;  ///< before the schedule's factor
  double momentum = 0;          ///< the share of the velocity that each step keeps, from 0 to below 1
  double weight_decay = 0;      ///< the factor on a weight that is added to its gradient
  bool nesterov = false;        ///< uses Nesterov's form of momentum

  std::string description() const {
    return detail::text("SGD with momentum ", momentum, nesterov ? ", Nesterov's," : "");
  }

  template <class T>
  detail::SGDCoefficients<T> coefficients(std::uint64_t /*step*/) const {
    detail::check_fraction("momentum", momentum);
    return {static_cast<T>(momentum), nesterov};
  }
};

/// Adam. Weight decay is added to the gradient. If you use weight decay, `AdamW` is usually the better choice.
struct Adam {
  static constexpr int moments = 2;

  double learning_rate = 1e-3;  ///< before the schedule's factor
  double beta1 = 0.9;           ///< the share of the gradient's running mean that each step keeps
  double beta2 = 0.999;         ///< the same for the running mean of its square
  double epsilon = 1e-8;        ///< added to the root of that mean, before dividing by it
  double weight_decay = 0;      ///< the factor on a weight that is added to its gradient

  std::string description() const { return detail::text("Adam(", beta1, ", ", beta2, ", ", epsilon, ')'); }

  template <class T>
  detail::AdamCoefficients<T, false> coefficients(std::uint64_t step) const {
    return {beta1, beta2, epsilon, step};
  }
};

/// Adam with weight decay that shrinks the weights directly.
struct AdamW {
  static constexpr int moments = 2;

  /// These four are as in `Adam`.
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0.01;  ///< Each step shrinks a weight by this share of it, times the learning rate.

  std::string description() const { return detail::text("AdamW(", beta1, ", ", beta2, ", ", epsilon, ')'); }

  template <class T>
  detail::AdamCoefficients<T, true> coefficients(std::uint64_t step) const {
    return {beta1, beta2, epsilon, step};
  }
};

/// Divides the gradient by the root of its running mean square, of which `smoothing` is kept each step.
struct RMSProp {
  static constexpr int moments = 2;

  double learning_rate = 1e-3;  ///< before the schedule's factor
  double smoothing = 0.99;      ///< from 0 to below 1
  double epsilon = 1e-8;        ///< added to the root, before dividing by it
  double momentum = 0;          ///< as in `SGD`, on the divided gradient
  double weight_decay = 0;      ///< the factor on a weight that is added to its gradient

  std::string description() const { return detail::text("RMSProp(", smoothing, ", ", epsilon, ", ", momentum, ')'); }

  template <class T>
  detail::RMSPropCoefficients<T> coefficients(std::uint64_t /*step*/) const {
    detail::check_fraction("smoothing", smoothing);
    detail::check_fraction("momentum", momentum);
    detail::check_option(static_cast<T>(epsilon) > 0 && std::isfinite(epsilon), "epsilon", epsilon,
                         "positive and finite");
    return {static_cast<T>(1 - smoothing), static_cast<T>(epsilon), static_cast<T>(momentum)};
  }
};

}  // namespace millrace
