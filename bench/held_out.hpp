#pragma once

#include "literature.hpp"

// peers/torch_held_out.py defines the same networks.
namespace workloads {
namespace literature {

// Redmon and Farhadi, 2017: Darknet-19 up to its fifth pooling.
template <Index Filters, Index Size = 3>
using Dark = Unit<Filters, Size, 1, LeakyReLUWith<0.1>>;
template <std::size_t Pairs, Index Filters>
using DarkStage = Sequential<MaxPool<2>, Dark<Filters>, Repeat<Pairs, Dark<Filters / 2, 1>, Dark<Filters>>>;
using Darknet =
    Sequential<Dark<32>, MaxPool<2>, Dark<64>, DarkStage<1, 128>, DarkStage<1, 256>, DarkStage<2, 512>, Head>;

// Szegedy et al., 2015: GoogLeNet up to its module 4b, with batch norms.
template <Index Ones, Index BeforeThrees, Index Threes, Index BeforeFives, Index Fives, Index Pooled>
using Module = Concat<Unit<Ones, 1>, Sequential<Unit<BeforeThrees, 1>, Unit<Threes>>,
                      Sequential<Unit<BeforeFives, 1>, Unit<Fives, 5>>,
                      Sequential<MaxPool<3, Stride<1>, Padding<1>>, Unit<Pooled, 1>>>;
using Halving = MaxPool<3, Stride<2>, Padding<1>>;
using GoogLeNet = Sequential<Unit<64, 7, 2>, Halving, Unit<64, 1>, Unit<192>, Halving,                     //
                             Module<64, 96, 128, 16, 32, 32>, Module<128, 128, 192, 32, 96, 64>, Halving,  //
                             Module<192, 96, 208, 16, 48, 64>, Module<160, 112, 224, 24, 64, 64>, Head>;

// Johnson, Alahi and Fei-Fei, 2016.
template <Index Filters>
using Doubling = Sequential<ConvTranspose2d<Filters, 3, Stride<2>, NoBias>, BatchNorm, ReLU>;
using StyleTransfer =
    Sequential<Unit<32, 9>, Unit<64, 3, 2>, Unit<128, 3, 2>, Repeat<5, Residual<Sequential<Unit<128>, ConvNorm<128>>>>,
               Doubling<64>, Doubling<32>, Conv2d<3, 9>, Tanh>;

// Tan et al., 2019: MnasNet-B1.
template <Index Wide, Index Out, Index Size, Index Step>
using Expanded = Sequential<Unit<Wide, 1>, DepthwiseNorm<Wide, Size, Step>, ReLU, ConvNorm<Out, 1>>;
template <std::size_t Count, Index In, Index Out, Index Size, Index Step, Index Factor>
using MnasStage = Sequential<Expanded<Factor * In, Out, Size, Step>,
                             Repeat<Count - 1, Residual<Expanded<Factor * Out, Out, Size, 1>>>>;
using MnasNet =
    Sequential<Unit<32, 3, 2>, DepthwiseNorm<32, 3>, ReLU, ConvNorm<16, 1>,                                  //
               MnasStage<3, 16, 24, 3, 2, 3>, MnasStage<3, 24, 40, 5, 2, 3>, MnasStage<3, 40, 80, 5, 2, 6>,  //
               MnasStage<2, 80, 96, 3, 1, 6>, MnasStage<4, 96, 192, 5, 2, 6>, Expanded<1152, 320, 3, 1>,     //
               Unit<1280, 1>, Head>;

}  // namespace literature

/// These four show whether the speed is general. They were written after the kernels, so do not tune on them.
void for_each_held_out(const auto& visit) {
  using namespace literature;  // NOLINT(google-build-using-namespace)
  visit(Workload<Input<160, 160, 3>, Darknet, 8>{"darknet"});
  visit(Workload<Input<160, 160, 3>, GoogLeNet, 8>{"googlenet"});
  visit(Workload<Input<128, 128, 3>, StyleTransfer, 4, MSE>{"style_transfer"});
  visit(Workload<Input<160, 160, 3>, MnasNet, 16>{"mnasnet"});
}

}  // namespace workloads
