#pragma once

#include <millrace/nn/layer.hpp>
#include <millrace/nn/layers/batch_norm_functors.hpp>
#include <millrace/nn/shape_rule.hpp>
#include <string>

// Within one sample, a group norm is a batch norm whose channels pool their statistics. So it shares that
// layer's passes over the data, and keeps a set of its factors for each sample.
namespace millrace {

namespace detail {

/// Leaves two totals of a channel where its gradient's factors will go.
template <class T>
struct HoldTotals {
  NormFactors<T> factors;

  MILLRACE_PORTABLE void operator()(Index channel, const Sums<double, 2>& total) const {
    factors.mean_gradient[channel] = static_cast<T>(total[0]);
    factors.correlation[channel] = static_cast<T>(total[1]);
  }
};

template <class T>
struct PoolMoments {
  NormFactors<T> factors;
  const T* weight;
  const T* first_pixel;  // which the totals are distances from
  Index size;            // of a group
  double pixels;
  double epsilon;

  MILLRACE_PORTABLE void operator()(Index group) const {
    const Interval own{group * size, (group + 1) * size};
    double mean = 0;
    for (Index c = own.begin; c < own.end; ++c)
      mean += (first_pixel[c] + factors.mean_gradient[c] / pixels) / static_cast<double>(size);
    double variance = 0;
    for (Index c = own.begin; c < own.end; ++c) {
      const double offset = first_pixel[c] - mean;
      variance += ((factors.correlation[c] + 2 * offset * factors.mean_gradient[c]) / pixels + offset * offset) /
                  static_cast<double>(size);
    }
    const double inverse_deviation = 1 / math::sqrt(math::max(variance, 0.0) + epsilon);
    for (Index c = own.begin; c < own.end; ++c) factors.set(c, mean, inverse_deviation, weight[c]);
  }
};

template <class T>
struct PoolGradients {
  NormFactors<T> factors;
  const T* weight;
  T* weight_gradient;
  T* bias_gradient;
  Index size;
  double pixels;

  MILLRACE_PORTABLE void operator()(Index group) const {
    const Interval own{group * size, (group + 1) * size};
    const double inverse_deviation = factors.inverse_deviation[own.begin];
    const double share = inverse_deviation / pixels / static_cast<double>(size);
    double mean_gradient = 0;
    double correlation = 0;
    for (Index c = own.begin; c < own.end; ++c) {
      bias_gradient[c] += factors.mean_gradient[c];
      weight_gradient[c] += static_cast<T>(factors.correlation[c] * inverse_deviation);
      mean_gradient += share * weight[c] * factors.mean_gradient[c];
      correlation += share * weight[c] * factors.correlation[c] * inverse_deviation * inverse_deviation;
    }
    for (Index c = own.begin; c < own.end; ++c) {
      factors.mean_gradient[c] = static_cast<T>(mean_gradient);
      factors.correlation[c] = static_cast<T>(correlation);
    }
  }
};

/// A channel's weight may be 0, so unlike a batch norm's, the pooled factors cannot be relative to it.
template <class T>
struct GroupInputGradient {
  static constexpr Index cost = 2;

  NormFactors<T> factors;
  const T* input;
  const T* output_gradient;
  T* input_gradient;

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    const auto centred = factors.centred(lanes, site, lanes.stream(input + site.index));
    lanes.store(input_gradient + site.index,
                lanes.stream(output_gradient + site.index) * lanes.load(factors.scale + site.channel) -
                    lanes.load(factors.mean_gradient + site.channel) -
                    centred * lanes.load(factors.correlation + site.channel));
  }
};

}  // namespace detail

/// Gives each of `Count` groups of channels a mean of 0 and a variance of 1 within each sample, then scales
/// and shifts each channel. It does not depend on the batch, so it suits small ones.
template <Index Count, double Epsilon = 1e-5>
struct GroupNorm {
  static_assert(Count > 0 && Epsilon > 0, "millrace: a GroupNorm's number of groups and its epsilon must be positive");

  static std::string name() {
    return detail::text("GroupNorm(", Count, Epsilon == 1e-5 ? "" : detail::text(", epsilon ", Epsilon), ')');
  }

  static constexpr Inferred infer(Shape shape) {
    if (shape.back() == dynamic || shape.back() % Count == 0) return shape;
    shape[shape.rank() - 1] = detail::round_up(shape.back(), Count);
    return Inferred::refuse(shape, Misfit::channels);
  }

  template <class T, Backend B>
  class Bound {
   public:
    explicit Bound(LayerSetup& setup)
        : grid_(Grid::matrix(setup.input.elements() / setup.input.back(), setup.input.back())),
          weight_(setup.offset("weight", {grid_.channels}, Initializer::constant(1))),
          bias_(setup.offset("bias", {grid_.channels}, Initializer::constant(0))) {
      setup.memory = LayerMemory{.backward_reads_output = false,
                                 .forward_in_place = true,
                                 .input_gradient_replaces = Replaces::output_gradient,
                                 .kept_per_sample = detail::NormFactors<T>::arrays * grid_.channels};
    }

    void forward(const ForwardPass<T, B>& pass) const {
      for (Index sample = 0; sample < pass.batch; ++sample) {
        const auto factors = factors_of(pass, sample);
        const Index at = sample * grid_.elements();
        pass.backend.template reduce<T>(grid_, detail::SumMoments<T>{pass.input + at}, detail::HoldTotals<T>{factors});
        pass.backend.for_each_index(Count, detail::PoolMoments<T>{factors, pass.value(weight_), pass.input + at,
                                                                  grid_.channels / Count, pixels(), Epsilon});
        pass.backend.template for_each<T>(
            grid_, detail::Normalise<T>{factors, pass.input + at, pass.output + at, grid_.channels});
      }
    }

    void backward(const BackwardPass<T, B>& pass) const {
      for (Index sample = 0; sample < pass.batch; ++sample) {
        const auto factors = factors_of(pass, sample);
        const Index at = sample * grid_.elements();
        pass.backend.template reduce<T>(
            grid_, detail::SumNormGradients<T>{factors, pass.input + at, pass.output_gradient + at},
            detail::HoldTotals<T>{factors});
        pass.backend.for_each_index(
            Count, detail::PoolGradients<T>{factors, pass.value(weight_), pass.gradient(weight_), pass.gradient(bias_),
                                            grid_.channels / Count, pixels()});
        if (pass.input_gradient == nullptr) continue;
        pass.backend.template for_each<T>(
            grid_, detail::GroupInputGradient<T>{factors, pass.input + at, pass.output_gradient + at,
                                                 pass.input_gradient + at});
      }
    }

   private:
    double pixels() const { return static_cast<double>(grid_.pixels()); }

    detail::NormFactors<T> factors_of(const auto& pass, Index sample) const {
      return {pass.kept + sample * detail::NormFactors<T>::arrays * grid_.channels, grid_.channels, pass.value(bias_),
              false};
    }

    Grid grid_;
    Parameter weight_;
    Parameter bias_;
  };
};

}  // namespace millrace
