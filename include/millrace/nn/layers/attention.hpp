#pragma once

#include <cstdint>
#include <millrace/backend/batched_attention.hpp>
#include <millrace/nn/layers/cached_attention.hpp>
#include <millrace/nn/layers/dense.hpp>
#include <millrace/nn/layers/dropout.hpp>
#include <millrace/nn/sequential.hpp>
#include <string>

namespace millrace {
namespace detail {

struct AttentionOptions {
  Index heads;
  bool causal;
  double dropout;
};

template <class T, Backend B>
class AttentionKernel {
 public:
  AttentionKernel(LayerSetup& setup, const AttentionOptions& options)
      : options_(options), steps_(setup.output[0]), width_(setup.output[1]), key_(setup.random_key()) {
    setup.memory = LayerMemory{.kept_per_sample = options.heads * steps_,
                               .cache = options.causal ? CachedAttention<T, T>::row_size(options.heads, width_) : 0};
    if constexpr (!AttendsInTiles<B, T>)
      setup.memory.workspace_per_sample = BatchedAttention<T, T, B>::workspace_for(steps_, options.heads, width_);
  }

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    const Attention<T, S> a = attention(pass, pass.input, pass.output, pass.kept);
    if (pass.cache.data == nullptr) return attend<false>(pass.backend, a, pass.workspace);
    attend_to_cache(pass.backend, CachedAttention<T, S>{a.heads, a.head_width, pass.first_step + 1, a.scale(),
                                                        pass.cache, pass.input, pass.output});
  }

  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    Attention<T, S> a =
        attention(pass, pass.input, const_cast<S*>(pass.output), pass.kept);  // The output is only read.
    a.output_gradient = pass.output_gradient;
    a.projected_gradient = pass.input_gradient;
    attend<true>(pass.backend, a, pass.workspace);
  }

 private:
  template <class S>
  Attention<T, S> attention(const LayerPass<T, B>& pass, const S* input, S* output, T* log_sums) const {
    return {.samples = pass.batch,
            .heads = options_.heads,
            .head_width = width_ / options_.heads,
            .rows = {pass.lengths, steps_},
            .causal = options_.causal,
            .dropout = {static_cast<T>(pass.training ? options_.dropout : 0), pass.draw, key_},
            .projected = input,
            .output = output,
            .log_sums = log_sums};
  }

  AttentionOptions options_;
  Index steps_;
  Index width_;
  std::uint64_t key_;
};

/// The dense layer before or after the heads, which gives `Factor` times its input's width.
template <Index Factor, Index Heads, class... Tags>
struct AttentionProjection {
  static constexpr DenseOptions options{TagSet<Tags...>::count(TagKind::no_bias) == 0,
                                        &TagSet<Tags...>::template initializer_or<FanInUniform>, false};
  static constexpr LayerRole role{.kind = LayerKind::dense, .has_bias = options.with_bias};
  static constexpr Index reach = 0;

  static std::string name() {
    return text(Factor == 3 ? "QueryKeyValue" : "AttentionOutput", options.with_bias ? "" : "(no bias)");
  }

  static constexpr Inferred infer(const Shape& input) {
    const Index width = input.back();
    if (input.rank() == 2 && width != dynamic && width % Heads != 0)
      return Inferred::refuse({input[0], round_up(width, Heads)}, Misfit::heads);
    return sequence_or_refusal(input, {input[0], width == dynamic ? dynamic : Factor * width});
  }

  static double flops(const Shape& input, const Shape& output) { return Dense<1>::flops(input, output); }

  template <class T, Backend B>
  using Bound = BuiltIn<DenseKernel<T, B>, AttentionProjection>;
};

/// The heads themselves, from the queries, keys and values of each step.
template <Index Heads, bool IsCausal, double DropoutRate>
struct AttentionHeads {
  static constexpr AttentionOptions options{Heads, IsCausal, DropoutRate};
  static constexpr LayerRole role{.kind = LayerKind::attention, .causal = IsCausal};
  static constexpr bool varies_in_training = DropoutRate > 0;

  static std::string name() {
    return text("Attention(", Heads, Heads == 1 ? " head" : " heads", IsCausal ? ", causal" : "",
                DropoutRate > 0 ? text(", dropout ", DropoutRate) : "", ')');
  }

  static constexpr Inferred infer(const Shape& input) {
    return Shape{input[0], input[1] == dynamic ? dynamic : input[1] / 3};
  }

  static double flops(const Shape& /*input*/, const Shape& output) {
    return (IsCausal ? 2 : 4) * static_cast<double>(output[0]) * static_cast<double>(output.elements());
  }

  template <class T, Backend B>
  using Bound = BuiltIn<AttentionKernel<T, B>, AttentionHeads>;
};

}  // namespace detail

/// Multi-head self-attention over a sequence, length x channels, whose width the `Heads` must divide. No step attends
/// to padding. The layer has three entries in a model's summary: a dense layer that gives the queries, keys and values,
/// the heads, and a dense layer that mixes the heads' results.
///
/// Tags: `Causal`, `NoBias`, a `Dropout` for the attention weights, and an initialiser, by default `FanInUniform`.
template <Index Heads, class... Tags>
struct SelfAttention
    : Sequential<detail::AttentionProjection<3, Heads, Tags...>,
                 detail::AttentionHeads<Heads, (detail::TagSet<Tags...>::count(detail::TagKind::causal) > 0),
                                        detail::TagSet<Tags...>::dropout_rate()>,
                 detail::AttentionProjection<1, Heads, Tags...>> {
 private:
  using enum detail::TagKind;
  static_assert(Heads > 0, "millrace: SelfAttention needs at least one head");
  static_assert(
      detail::TagSet<Tags...>::template within<causal, no_bias, dropout, initializer>,
      "millrace: SelfAttention takes the tags Causal, NoBias, a Dropout and an initialiser, each at most once");
};

}  // namespace millrace
