#pragma once

#include <millrace/nn/layer.hpp>
#include <millrace/nn/layers/layer_norm_functors.hpp>
#include <millrace/nn/tags.hpp>
#include <optional>
#include <string>

namespace millrace {
namespace detail {

struct LayerNormOptions {
  double epsilon;
  bool centres;
  bool with_bias;
};

/// The forward pass keeps each row's mean and inverse deviation.
template <class T, Backend B>
class LayerNormKernel {
 public:
  LayerNormKernel(LayerSetup& setup, const LayerNormOptions& options)
      : options_(options),
        width_(setup.input.back()),
        rows_(setup.input.elements() / width_),
        weight_(setup.offset("weight", {width_}, Initializer::constant(1))) {
    if (options.with_bias) bias_ = setup.offset("bias", {width_}, Initializer::constant(0));
    setup.memory = LayerMemory{.backward_reads_output = false,
                               .forward_in_place = true,
                               .input_gradient_replaces = Replaces::output_gradient,
                               .kept_per_sample = 2 * rows_};
  }

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    const NormaliseRows<T, S> normalise{rows_of(pass), static_cast<T>(options_.epsilon),
                                        bias_ ? pass.value(*bias_) : nullptr, pass.output};
    pass_over_rows<T>(pass.backend, pass.batch * rows_, width_, 2, normalise);
  }

  /// The parameters go first, because the input's gradient may overwrite the output's.
  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    if (!pass.frozen) {
      pass.backend.template reduce<T>(
          Grid::matrix(pass.batch * rows_, width_), LayerNormParameterTerms<T, S>{rows_of(pass), pass.output_gradient},
          AddLayerNormGradients<T>{pass.gradient(weight_), bias_ ? pass.gradient(*bias_) : nullptr});
    }
    if (pass.input_gradient == nullptr) return;
    const DifferentiateRows<T, S> differentiate{rows_of(pass), pass.output_gradient, pass.fused.residual.data,
                                                pass.input_gradient};
    pass_over_rows<T>(pass.backend, pass.batch * rows_, width_, 3, differentiate);
  }

 private:
  template <template <class, class, class> class Pass, class S>
  NormedRows<T, S> rows_of(const Pass<T, B, S>& pass) const {
    return {width_, options_.centres, pass.input, pass.value(weight_), pass.kept};
  }

  LayerNormOptions options_;
  Index width_;
  Index rows_;
  Parameter weight_;
  std::optional<Parameter> bias_;
};

template <bool Centres, double Epsilon, bool WithBias>
struct RowNorm {
  static_assert(Epsilon > 0, "millrace: the epsilon of a LayerNormWith or an RMSNormWith must be positive");

  static constexpr LayerNormOptions options{Epsilon, Centres, WithBias};
  static constexpr LayerRole role{LayerKind::layer_norm};
  static constexpr Index reach = 0;

  static std::string name() {
    return text(Centres ? "LayerNorm(" : "RMSNorm(", Epsilon, Centres && !WithBias ? ", no bias)" : ")");
  }

  template <class T, Backend B>
  using Bound = BuiltIn<LayerNormKernel<T, B>, RowNorm>;
};

}  // namespace detail

/// Brings the channels of each step or pixel to a mean of 0 and a variance of 1, and then applies a learned scale and
/// shift for each channel. The tag `NoBias` leaves out the shift.
template <double Epsilon = 1e-5, class... Tags>
struct LayerNormWith : detail::RowNorm<true, Epsilon, sizeof...(Tags) == 0> {
  static_assert(detail::TagSet<Tags...>::template within<detail::TagKind::no_bias>,
                "millrace: LayerNormWith takes only the tag NoBias");
};

/// A layer norm with a shift, and an epsilon of 1e-5.
using LayerNorm = LayerNormWith<>;

/// Divides the channels of each step or pixel by their root mean square, and applies a learned scale for each channel.
template <double Epsilon = 1e-6>
struct RMSNormWith : detail::RowNorm<false, Epsilon, false> {};

/// An RMS norm with an epsilon of 1e-6.
using RMSNorm = RMSNormWith<>;

}  // namespace millrace
