#pragma once

#include <millrace/networks/resnet.hpp>
#include <millrace/nn/concat_skip.hpp>
#include <millrace/nn/layers/upsampling.hpp>

namespace millrace {
namespace detail::resnet_unet {

/// One level: `Below` halves the image, and its result is enlarged, joined with the skip and narrowed to `Width`.
template <Index Width, class... Below>
using Level = Sequential<ConcatSkip<Below..., Upsample<2>>, Repeat<2, resnet::ConvNorm<Width>, ReLU>>;

using Sixteenth = Level<256, resnet::HalvingStage<512>>;
using Eighth = Level<128, resnet::HalvingStage<256>, Sixteenth>;
using Quarter = Level<64, resnet::HalvingStage<128>, Eighth>;
using Half = Level<32, resnet::StemPool, Repeat<2, resnet::Block<64>>, Quarter>;

}  // namespace detail::resnet_unet

/// A U-Net whose encoder is `ResNet18Backbone`, so that `load_pytorch_part` can give it pretrained weights. Each pixel
/// gets its scores, at any image size of 33 or more.
template <Index Classes>
using ResNet18UNet =
    Sequential<detail::resnet_unet::Level<16, resnet::Stem, detail::resnet_unet::Half>, Conv2d<Classes, 1>>;

}  // namespace millrace
