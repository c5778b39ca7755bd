#pragma once

#include <millrace/nn/layers/batch_norm_functors.hpp>

// Within one sample, a group norm is a batch norm whose channels pool their statistics. So it shares that layer's
// arithmetic, and keeps a set of its factors for each sample.
namespace millrace::detail {

/// The extents and the factors of the samples that are normalised together.
template <class T>
struct NormGroups {
  NormFactors<T> first_factors;
  Index samples;
  Index pixels;  // of a sample
  Index channels;
  Index count;            // the number of groups in a sample
  const Length* lengths;  // of the signals of a padded batch, or null

  MILLRACE_PORTABLE Index real_pixels(Index sample) const { return lengths != nullptr ? lengths[sample] : pixels; }

  Grid grid() const { return {samples, 1, pixels, channels}; }

  bool allows_wide_lanes() const { return first_factors.allows_wide_lanes(); }

  MILLRACE_PORTABLE NormFactors<T> factors_of(Index sample) const {
    return first_factors.moved(sample * NormFactors<T>::arrays * channels);
  }

  /// Groups are numbered through all the samples.
  MILLRACE_PORTABLE Interval channels_of(Index group) const {
    return {group % count * (channels / count), (group % count + 1) * (channels / count)};
  }
};

template <class T, class S>
struct SumSampleMoments {
  static constexpr int sums = 2;

  Pivot<T, S> pivot;  // of the first sample
  Index sample_size;
  const Length* lengths;  // or null

  bool allows_wide_lanes() const { return wide_aligned(pivot.input); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, Site site, auto& total) const {
    if (lengths != nullptr && site.x >= lengths[site.sample]) return;
    site.index -= site.sample * sample_size;
    SumMoments<Pivot<T, S>>{pivot.moved(site.sample * sample_size)}(lanes, site, total);
  }
};

template <class T, class S>
struct SumSampleGradients {
  static constexpr int sums = 2;
  static constexpr Index cost = SumNormGradients<T>::cost;

  NormGroups<T> groups;
  const S* input;
  const S* output_gradient;

  bool allows_wide_lanes() const { return groups.allows_wide_lanes() && wide_aligned(input, output_gradient); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, auto& total) const {
    SumNormGradients<T, S>{groups.factors_of(site.sample), input, output_gradient}(lanes, site, total);
  }
};

/// Stores the two totals of a sample's channel temporarily in `mean_gradient` and `correlation`.
template <class T>
struct HoldTotals {
  NormGroups<T> groups;

  MILLRACE_PORTABLE void operator()(Index i, const Sums<double, 2>& total) const {
    const NormFactors<T> factors = groups.factors_of(i / groups.channels);
    factors.mean_gradient[i % groups.channels] = static_cast<T>(total[0]);
    factors.correlation[i % groups.channels] = static_cast<T>(total[1]);
  }
};

template <class T, class S>
struct PoolMoments {
  NormGroups<T> groups;
  const T* weight;
  Pivot<T, S> first_pivot;  // of the first sample
  double epsilon;

  MILLRACE_PORTABLE void operator()(Index group) const {
    const Index sample = group / groups.count;
    const NormFactors<T> factors = groups.factors_of(sample);
    const Pivot<T, S> pivot =
        first_pivot.moved(sample * groups.pixels * groups.channels);  // the totals are relative to it
    const Interval own = groups.channels_of(group);
    const auto pixels = static_cast<double>(groups.real_pixels(sample));
    const auto size = static_cast<double>(own.size());
    double mean = 0;
    for (Index c = own.begin; c < own.end; ++c) mean += (pivot[c] + factors.mean_gradient[c] / pixels) / size;
    double variance = 0;
    for (Index c = own.begin; c < own.end; ++c) {
      const double offset = pivot[c] - mean;
      variance += ((factors.correlation[c] + 2 * offset * factors.mean_gradient[c]) / pixels + offset * offset) / size;
    }
    const double inverse_deviation = 1 / math::sqrt(math::max(variance, 0.0) + epsilon);
    for (Index c = own.begin; c < own.end; ++c) factors.set(c, mean, inverse_deviation, weight[c]);
  }
};

template <class T, class S>
struct NormaliseGroups {
  NormGroups<T> groups;
  const S* input;
  S* output;

  bool allows_wide_lanes() const { return groups.allows_wide_lanes() && wide_aligned(input, output); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    lanes.store(output + site.index,
                groups.factors_of(site.sample).output(lanes, site, lanes.stream(input + site.index)));
  }
};

/// Adds a channel's totals to its parameters' gradients, in the order of the samples.
template <class T>
struct AddNormGradients {
  NormGroups<T> groups;
  T* weight_gradient;
  T* bias_gradient;

  MILLRACE_PORTABLE void operator()(Index channel) const {
    T of_weight = weight_gradient[channel];
    T of_bias = bias_gradient[channel];
    for (Index sample = 0; sample < groups.samples; ++sample) {
      const NormFactors<T> factors = groups.factors_of(sample);
      of_weight +=
          static_cast<T>(factors.correlation[channel] * static_cast<double>(factors.inverse_deviation[channel]));
      of_bias += factors.mean_gradient[channel];
    }
    weight_gradient[channel] = of_weight;
    bias_gradient[channel] = of_bias;
  }
};

template <class T>
struct PoolGradients {
  NormGroups<T> groups;
  const T* weight;

  MILLRACE_PORTABLE void operator()(Index group) const {
    const NormFactors<T> factors = groups.factors_of(group / groups.count);
    const Interval own = groups.channels_of(group);
    const double inverse_deviation = factors.inverse_deviation[own.begin];
    const double share = inverse_deviation / static_cast<double>(groups.real_pixels(group / groups.count)) /
                         static_cast<double>(own.size());
    double mean_gradient = 0;
    double correlation = 0;
    for (Index c = own.begin; c < own.end; ++c) {
      mean_gradient += share * weight[c] * factors.mean_gradient[c];
      correlation += share * weight[c] * factors.correlation[c] * inverse_deviation * inverse_deviation;
    }
    for (Index c = own.begin; c < own.end; ++c) {
      factors.mean_gradient[c] = static_cast<T>(mean_gradient);
      factors.correlation[c] = static_cast<T>(correlation);
    }
  }
};

/// A channel's weight may be 0, so a group's gradient factors cannot be relative to the weight, as a batch norm's are.
template <class T, class S>
struct GroupInputGradient {
  static constexpr Index cost = 2;

  NormGroups<T> groups;
  const S* input;
  const S* output_gradient;
  S* input_gradient;

  bool allows_wide_lanes() const {
    return groups.allows_wide_lanes() && wide_aligned(input, output_gradient, input_gradient);
  }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    const NormFactors<T> factors = groups.factors_of(site.sample);
    const auto centred = factors.centred(lanes, site, lanes.stream(input + site.index));
    lanes.store(input_gradient + site.index,
                lanes.stream(output_gradient + site.index) * lanes.load(factors.scale + site.channel) -
                    lanes.load(factors.mean_gradient + site.channel) -
                    centred * lanes.load(factors.correlation + site.channel));
  }
};

}  // namespace millrace::detail
