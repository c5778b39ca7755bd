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

template <Index Width, Index Size = 3, Index Step = 1>
using ConvNorm = Sequential<Conv2d<Width, Size, Stride<Step>, NoBias>, BatchNorm>;

template <Index Width>
using Block = Sequential<Residual<Sequential<ConvNorm<Width>, ReLU, ConvNorm<Width>>>, ReLU>;

template <Index Width>
using HalvingBlock =
    Sequential<Residual<Sequential<ConvNorm<Width, 3, 2>, ReLU, ConvNorm<Width>>, ConvNorm<Width, 1, 2>>, ReLU>;

}  // namespace resnet

/// A ResNet for small images, such as 32x32.
template <Index Classes>
using ResNet20 = Sequential<resnet::ConvNorm<16>, ReLU, Repeat<3, resnet::Block<16>>,  //
                            resnet::HalvingBlock<32>, Repeat<2, resnet::Block<32>>,    //
                            resnet::HalvingBlock<64>, Repeat<2, resnet::Block<64>>,    //
                            GlobalAveragePool, Dense<Classes>>;

/// A ResNet for photographs, such as 224x224. It can load torchvision's and timm's weights.
template <Index Classes>
using ResNet18 = Sequential<resnet::ConvNorm<64, 7, 2>, ReLU, MaxPool<3, Stride<2>, Padding<1>>,  //
                            Repeat<2, resnet::Block<64>>,                                         //
                            resnet::HalvingBlock<128>, resnet::Block<128>,                        //
                            resnet::HalvingBlock<256>, resnet::Block<256>,                        //
                            resnet::HalvingBlock<512>, resnet::Block<512>,                        //
                            GlobalAveragePool, Dense<Classes, FanInUniform>>;

}  // namespace millrace
