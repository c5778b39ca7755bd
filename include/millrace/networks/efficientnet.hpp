#pragma once

#include <cstddef>
#include <millrace/networks/resnet.hpp>
#include <millrace/nn/layers/dropout.hpp>
#include <millrace/nn/layers/reshape.hpp>
#include <millrace/nn/merging.hpp>

// EfficientNet (Tan and Le, 2019).
namespace millrace {
namespace efficientnet {

using resnet::ConvNorm;

/// Squeeze and excitation. Its products are convolutions, as in timm and torchvision, so that their weights fit.
template <Index Channels, Index Squeezed>
using Excite = Multiply<Identity, Sequential<GlobalAveragePool, Reshape<1, 1, Channels>,  //
                                             Conv2d<Squeezed, 1>, SiLU, Conv2d<Channels, 1>, Sigmoid>>;

/// A depthwise convolution with the stride `Step`, squeeze and excitation, and a projection to `Out` channels.
template <Index Channels, Index Squeezed, Index Out, Index Size, Index Step>
using Separable = Sequential<Conv2d<Channels, Size, Stride<Step>, Groups<Channels>, NoBias>, BatchNorm, SiLU,
                             Excite<Channels, Squeezed>, ConvNorm<Out, 1>>;

/// Widens `In` channels six times, and then applies a `Separable`. It has no skip of its own.
template <Index In, Index Out, Index Size, Index Step>
using InvertedBottleneck = Sequential<ConvNorm<6 * In, 1>, SiLU, Separable<6 * In, In / 4, Out, Size, Step>>;

/// `Count` inverted bottlenecks. The first has the stride `Step`, and the others are residual.
template <std::size_t Count, Index In, Index Out, Index Size, Index Step>
using Stage = Sequential<InvertedBottleneck<In, Out, Size, Step>,
                         Repeat<Count - 1, Residual<InvertedBottleneck<Out, Out, Size, 1>>>>;

}  // namespace efficientnet

/// EfficientNet-B0 up to its global pooling. It shrinks an image 32 times, to 1280 channels.
using EfficientNetB0Backbone =
    Sequential<resnet::ConvNorm<32, 3, 2>, SiLU, efficientnet::Separable<32, 8, 16, 3, 1>,      //
               efficientnet::Stage<2, 16, 24, 3, 2>, efficientnet::Stage<2, 24, 40, 5, 2>,      //
               efficientnet::Stage<3, 40, 80, 3, 2>, efficientnet::Stage<3, 80, 112, 5, 1>,     //
               efficientnet::Stage<4, 112, 192, 5, 2>, efficientnet::Stage<1, 192, 320, 3, 1>,  //
               resnet::ConvNorm<1280, 1>, SiLU>;

/// For photographs, such as 224x224. It loads timm's weights, other than those named "tf_".
template <Index Classes>
using EfficientNetB0 =
    Sequential<EfficientNetB0Backbone, GlobalAveragePool, Dropout<0.2>, Dense<Classes, FanInUniform>>;

}  // namespace millrace
