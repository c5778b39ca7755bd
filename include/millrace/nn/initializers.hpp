#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <millrace/core/random.hpp>
#include <millrace/core/tensor.hpp>

namespace millrace {

/// The distribution that a parameter's first values are drawn from.
class Initializer {
 public:
  /// Sets every element to `value`.
  static Initializer constant(double value) { return {Kind::constant, value}; }

  /// Draws uniformly from `-bound` to `bound`.
  static Initializer uniform(double bound) { return {Kind::uniform, bound}; }

  /// Draws from a normal distribution with a mean of 0.
  static Initializer normal(double deviation) { return {Kind::normal, deviation}; }

  /// Each unit's weights are a random vector of this length, and the biases are spaced evenly from
  /// `-length` to `length`.
  static Initializer directions(double length) { return {Kind::directions, length}; }

  /// The initialiser for the bias that goes with these weights.
  Initializer for_bias() const { return kind_ == Kind::directions ? Initializer(Kind::ramp, size_) : constant(0); }

  /// A tensor of first values. The same generator gives the same tensor.
  template <class T>
  Tensor<T> draw(const Shape& shape, Random random) const {
    Tensor<T> tensor(shape, static_cast<T>(size_));
    const auto last = static_cast<double>(tensor.size()) - 1;
    for (std::size_t i = 0; i < tensor.size() && kind_ != Kind::constant; ++i) {
      if (kind_ == Kind::ramp) {
        tensor[i] = static_cast<T>(last > 0 ? size_ * (2 * static_cast<double>(i) / last - 1) : 0);
      } else {
        tensor[i] = static_cast<T>(kind_ == Kind::uniform ? random.uniform(-size_, size_) : random.normal(0, size_));
      }
    }
    if (kind_ == Kind::directions) set_lengths(tensor);
    return tensor;
  }

 private:
  enum class Kind : std::uint8_t { constant, uniform, normal, directions, ramp };

  Initializer(Kind kind, double size) : kind_(kind), size_(size) {}

  /// Scales each unit's weights to the length `size_`. A unit is a column of a dense matrix, or one
  /// filter of a convolution.
  template <class T>
  void set_lengths(Tensor<T>& weights) const {
    const bool in_columns = weights.shape().rank() == 2;
    const Index units = weights.shape()[in_columns ? 1 : 0];
    const Index inputs = weights.shape().elements() / units;
    for (Index unit = 0; unit < units; ++unit) {
      const auto at = [&](Index i) -> T& { return weights[in_columns ? i * units + unit : unit * inputs + i]; };
      double square = 0;
      for (Index i = 0; i < inputs; ++i) square += at(i) * at(i);
      for (Index i = 0; i < inputs; ++i) at(i) *= static_cast<T>(size_ / std::sqrt(square));
    }
  }

  Kind kind_;
  double size_;
};

/// A tag that chooses a layer's initial weights from its fan-in and its fan-out. You can write your own tag.
template <class Tag>
concept InitializerTag = requires(double fan_in, double fan_out) {
  { Tag::initializer(fan_in, fan_out) } -> std::same_as<Initializer>;
};

/// Variance 2 / fan_in, which keeps the scale of a signal through ReLUs. The default.
struct HeUniform {
  static Initializer initializer(double fan_in, double /*fan_out*/) {
    return Initializer::uniform(std::sqrt(6 / fan_in));
  }
};

/// The variance of `HeUniform`, in a normal distribution.
struct HeNormal {
  static Initializer initializer(double fan_in, double /*fan_out*/) {
    return Initializer::normal(std::sqrt(2 / fan_in));
  }
};

/// Variance 2 / (fan_in + fan_out), for tanh and sigmoid.
struct GlorotUniform {
  static Initializer initializer(double fan_in, double fan_out) {
    return Initializer::uniform(std::sqrt(6 / (fan_in + fan_out)));
  }
};

/// The variance of `GlorotUniform`, in a normal distribution.
struct GlorotNormal {
  static Initializer initializer(double fan_in, double fan_out) {
    return Initializer::normal(std::sqrt(2 / (fan_in + fan_out)));
  }
};

/// Variance 1 / (3 fan_in), as in PyTorch. Smaller weights learn faster in shallow or normalised networks.
struct FanInUniform {
  static Initializer initializer(double fan_in, double /*fan_out*/) {
    return Initializer::uniform(1 / std::sqrt(fan_in));
  }
};

/// For a dense layer before a tanh, with inputs from -1 to 1. It spreads the units so that the steep parts of their
/// tanh curves together cover the inputs' range.
struct NguyenWidrow {
  static Initializer initializer(double fan_in, double fan_out) {
    return Initializer::directions(0.7 * std::pow(fan_out, 1 / fan_in));
  }
};

/// A fixed deviation, whatever the fans. Transformers often use 0.02.
template <double Deviation>
struct NormalWith {
  static_assert(Deviation > 0, "millrace: the deviation of a NormalWith must be positive");
  static Initializer initializer(double /*fan_in*/, double /*fan_out*/) { return Initializer::normal(Deviation); }
};

/// All zero: for the last layer of a residual branch, which then starts by changing nothing.
struct Zeros {
  static Initializer initializer(double /*fan_in*/, double /*fan_out*/) { return Initializer::constant(0); }
};

}  // namespace millrace
