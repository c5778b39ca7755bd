#pragma once

#include <millrace/nn/layers/activations.hpp>
#include <millrace/nn/losses/loss.hpp>
#include <string>

// Losses that compare each output with its own target. Their mean is over all elements.
namespace millrace {

/// The mean of the squared errors.
struct MSE {
  static std::string description() { return "MSE"; }

  template <class V>
  MILLRACE_PORTABLE V value(const V& output, const V& target) const {
    return (output - target) * (output - target);
  }
  template <class V>
  MILLRACE_PORTABLE V slope(const V& output, const V& target) const {
    return V(2) * (output - target);
  }
};

/// The mean of the absolute errors.
struct L1 {
  static std::string description() { return "L1"; }

  template <class V>
  MILLRACE_PORTABLE V value(const V& output, const V& target) const {
    return math::abs(output - target);
  }
  template <class V>
  MILLRACE_PORTABLE V slope(const V& output, const V& target) const {
    return math::select(output > target, V(1), math::select(output < target, V(-1), V(0)));
  }
};

/// Half the squared error up to an error of `delta`, and a straight line beyond.
struct Huber {
  double delta = 1;  ///< in the targets' units. It must be positive.

  std::string description() const { return detail::text("Huber(", delta, ')'); }
  void check() const { detail::check_option(delta > 0, "Huber's delta", delta, "positive"); }

  template <class V>
  MILLRACE_PORTABLE V value(const V& output, const V& target) const {
    const V clipped = slope(output, target);
    return clipped * (output - target - V(0.5) * clipped);
  }
  template <class V>
  MILLRACE_PORTABLE V slope(const V& output, const V& target) const {
    return math::clamp(output - target, V(-delta), V(delta));
  }
};

/// The sigmoid of each output against a target from 0 to 1. The network gives raw scores.
struct BinaryCrossEntropy {
  /// The layer that this loss applies itself.
  using Includes = Sigmoid;
  static constexpr double lowest_target = 0;
  static constexpr double highest_target = 1;

  static std::string description() { return "BinaryCrossEntropy"; }

  template <class V>
  MILLRACE_PORTABLE V value(const V& output, const V& target) const {
    return math::max(output, V(0)) - output * target + math::log1p(math::exp(-math::abs(output)));
  }
  template <class V>
  MILLRACE_PORTABLE V slope(const V& output, const V& target) const {
    return math::sigmoid(output) - target;
  }
};

}  // namespace millrace
