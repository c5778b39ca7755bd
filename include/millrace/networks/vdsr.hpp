#pragma once

#include <cstddef>
#include <millrace/nn/layers/activations.hpp>
#include <millrace/nn/layers/convolution.hpp>
#include <millrace/nn/residual.hpp>

namespace millrace {

/// VDSR (Kim, Lee and Lee, 2016): `Depth` convolutions that learn what to add to an image that was enlarged or is
/// noisy. The last convolution starts at zero, so an untrained network returns its input.
template <std::size_t Depth = 20, Index Width = 64, Index Channels = 1>
using VDSR = Residual<Sequential<Repeat<Depth - 1, Conv2d<Width, 3>, ReLU>, Conv2d<Channels, 3, Zeros>>>;

}  // namespace millrace
