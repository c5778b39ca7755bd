#pragma once

#include <millrace/nn/layers/activations.hpp>
#include <millrace/nn/layers/batch_norm.hpp>
#include <millrace/nn/layers/convolution.hpp>
#include <millrace/nn/layers/dense.hpp>
#include <millrace/nn/layers/pooling.hpp>
#include <millrace/nn/residual.hpp>

// Residual networks (He, Zhang, Ren and Sun, 2015).
namespace millrace {

namespace resnet {

/// A convolution with no bias, and a batch norm.
template <Index Width, Index Size = 3, Index Step = 1>
using ConvNorm = Sequential<Conv2d<Width, Size, Stride<Step>, NoBias>, BatchNorm>;

/// The basic block: two 3x3 convolutions beside an identity skip.
template <Index Width>
using Block = Sequential<Residual<Sequential<ConvNorm<Width>, ReLU, ConvNorm<Width>>>, ReLU>;

/// A basic block with a stride of 2, whose skip is projected to `Width` channels.
template <Index Width>
using HalvingBlock =
    Sequential<Residual<Sequential<ConvNorm<Width, 3, 2>, ReLU, ConvNorm<Width>>, ConvNorm<Width, 1, 2>>, ReLU>;

/// The body of a bottleneck block: convolutions of 1x1, 3x3 and 1x1, which end with `4 * Width` channels.
template <Index Width, Index Step>
using Narrowed = Sequential<ConvNorm<Width, 1>, ReLU, ConvNorm<Width, 3, Step>, ReLU, ConvNorm<4 * Width, 1>>;

/// `Count` bottleneck blocks. The first has the stride `Step`, and projects its skip.
template <std::size_t Count, Index Width, Index Step>
using BottleneckStage = Sequential<Residual<Narrowed<Width, Step>, ConvNorm<4 * Width, 1, Step>>, ReLU,  //
                                   Repeat<Count - 1, Residual<Narrowed<Width, 1>>, ReLU>>;

/// A stage of ResNet-18, which halves the image.
template <Index Width>
using HalvingStage = Sequential<HalvingBlock<Width>, Block<Width>>;

/// The 7x7 convolution that starts a ResNet for photographs, and halves the image.
using Stem = Sequential<ConvNorm<64, 7, 2>, ReLU>;

/// The pooling after the stem, which halves the image again.
using StemPool = MaxPool<3, Stride<2>, Padding<1>>;

}  // namespace resnet

/// A ResNet for small images, such as 32x32.
template <Index Classes>
using ResNet20 = Sequential<resnet::ConvNorm<16>, ReLU, Repeat<3, resnet::Block<16>>,  //
                            resnet::HalvingBlock<32>, Repeat<2, resnet::Block<32>>,    //
                            resnet::HalvingBlock<64>, Repeat<2, resnet::Block<64>>,    //
                            GlobalAveragePool, Dense<Classes>>;

/// ResNet-18 up to its global pooling. It shrinks an image 32 times, to 512 channels.
using ResNet18Backbone = Sequential<resnet::Stem, resnet::StemPool, Repeat<2, resnet::Block<64>>,  //
                                    resnet::HalvingStage<128>, resnet::HalvingStage<256>, resnet::HalvingStage<512>>;

/// ResNet-50 up to its global pooling. It shrinks an image 32 times, to 2048 channels.
using ResNet50Backbone = Sequential<resnet::Stem, resnet::StemPool,                                         //
                                    resnet::BottleneckStage<3, 64, 1>, resnet::BottleneckStage<4, 128, 2>,  //
                                    resnet::BottleneckStage<6, 256, 2>, resnet::BottleneckStage<3, 512, 2>>;

/// A ResNet for photographs, such as 224x224. It can load torchvision's and timm's weights.
template <Index Classes>
using ResNet18 = Sequential<ResNet18Backbone, GlobalAveragePool, Dense<Classes, FanInUniform>>;

/// Like `ResNet18`, but with 16 bottleneck blocks.
template <Index Classes>
using ResNet50 = Sequential<ResNet50Backbone, GlobalAveragePool, Dense<Classes, FanInUniform>>;

}  // namespace millrace
