#pragma once

#include <cstdint>
#include <millrace/millrace.hpp>
#include <utility>

#include "support/checks.hpp"

namespace test {

/// A network with every layer that takes images, large enough that each operation is shared among threads.
using EveryLayer =
    mr::Sequential<mr::Conv2d<16, 3>, mr::BatchNorm, mr::ReLU, mr::MaxPool<2>,
                   mr::Residual<mr::Sequential<mr::Conv2d<16, 3, mr::NoBias>, mr::BatchNorm, mr::GELU>>, mr::ReLU,
                   mr::UNet<2, 8, 16, mr::BatchNorm>, mr::GroupNorm<2>, mr::PReLU, mr::PixelShuffle<2>,
                   mr::Conv2d<16, 3, mr::Stride<2>>, mr::Conv2d<16, 3, mr::Groups<16>>, mr::LeakyReLU,
                   mr::MaxPool<3, mr::Stride<1>>, mr::Softmax, mr::Conv2d<12, 3, mr::Stride<2>>, mr::Upsample<2>,
                   mr::Upsample<2, mr::Bilinear>, mr::AveragePool<8>,
                   mr::Residual<mr::Sequential<mr::Flatten, mr::Dropout<0.2>, mr::Dense<70>>,
                                mr::Sequential<mr::Residual<mr::GlobalAveragePool, mr::GlobalMaxPool>, mr::Dense<70>>>,
                   mr::Tanh, mr::Dense<20>, mr::Sigmoid, mr::Rescale, mr::Dense<mr::dynamic>>;

/// `Conv1d` takes no images, so it has a network of its own.
using SignalLayers = mr::Sequential<mr::Conv1d<16, 9>, mr::BatchNorm, mr::ReLU, mr::MaxPool<4>,
                                    mr::ConcatSkip<mr::AveragePool<2>, mr::Conv1d<16, 9>, mr::Upsample<2>>,
                                    mr::GlobalMaxPool, mr::Dense<3>>;

/// Every layer that takes volumes, with sizes that differ by axis. make_volume_fixtures.py has the same ones.
using AnisotropicLayers = mr::Sequential<
    mr::Conv3d<4, 3, mr::KernelDepth<2>, mr::Stride<1, 2, 1>, mr::Dilation<2, 1, 1>, mr::Groups<2>, mr::NoBias>,
    mr::BatchNorm, mr::Tanh, mr::MaxPool<2, mr::KernelDepth<1>>, mr::Upsample<2, mr::Trilinear, mr::DepthFactor<3>>,
    mr::AveragePool<3, mr::KernelWidth<2>, mr::Stride<3, 1, 2>, mr::Padding<1, 1, 0>>,
    mr::ConvTranspose3d<3, 2, mr::KernelDepth<3>, mr::Stride<2, 1, 2>>, mr::Upsample<2>>;

template <class B = mr::Cpu, class... Tags>
using EveryLayerModel = mr::Model<mr::Input<mr::dynamic, mr::dynamic, 3>, EveryLayer, B, Tags...>;

/// 24x28 pictures whose class is their brightest channel.
inline auto tinted_images(int count) {
  mr::Tensor<std::uint8_t> images({count, 24, 28, 3});
  const mr::Tensor<int> classes = labels({count}, 3);
  mr::Random random(0);
  for (std::size_t i = 0; i < images.size(); ++i) {
    const bool tinted = std::cmp_equal(i % 3, classes[i / (images.size() / classes.size())]);
    images[i] = static_cast<std::uint8_t>(random.integer(0, 200) + (tinted ? 55 : 0));
  }
  return mr::arrays(std::move(images), std::vector<int>(classes.begin(), classes.end()),
                    {"red", "green \"vert\"", "bleu é"});
}

/// Signals of noise, with random labels.
inline auto noisy_signals(int count) {
  const mr::Tensor<int> classes = labels({count}, 3);
  return mr::arrays(noise({count, 512, 2}), std::vector<int>(classes.begin(), classes.end()));
}

/// Every parameter and statistic.
auto state_of(const auto& model) {
  std::vector<decltype(model.parameters().read(""))> state;
  for (const mr::ParameterInfo& info : model.parameters().table()) state.push_back(model.parameters().read(info.name));
  return state;
}

}  // namespace test
