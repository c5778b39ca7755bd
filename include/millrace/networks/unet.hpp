#pragma once

#include <millrace/nn/concat_skip.hpp>
#include <millrace/nn/layers/activations.hpp>
#include <millrace/nn/layers/pooling.hpp>
#include <millrace/nn/layers/transposed_convolution.hpp>

namespace millrace {

namespace unet {

template <Index Width, class Norm>
using TwoConvolutions = Repeat<2, Conv2d<Width, 3>, Norm, ReLU>;

template <Index Depth, Index Width, class Norm, class Bottom>
struct Level {
  using Below = typename Level<Depth - 1, 2 * Width, Norm, Bottom>::Net;
  using Net = Sequential<TwoConvolutions<Width, Norm>,                                    //
                         ConcatSkip<MaxPool<2>, Below, ConvTranspose2d<Width, 2>, ReLU>,  //
                         TwoConvolutions<Width, Norm>>;
};

template <Index Width, class Norm, class Bottom>
struct Level<0, Width, Norm, Bottom> {
  using Net = Sequential<TwoConvolutions<Width, Norm>, Bottom>;
};

}  // namespace unet

/// U-Net (Ronneberger, Fischer and Brox, 2015), padded, so that each pixel gets its scores at any image size of 2^Depth
/// or more. It halves the image `Depth` times, and doubles the channels each time. `Norm`, such as `BatchNorm`, follows
/// each convolution. `Bottom`, such as `Dropout<0.5>`, follows the lowest level.
template <Index Depth, Index Width, Index Classes, class Norm = Sequential<>, class Bottom = Sequential<>>
using UNet = Sequential<typename unet::Level<Depth, Width, Norm, Bottom>::Net, Conv2d<Classes, 1>>;

}  // namespace millrace
