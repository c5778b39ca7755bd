#pragma once

#include <millrace/nn/concat_skip.hpp>
#include <millrace/nn/layers/activations.hpp>
#include <millrace/nn/layers/group_norm.hpp>
#include <millrace/nn/layers/pooling.hpp>
#include <millrace/nn/layers/transposed_convolution.hpp>
#include <type_traits>

namespace millrace {

namespace unet {

/// The block on each side of a U-Net's level: twice a 3x3 convolution, `Norm` and a ReLU.
template <Index Width, class Norm>
using TwoConvolutions = Repeat<2, Conv2d<Width, 3>, Norm, ReLU>;

}  // namespace unet

namespace detail {

/// The layers of a U-Net for images.
struct UNetImageLayers {
  template <Index Width, class Norm>
  using Block = unet::TwoConvolutions<Width, Norm>;

  template <Index Width, class Below>
  using Skip = ConcatSkip<MaxPool<2>, Below, ConvTranspose2d<Width, 2>, ReLU>;
};

/// The layers of a U-Net for volumes.
struct UNetVolumeLayers {
  template <Index Width, class Norm>
  using Block = std::conditional_t<std::is_same_v<Norm, Sequential<>>, Repeat<2, Conv3d<Width, 3>, Norm, LeakyReLU>,
                                   Repeat<2, Conv3d<Width, 3, NoBias>, Norm, LeakyReLU>>;

  template <Index Width, class Below>
  using Skip = ConcatSkip<MaxPool<2>, Below, ConvTranspose3d<Width, 2>>;
};

}  // namespace detail

namespace unet {

/// Internal. `Net` is one level of a U-Net, with the `Depth` levels below it.
template <Index Depth, Index Width, class Norm, class Bottom, class Parts = detail::UNetImageLayers>
struct Level {
  using Block = typename Parts::template Block<Width, Norm>;
  using Below = typename Level<Depth - 1, 2 * Width, Norm, Bottom, Parts>::Net;
  using Net = Sequential<Block, typename Parts::template Skip<Width, Below>, Block>;
};

/// Internal. The lowest level.
template <Index Width, class Norm, class Bottom, class Parts>
struct Level<0, Width, Norm, Bottom, Parts> {
  using Net = Sequential<typename Parts::template Block<Width, Norm>, Bottom>;
};

}  // namespace unet

/// U-Net (Ronneberger, Fischer and Brox, 2015), padded, so that each pixel gets its scores at any image size of 2^Depth
/// or more. It halves the image `Depth` times, and doubles the channels each time. `Norm`, such as `BatchNorm`, follows
/// each convolution. `Bottom`, such as `Dropout<0.5>`, follows the lowest level.
template <Index Depth, Index Width, Index Classes, class Norm = Sequential<>, class Bottom = Sequential<>>
using UNet = Sequential<typename unet::Level<Depth, Width, Norm, Bottom>::Net, Conv2d<Classes, 1>>;

/// The same for volumes (Cicek and others, 2016), with the layers of nnU-Net (Isensee and others, 2021): leaky ReLUs,
/// and by default an instance norm, which suits batches of one or two volumes. A convolution before a norm has no bias.
template <Index Depth, Index Width, Index Classes, class Norm = InstanceNormWith<true>, class Bottom = Sequential<>>
using UNet3d =
    Sequential<typename unet::Level<Depth, Width, Norm, Bottom, detail::UNetVolumeLayers>::Net, Conv3d<Classes, 1>>;

}  // namespace millrace
