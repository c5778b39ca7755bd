#pragma once

#include <cstdint>
#include <millrace/data/transforms/jitter.hpp>
#include <millrace/data/transforms/warp.hpp>

// The host draws a sample's random changes, with the code that the loader uses, and a device carries them out.
namespace millrace::detail {

/// The most crops and paddings that a device applies to one sample.
inline constexpr int most_cuts = 3;

/// A rectangle in 32 bits, which keeps the plans small.
struct Box {
  std::int32_t top = 0;
  std::int32_t left = 0;
  std::int32_t height = 0;
  std::int32_t width = 0;
};

/// How to make one sample of a batch from a stored one. In order, the steps are some cuts, a warp with its changes of
/// values, and the other cuts.
struct SamplePlan {
  const void* input = nullptr;  // These two are the stored sample, in the device's memory.
  const void* target = nullptr;
  std::int32_t stored_width = 0;
  std::int32_t target_scale = 0;  // the target's pixels for each of the input's, along a side; 0 if it does not move

  /// For each cut, where it starts in the image that it is cut from, and that image's extents.
  Box cuts[most_cuts]{};  // NOLINT(*-avoid-c-arrays): std::array is not device code

  Affine warp{};  // with the flips and the quarter turns
  std::int32_t warp_height = 0;
  std::int32_t warp_width = 0;

  ColourPlan colours{};
  std::uint64_t noise_counter = 0;
  Box cutout{};
};

}  // namespace millrace::detail
