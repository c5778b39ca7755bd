#pragma once

#include <millrace/backend/optional_operations.hpp>
#include <millrace/nn/layer.hpp>
#include <millrace/nn/layers/group_norm_functors.hpp>
#include <millrace/nn/shape_rule.hpp>
#include <string>

namespace millrace {
namespace detail {

struct GroupNormOptions {
  Index groups;  // `dynamic` for one group for each channel
  double epsilon;
  bool affine = true;
};

template <class T, Backend B>
class GroupNormKernel {
 public:
  GroupNormKernel(LayerSetup& setup, const GroupNormOptions& options)
      : options_(options), grid_(Grid::matrix(setup.input.elements() / setup.input.back(), setup.input.back())) {
    if (options.groups == dynamic) options_.groups = grid_.channels;
    if (options.affine) {
      weight_ = setup.offset("weight", {grid_.channels}, Initializer::constant(1));
      bias_ = setup.offset("bias", {grid_.channels}, Initializer::constant(0));
    }
    setup.memory = LayerMemory{.backward_reads_output = false,
                               .forward_in_place = true,
                               .input_gradient_replaces = Replaces::output_gradient,
                               .kept = options.affine ? 0 : 2 * grid_.channels,
                               .kept_per_sample = NormFactors<T>::arrays * grid_.channels};
  }

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    if (!options_.affine) {
      fill(pass.backend, constants(pass), grid_.channels, T{1});
      fill(pass.backend, constants(pass) + grid_.channels, grid_.channels, T{0});
    }
    for (Index first = 0; first < pass.batch; first += samples_at_once(pass)) {
      const auto groups = groups_from(pass, first);
      const S* input = pass.input + first * grid_.elements();
      const Pivot<T, S> pivot = Pivot<T, S>::of(input, pass.lengths != nullptr ? 1 : grid_.pixels(), grid_.channels);
      reduce(pass, groups, SumSampleMoments<T, S>{pivot, grid_.elements(), groups.lengths});
      pass.backend.for_each_index(groups.samples * options_.groups,
                                  PoolMoments<T, S>{groups, weights(pass), pivot, options_.epsilon});
      pass.backend.template for_each<T>(groups.grid(),
                                        NormaliseGroups<T, S>{groups, input, pass.output + first * grid_.elements()});
    }
  }

  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    for (Index first = 0; first < pass.batch; first += samples_at_once(pass)) {
      const auto groups = groups_from(pass, first);
      const Index at = first * grid_.elements();
      reduce(pass, groups, SumSampleGradients<T, S>{groups, pass.input + at, pass.output_gradient + at});
      if (options_.affine && !pass.frozen) {
        pass.backend.for_each_index(grid_.channels,
                                    AddNormGradients<T>{groups, pass.gradient(weight_), pass.gradient(bias_)});
      }
      if (pass.input_gradient == nullptr) continue;
      pass.backend.for_each_index(groups.samples * options_.groups, PoolGradients<T>{groups, weights(pass)});
      pass.backend.template for_each<T>(
          groups.grid(),
          GroupInputGradient<T, S>{groups, pass.input + at, pass.output_gradient + at, pass.input_gradient + at});
    }
  }

 private:
  /// A GPU takes the whole batch in each launch. The CPU takes one sample at a time, which then stays in its cache.
  static Index samples_at_once(const LayerPass<T, B>& pass) { return ReducesEachSample<B> ? pass.batch : 1; }

  /// A norm without parameters keeps scales of 1 and shifts of 0 after the factors of the last sample.
  T* constants(const auto& pass) const { return pass.kept + pass.batch * NormFactors<T>::arrays * grid_.channels; }
  const T* weights(const auto& pass) const { return options_.affine ? pass.value(weight_) : constants(pass); }

  NormGroups<T> groups_from(const auto& pass, Index sample) const {
    const Index channels = grid_.channels;
    const T* shifts = options_.affine ? pass.value(bias_) : constants(pass) + channels;
    return {{pass.kept + sample * NormFactors<T>::arrays * channels, channels, shifts, false},
            samples_at_once(pass),
            grid_.pixels(),
            channels,
            options_.groups,
            pass.lengths != nullptr ? pass.lengths + sample : nullptr};
  }

  static void reduce(const LayerPass<T, B>& pass, const NormGroups<T>& groups, const auto& functor) {
    if constexpr (ReducesEachSample<B>) {
      pass.backend.template reduce_each_sample<T>(groups.grid(), functor, HoldTotals<T>{groups});
    } else {
      pass.backend.template reduce<T>(groups.grid(), functor, HoldTotals<T>{groups});
    }
  }

  GroupNormOptions options_;
  Grid grid_;  // of one sample
  Parameter weight_;
  Parameter bias_;
};

}  // namespace detail

/// Gives each of `Count` groups of channels a mean of 0 and a variance of 1 within each sample, then scales and shifts
/// each channel. The result does not depend on the rest of the batch, so the layer suits small batches.
template <Index Count, double Epsilon = 1e-5>
struct GroupNorm {
  static_assert(Count > 0 && Epsilon > 0, "millrace: a GroupNorm's number of groups and its epsilon must be positive");

  static constexpr detail::GroupNormOptions options{Count, Epsilon};
  static constexpr detail::LayerRole role{};

  static std::string name() {
    return detail::text("GroupNorm(", Count, Epsilon == 1e-5 ? "" : detail::text(", epsilon ", Epsilon), ')');
  }

  static constexpr Inferred infer(Shape shape) {
    if (shape.back() == dynamic || shape.back() % Count == 0) return shape;
    shape[shape.rank() - 1] = detail::round_up(shape.back(), Count);
    return Inferred::refuse(shape, Misfit::channels);
  }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::GroupNormKernel<T, B>, GroupNorm>;
};

/// Gives each channel of each signal, image or volume a mean of 0 and a variance of 1. With `Affine`, it then scales
/// and shifts each channel by learned values.
template <bool Affine = false, double Epsilon = 1e-5>
struct InstanceNormWith {
  static_assert(Epsilon > 0, "millrace: an InstanceNormWith's epsilon must be positive");

  static constexpr detail::GroupNormOptions options{dynamic, Epsilon, Affine};
  static constexpr detail::LayerRole role{};

  static std::string name() {
    if (!Affine && Epsilon == 1e-5) return "InstanceNorm";
    return detail::text("InstanceNorm(", Affine ? "affine, " : "", "epsilon ", Epsilon, ')');
  }

  static constexpr Inferred infer(const Shape& shape) {
    return detail::is_spatial(shape) ? shape : detail::not_spatial;
  }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::GroupNormKernel<T, B>, InstanceNormWith>;
};

/// An instance norm with no learned scale or shift, as PyTorch's is by default.
using InstanceNorm = InstanceNormWith<>;

}  // namespace millrace
