#pragma once

#include "workloads.hpp"

// Networks from the literature, at sizes that suit a few cores. peers/torch_literature.py defines the same ones.
namespace workloads {
namespace literature {

using namespace millrace;  // NOLINT(google-build-using-namespace)

template <Index Filters, Index Size = 3, Index Step = 1, class Activation = ReLU>
using Unit = Sequential<ConvNorm<Filters, Size, Step>, Activation>;

template <Index Channels, Index Size, Index Step = 1>
using DepthwiseNorm = Sequential<Conv2d<Channels, Size, Stride<Step>, Groups<Channels>, NoBias>, BatchNorm>;

using Head = Sequential<GlobalAveragePool, Dense<10>>;
using Leaky = LeakyReLUWith<0.2>;

// Simonyan and Zisserman, 2015.
template <std::size_t Count, Index Filters>
using VggStage = Sequential<Repeat<Count, Unit<Filters>>, MaxPool<2>>;
using Vgg11 = Sequential<VggStage<1, 64>, VggStage<1, 128>, VggStage<2, 256>, Repeat<2, VggStage<2, 512>>, Head>;

// Krizhevsky, 2014, with one dense layer.
using AlexNet =
    Sequential<Conv2d<64, 11, Stride<4>, Padding<2>>, ReLU, MaxPool<3, Stride<2>>,  //
               Conv2d<192, 5>, ReLU, MaxPool<3, Stride<2>>,                         //
               Conv2d<384, 3>, ReLU, Repeat<2, Conv2d<256, 3>, ReLU>, MaxPool<3, Stride<2>>, Flatten, Dense<10>>;

// Sandler et al., 2018.
template <Index In, Index Out, Index Step>
using Inverted = Sequential<Unit<6 * In, 1, 1, ReLU6>, DepthwiseNorm<6 * In, 3, Step>, ReLU6, ConvNorm<Out, 1>>;
template <std::size_t Count, Index In, Index Out, Index Step>
using InvertedStage = Sequential<Inverted<In, Out, Step>, Repeat<Count - 1, Residual<Inverted<Out, Out, 1>>>>;
using MobileNetV2 =
    Sequential<Unit<32, 3, 2, ReLU6>, DepthwiseNorm<32, 3>, ReLU6, ConvNorm<16, 1>,                    //
               InvertedStage<2, 16, 24, 2>, InvertedStage<3, 24, 32, 2>, InvertedStage<4, 32, 64, 2>,  //
               InvertedStage<3, 64, 96, 1>, InvertedStage<3, 96, 160, 2>, Inverted<160, 320, 1>,       //
               Unit<1280, 1, 1, ReLU6>, Head>;

// Iandola et al., 2016, in its version 1.1.
template <Index Squeezed>
using Fire = Sequential<Conv2d<Squeezed, 1>, ReLU,
                        Concat<Sequential<Conv2d<4 * Squeezed, 1>, ReLU>, Sequential<Conv2d<4 * Squeezed, 3>, ReLU>>>;
using SqueezeNet = Sequential<Conv2d<64, 3, Stride<2>>, ReLU, MaxPool<3, Stride<2>>, Repeat<2, Fire<16>>,  //
                              MaxPool<3, Stride<2>>, Repeat<2, Fire<32>>,                                  //
                              MaxPool<3, Stride<2>>, Repeat<2, Fire<48>>, Repeat<2, Fire<64>>, Head>;

// Radford, Metz and Chintala, 2016.
template <Index Filters>
using Down = Sequential<Conv2d<Filters, 4, Stride<2>, Padding<1>, NoBias>, BatchNorm, Leaky>;
template <Index Filters>
using Up = Sequential<ConvTranspose2d<Filters, 4, Stride<2>, Padding<1>, NoBias>, BatchNorm, ReLU>;
using Discriminator = Sequential<Down<64>, Down<128>, Down<256>, Down<512>, Flatten, Dense<10>>;
using Generator = Sequential<Up<256>, Up<128>, Up<64>, ConvTranspose2d<3, 4, Stride<2>, Padding<1>>, Tanh>;

// Bai, Kolter and Koltun, 2018, with centred filters and GELU.
template <Index Gap>
using TemporalBlock = Residual<Repeat<2, Conv1d<64, 3, Dilation<Gap>>, GELU>>;
using Tcn = Sequential<Conv1d<64, 1>, TemporalBlock<1>, TemporalBlock<2>, TemporalBlock<4>, TemporalBlock<8>,
                       TemporalBlock<16>, TemporalBlock<32>, Head>;

// Trockman and Kolter, 2022.
using Mixing =
    Sequential<Residual<Sequential<Conv2d<256, 5, Groups<256>>, GELU, BatchNorm>>, Conv2d<256, 1>, GELU, BatchNorm>;
using ConvMixer = Sequential<Conv2d<256, 2, Stride<2>, Padding<0>>, GELU, BatchNorm, Repeat<4, Mixing>, Head>;

// Xie et al., 2017.
template <Index Width, Index Step>
using Grouped = Sequential<Unit<Width, 1>, Conv2d<Width, 3, Stride<Step>, Groups<8>, NoBias>, BatchNorm, ReLU,
                           ConvNorm<2 * Width, 1>>;
template <Index Width, Index Step>
using GroupedStage = Sequential<Residual<Grouped<Width, Step>, ConvNorm<2 * Width, 1, Step>>, ReLU,  //
                                Residual<Grouped<Width, 1>>, ReLU>;
using ResNeXt = Sequential<Unit<64>, GroupedStage<64, 1>, GroupedStage<128, 2>, GroupedStage<256, 2>, Head>;

// Huang et al., 2017.
using DenseLayer = Concat<Identity, Sequential<BatchNorm, ReLU, Unit<96, 1>, Conv2d<24, 3, NoBias>>>;
template <Index Filters>
using Transition = Sequential<BatchNorm, ReLU, Conv2d<Filters, 1, NoBias>, AveragePool<2>>;
using DenseNet = Sequential<Conv2d<48, 3, NoBias>, Repeat<4, DenseLayer>, Transition<72>, Repeat<4, DenseLayer>,
                            Transition<84>, Repeat<4, DenseLayer>, BatchNorm, ReLU, Head>;

// The context module of Yu and Koltun, 2016.
template <Index Gap>
using Dilated = Sequential<Conv2d<48, 3, Dilation<Gap>>, ReLU>;
using Context =
    Sequential<Dilated<1>, Dilated<1>, Dilated<2>, Dilated<4>, Dilated<8>, Dilated<16>, Dilated<1>, Conv2d<21, 1>>;

}  // namespace literature

/// The kernels were profiled and tuned on these twelve.
void for_each_profiled(const auto& visit) {
  using namespace literature;  // NOLINT(google-build-using-namespace)
  visit(Workload<Input<160, 160, 3>, ResNet18<10>, 16>{"resnet18"});
  visit(Workload<Input<32, 32, 3>, Vgg11, 64>{"vgg11"});
  visit(Workload<Input<224, 224, 3>, AlexNet, 16>{"alexnet"});
  visit(Workload<Input<128, 128, 3>, MobileNetV2, 16>{"mobilenet_v2"});
  visit(Workload<Input<160, 160, 3>, SqueezeNet, 16>{"squeezenet"});
  visit(Workload<Input<64, 64, 3>, Discriminator, 32>{"discriminator"});
  visit(Workload<Input<4, 4, 512>, Generator, 32, MSE>{"generator"});
  visit(Workload<Input<1024, 8>, Tcn, 16>{"tcn"});
  visit(Workload<Input<32, 32, 3>, ConvMixer, 32>{"convmixer"});
  visit(Workload<Input<32, 32, 3>, ResNeXt, 32>{"resnext"});
  visit(Workload<Input<32, 32, 3>, DenseNet, 32>{"densenet"});
  visit(Workload<Input<64, 64, 21>, Context, 8>{"context"});
}

}  // namespace workloads
