#pragma once

#include <millrace/millrace.hpp>

// The reference networks. peers/torch_models.py defines the same ones.
namespace workloads {

namespace mr = millrace;

using Mlp = mr::Sequential<mr::Flatten, mr::Dense<256>, mr::ReLU, mr::Dense<128>, mr::ReLU, mr::Dense<10>>;

using mr::resnet::ConvNorm;

using Cnn = mr::Sequential<ConvNorm<32>, mr::ReLU, mr::MaxPool<2>, ConvNorm<64>, mr::ReLU, mr::MaxPool<2>,  //
                           mr::Flatten, mr::Dense<128>, mr::ReLU, mr::Dense<10>>;

template <int Filters>
using SignalBlock = mr::Sequential<mr::Conv1d<Filters, 9, mr::NoBias>, mr::BatchNorm, mr::ReLU, mr::MaxPool<4>>;

using Signal = mr::Sequential<SignalBlock<16>, SignalBlock<32>, SignalBlock<64>, mr::GlobalAveragePool, mr::Dense<8>>;

using VDSR = mr::Sequential<mr::Repeat<19, mr::Conv2d<64, 3>, mr::ReLU>, mr::Conv2d<1, 3>>;

// These three have odd sizes, 5x5 filters and depthwise filters.
using Odd = mr::Sequential<ConvNorm<21>, mr::ReLU, ConvNorm<37>, mr::ReLU, mr::MaxPool<2>, ConvNorm<53>, mr::ReLU,
                           mr::MaxPool<2>, mr::Flatten, mr::Dense<75>, mr::ReLU, mr::Dense<7>>;

template <int Filters>
using WideBlock = mr::Sequential<mr::Conv2d<Filters, 5, mr::NoBias>, mr::BatchNorm, mr::ReLU, mr::MaxPool<2>>;
using Wide = mr::Sequential<WideBlock<32>, WideBlock<48>, WideBlock<96>, mr::Flatten, mr::Dense<10>>;

template <int Channels, int Filters, int Step>
using SeparableBlock =
    mr::Sequential<mr::Conv2d<Channels, 3, mr::Groups<Channels>, mr::Stride<Step>, mr::NoBias>, mr::BatchNorm, mr::ReLU,
                   mr::Conv2d<Filters, 1, mr::NoBias>, mr::BatchNorm, mr::ReLU>;
using Separable =
    mr::Sequential<ConvNorm<32>, mr::ReLU, SeparableBlock<32, 64, 1>, SeparableBlock<64, 128, 2>,
                   SeparableBlock<128, 128, 1>, SeparableBlock<128, 256, 2>, mr::GlobalAveragePool, mr::Dense<10>>;

template <class In, class Network, int BatchSize, class LossFunction = mr::CrossEntropy>
struct Workload {
  using Input = In;
  using Net = Network;
  using Loss = LossFunction;
  static constexpr int batch_size = BatchSize;

  const char* name;
};

inline constexpr Workload<mr::Input<32, 32, 3>, mr::ResNet20<10>, 128> resnet20{"resnet20"};
inline constexpr Workload<mr::Input<41, 41, 1>, VDSR, 16, mr::MSE> vdsr{"vdsr"};

void for_each(const auto& visit) {
  visit(Workload<mr::Input<28, 28, 1>, Mlp, 128>{"mlp"});
  visit(Workload<mr::Input<28, 28, 1>, Cnn, 128>{"cnn"});
  visit(Workload<mr::Input<4096, 4>, Signal, 64>{"signal"});
  visit(resnet20);
  visit(Workload<mr::Input<128, 128, 3>, mr::UNet<3, 32, 4>, 4>{"unet"});
  visit(vdsr);
}

void for_each_variation(const auto& visit) {
  visit(Workload<mr::Input<45, 37, 3>, Odd, 50>{"odd"});
  visit(Workload<mr::Input<32, 32, 3>, Wide, 64>{"five_by_five"});
  visit(Workload<mr::Input<48, 48, 3>, Separable, 32>{"separable"});
}

using Lstm = mr::Sequential<mr::LSTM<128, mr::Stacked<2>, mr::LastStep>, mr::Dense<6>>;
using Gru = mr::Sequential<mr::GRU<64, mr::Bidirectional, mr::LastStep>, mr::Dense<10>>;

void for_each_recurrent(const auto& visit) {
  visit(Workload<mr::Input<128, 9>, Lstm, 64>{"lstm"});
  visit(Workload<mr::Input<100, 40>, Gru, 32>{"gru"});
}

template <mr::Index Steps>
using Transformer =
    mr::Sequential<mr::Dense<128, mr::PerStep, mr::FanInUniform>, mr::LearnedPositions<Steps>,
                   mr::Repeat<4, mr::TransformerBlock<128, 4>>, mr::LayerNorm, mr::GlobalAveragePool, mr::Dense<10>>;

inline constexpr Workload<mr::Input<128, 16>, Transformer<128>, 32> transformer{"transformer"};

inline constexpr Workload<mr::Input<32, 48, 32, 1>, mr::UNet3d<2, 16, 3>, 2> unet3d{"unet3d"};

void for_each_backbone(const auto& visit) {
  visit(Workload<mr::Input<224, 224, 3>, mr::ResNet50<10>, 8>{"resnet50"});
  visit(Workload<mr::Input<224, 224, 3>, mr::EfficientNetB0<10>, 8>{"efficientnet"});
}

}  // namespace workloads
