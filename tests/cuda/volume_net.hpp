#pragma once

#include "cuda/backend.hpp"
#include "support/passes.hpp"

namespace cuda_volume_tests {

/// It has a fused residual, results that are written into a wider volume, groups, windows that differ along each axis,
/// and windows that lie within a slice.
template <class Activation>
using Net = mr::Sequential<mr::Conv3d<4, 3>, mr::Residual<mr::Conv3d<4, 3, mr::Groups<2>>>,
                           mr::Residual<mr::Conv3d<4, 3>>, Activation, mr::Conv3d<4, 3, mr::KernelDepth<1>>,
                           mr::ConcatSkip<mr::Conv3d<8, 2, mr::Stride<2>>, mr::ConvTranspose3d<4, 2>>,
                           mr::Conv3d<3, 3, mr::KernelDepth<2>, mr::KernelWidth<4>, mr::Stride<1, 2, 3>,
                                      mr::Padding<2, 1, 0>, mr::Dilation<3, 2, 1>>>;

/// The largest error among the outputs and the gradients, against the CPU's. Use a smooth activation in a low
/// precision, where the rounding would switch some ReLUs.
template <class Activation, class T = float, class... Tags>
double error_against_the_cpu(const Gpu& card) {
  using Volume = mr::Input<4, 6, 8, 2>;
  mr::Model<Volume, Net<Activation>, Gpu, Tags...> ours({}, card);
  mr::Model<Volume, Net<Activation>, mr::Cpu, Tags...> theirs;
  const auto got = test::results_of(ours, test::noise<T>({2, 4, 6, 8, 2}));
  const auto wanted = test::results_of(theirs, test::noise<T>({2, 4, 6, 8, 2}));
  double largest = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const double error = test::error_of(got[i], wanted[i]);
    REQUIRE(std::isfinite(error));
    largest = std::max(largest, error);
  }
  return largest;
}

}  // namespace cuda_volume_tests
