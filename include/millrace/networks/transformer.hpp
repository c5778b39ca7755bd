#pragma once

#include <cstddef>
#include <millrace/nn/layers/activations.hpp>
#include <millrace/nn/layers/attention.hpp>
#include <millrace/nn/layers/class_token.hpp>
#include <millrace/nn/layers/convolution.hpp>
#include <millrace/nn/layers/embedding.hpp>
#include <millrace/nn/layers/layer_norm.hpp>
#include <millrace/nn/layers/layer_scale.hpp>
#include <millrace/nn/layers/positions.hpp>
#include <millrace/nn/layers/reshape.hpp>
#include <millrace/nn/residual.hpp>
#include <millrace/nn/shared.hpp>
#include <type_traits>

namespace millrace {
namespace detail {

/// The `Dropout` among the tags, or else nothing.
template <class... Tags>
using DropoutAmong =
    std::conditional_t<(TagSet<Tags...>::dropout_rate() > 0), Dropout<TagSet<Tags...>::dropout_rate()>, Identity>;

}  // namespace detail

namespace transformer {

/// Two dense layers for each step, with a GELU between them.
template <Index Width, Index Hidden = 4 * Width>
using FeedForward = Sequential<Dense<Hidden, PerStep, FanInUniform>, GELU, Dense<Width, PerStep, FanInUniform>>;

/// Makes a sequence of an image: a class token, and a step for each square of `Patch` pixels. The learned positions are
/// `Grid` x `Grid`.
template <Index Patch, Index Width, Index Grid>
using Patches = Sequential<Conv2d<Width, Patch, Stride<Patch>, Padding<0>, FanInUniform>, LearnedPositions2d<Grid>,
                           Reshape<dynamic, Width>, ClassToken>;

/// A layer norm with the epsilon that DINOv2 was trained with.
using DINOv2Norm = LayerNormWith<1e-6>;

/// A `TransformerBlock` with that norm, whose branches each end in a `LayerScale`.
template <Index Width, Index Heads>
using DINOv2Block = Sequential<Residual<Sequential<DINOv2Norm, SelfAttention<Heads>, LayerScale>>,
                               Residual<Sequential<DINOv2Norm, FeedForward<Width>, LayerScale>>>;

}  // namespace transformer

/// Attention and then two dense layers, each in a residual branch that starts with a layer norm. The tags are those of
/// `SelfAttention`. A `Dropout` among them also ends each branch.
template <Index Width, Index Heads, class... Tags>
using TransformerBlock =
    Sequential<Residual<Sequential<LayerNorm, SelfAttention<Heads, Tags...>, detail::DropoutAmong<Tags...>>>,
               Residual<Sequential<LayerNorm, transformer::FeedForward<Width>, detail::DropoutAmong<Tags...>>>>;

/// A vision transformer (Dosovitskiy and others, 2020), with positions for `Grid` x `Grid` patches. It takes images of
/// any size, and leaves out the last rows and columns if those do not fill a patch.
template <Index Classes, Index Patch, Index Grid, Index Width, Index Heads, std::size_t Depth, class... Tags>
using ViT = Sequential<transformer::Patches<Patch, Width, Grid>, Repeat<Depth, TransformerBlock<Width, Heads, Tags...>>,
                       FirstStep, LayerNorm, Dense<Classes, FanInUniform>>;

/// A causal language model over up to `Context` ids. It scores the next id after each step. Its output layer is its
/// embedding, through a `Shared` with the last key.
template <Index Vocabulary, Index Context, Index Width, Index Heads, std::size_t Depth, class... Tags>
using GPT = Sequential<Shared<detail::most_shared_keys - 1, Embedding<Vocabulary, Width>>, LearnedPositions<Context>,
                       Repeat<Depth, TransformerBlock<Width, Heads, Causal, Tags...>>, LayerNorm,
                       Shared<detail::most_shared_keys - 1, Dense<Vocabulary, PerStep, Transposed, NoBias>>>;

/// The small model of DINOv2 (Oquab and others, 2023). It gives 384 features for its class token, and then for each
/// patch of 14x14 pixels. It loads the weights of facebook/dinov2-small.
using DINOv2SmallBackbone = Sequential<transformer::Patches<14, 384, 37>, Repeat<12, transformer::DINOv2Block<384, 6>>,
                                       transformer::DINOv2Norm>;

/// A classifier on the class token of `DINOv2SmallBackbone`.
template <Index Classes>
using DINOv2Small = Sequential<DINOv2SmallBackbone, FirstStep, Dense<Classes, FanInUniform>>;

}  // namespace millrace
