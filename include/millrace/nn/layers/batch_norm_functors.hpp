#pragma once

#include <millrace/backend/backend.hpp>
#include <millrace/nn/layers/norm_sums.hpp>

namespace millrace::detail {

/// What a batch norm works out for each channel, in the memory that it keeps for the backward pass.
template <class T>
struct NormFactors : Normalisation<T> {
  static constexpr Index arrays = 5;

  NormFactors(T* kept, Index channels, const T* shifts, bool with_relu)
      : Normalisation<T>{kept, kept + channels, shifts, with_relu},
        inverse_deviation(kept + 2 * channels),
        mean_gradient(kept + 3 * channels),
        correlation(kept + 4 * channels) {}

  bool allows_wide_lanes() const {
    return Normalisation<T>::allows_wide_lanes() && wide_aligned(mean_gradient, correlation);
  }

  /// Returns the set of factors that lies `elements` further on in memory, and has the same shifts.
  MILLRACE_PORTABLE NormFactors moved(Index elements) const {
    NormFactors other = *this;
    other.mean += elements;
    other.scale += elements;
    other.inverse_deviation += elements;
    other.mean_gradient += elements;
    other.correlation += elements;
    return other;
  }

  MILLRACE_PORTABLE void set(Index channel, double centre, double inverse, T weight) const {
    this->mean[channel] = static_cast<T>(centre);
    inverse_deviation[channel] = static_cast<T>(inverse);
    this->scale[channel] = static_cast<T>(weight * inverse);
  }

  template <class V>
  MILLRACE_PORTABLE V input_gradient(const auto& lanes, const Site& site, const V& centred_x,
                                     const V& passed_gradient) const {
    const V through_statistics =
        lanes.load(mean_gradient + site.channel) + centred_x * lanes.load(correlation + site.channel);
    return (passed_gradient - through_statistics) * lanes.load(this->scale + site.channel);
  }

  T* inverse_deviation;  // `scale` is the weight times this
  T* mean_gradient;
  T* correlation;  // the mean product of the gradient and the centred input, divided by the variance
};

/// Sets a channel's factors from the batch's moments, or from the running statistics. With replicas, a first call
/// writes three sums for each channel to `shared`, and a second call reads them after the all-reduce.
template <class T, class S>
struct SetFactors {
  NormFactors<T> factors;
  const T* weight;
  T* running_mean;
  T* running_variance;
  Pivot<T, S> pivot;  // which the totals are relative to
  ValueCount values_in_batch;
  double momentum;
  double epsilon;
  double* shared;  // or null

  MILLRACE_PORTABLE void operator()(Index channel) const {
    const double values = shared != nullptr ? shared[3 * channel] : 0;
    if (values <= 1) return set(channel, running_mean[channel], running_variance[channel]);
    const double mean = shared[3 * channel + 1] / values;
    learn(channel, values, mean, shared[3 * channel + 2] / values - mean * mean);
  }

  MILLRACE_PORTABLE void operator()(Index channel, const Sums<double, 2>& total) const {
    const double count = values_in_batch();
    const double distance = total[0] / count;
    const double mean = pivot[channel] + distance;
    const double variance = total[1] / count - distance * distance;
    if (shared == nullptr && count <= 1) return set(channel, running_mean[channel], running_variance[channel]);
    if (shared == nullptr) return learn(channel, count, mean, variance);
    shared[3 * channel] = count;
    shared[3 * channel + 1] = count * mean;
    shared[3 * channel + 2] = count * (variance + mean * mean);
  }

  MILLRACE_PORTABLE void learn(Index channel, double values, double mean, double variance) const {
    variance = math::max(variance, 0.0);
    set(channel, mean, variance);
    running_mean[channel] += static_cast<T>(momentum * (mean - running_mean[channel]));
    running_variance[channel] +=
        static_cast<T>(momentum * (variance * values / (values - 1) - running_variance[channel]));
  }

  MILLRACE_PORTABLE void set(Index channel, double mean, double variance) const {
    factors.set(channel, mean, 1 / math::sqrt(variance + epsilon), weight[channel]);
  }
};

/// A channel's running statistics and parameters, as one scale and one shift.
template <class T>
struct FoldNorm {
  const T* weight;
  const T* bias;
  const T* mean;
  const T* variance;
  double epsilon;
  T* scale;
  T* shift;

  MILLRACE_PORTABLE void operator()(Index channel) const {
    scale[channel] = static_cast<T>(weight[channel] / math::sqrt(variance[channel] + epsilon));
    shift[channel] = static_cast<T>(bias[channel] - static_cast<double>(mean[channel]) * scale[channel]);
  }
};

template <class T, class S>
struct Normalise {
  NormFactors<T> factors;
  const S* input;
  S* output;
  Index output_step;  // from one row to the next
  const S* residual = nullptr;
  bool then_relu = false;

  bool allows_wide_lanes() const {
    return factors.allows_wide_lanes() && wide_aligned(input, output, output_step, residual);
  }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    auto value = factors.output(lanes, site, lanes.stream(input + site.index));
    if (residual != nullptr) value += lanes.stream(residual + site.index);
    if (then_relu) value = math::max(value, decltype(value)(0));
    lanes.store(output + site.x * output_step + site.channel, value);
  }
};

template <class T>
struct SetGradientFactors {
  NormFactors<T> factors;
  T* weight_gradient;
  T* bias_gradient;
  ValueCount count;  // 0 if running statistics were used
  double* shared;    // as in `SetFactors`

  MILLRACE_PORTABLE void operator()(Index channel, const Sums<double, 2>& total) const {
    bias_gradient[channel] += static_cast<T>(total[0]);
    weight_gradient[channel] += static_cast<T>(total[1] * factors.inverse_deviation[channel]);
    if (shared == nullptr) return set(channel, count(), total[0], total[1]);
    shared[3 * channel] = count();
    shared[3 * channel + 1] = total[0];
    shared[3 * channel + 2] = total[1];
  }

  MILLRACE_PORTABLE void operator()(Index channel) const {
    set(channel, shared[3 * channel], shared[3 * channel + 1], shared[3 * channel + 2]);
  }

  MILLRACE_PORTABLE void set(Index channel, double values, double sum, double product) const {
    const double share = values > 1 ? 1 / values : 0;
    const double inverse_deviation = factors.inverse_deviation[channel];
    factors.mean_gradient[channel] = static_cast<T>(sum * share);
    factors.correlation[channel] = static_cast<T>(product * share * inverse_deviation * inverse_deviation);
  }
};

/// Zeroes the gradient factors of a frozen norm, whose statistics do not depend on its input.
template <class T>
struct ClearGradientFactors {
  NormFactors<T> factors;

  MILLRACE_PORTABLE void operator()(Index channel) const {
    factors.mean_gradient[channel] = 0;
    factors.correlation[channel] = 0;
  }
};

template <class T, class S>
struct NormInputGradient {
  static constexpr Index cost = 2;

  NormFactors<T> factors;
  const S* input;
  const S* output_gradient;
  S* input_gradient;
  Index gradient_gap = 0;  // as in `BackwardFusion`

  bool allows_wide_lanes() const {
    return factors.allows_wide_lanes() && wide_aligned(input, output_gradient, input_gradient);
  }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    const auto centred = factors.centred(lanes, site, lanes.stream(input + site.index));
    const auto gradient =
        factors.passed(lanes, site, centred, lanes.stream(output_gradient + site.index + site.x * gradient_gap));
    lanes.store(input_gradient + site.index, factors.input_gradient(lanes, site, centred, gradient));
  }
};

}  // namespace millrace::detail
