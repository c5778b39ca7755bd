#pragma once

#include <cstdint>
#include <millrace/data/transforms/jitter.hpp>
#include <millrace/data/transforms/operation.hpp>
#include <millrace/data/transforms/warp.hpp>

// The host draws a sample's random changes, with the code that the loader uses, and a device carries them out.
namespace millrace::detail {

/// The most crops and paddings that a device applies to one sample.
inline constexpr int most_cuts = 3;

/// A pixel's row or column. With 32 bits the plans are small, and the kernels need fewer registers.
using Coordinate = std::int32_t;

static_assert(longest_side <= 1 << 30, "the sum of two coordinates must fit in one");

struct Box {
  Coordinate top = 0;
  Coordinate left = 0;
  Coordinate height = 0;
  Coordinate width = 0;
};

/// How to make one sample of a batch from a stored one. In order, the steps are some cuts, a warp with its changes of
/// values, and the other cuts.
struct SamplePlan {
  const void* input = nullptr;  // These two are the stored sample, in the device's memory.
  const void* target = nullptr;
  Coordinate stored_width = 0;
  Coordinate target_scale = 0;  // the target's pixels for each of the input's, along a side; 0 if it does not move

  /// For each cut, where it starts in the image that it is cut from, and that image's extents.
  Box cuts[most_cuts]{};  // NOLINT(*-avoid-c-arrays): std::array is not device code

  Affine warp{};  // with the flips and the quarter turns
  Coordinate warp_height = 0;
  Coordinate warp_width = 0;
  bool mirrors_rows = false;  // These two say which of the source's axes the flips reverse.
  bool mirrors_columns = false;

  ColourPlan colours{};
  std::uint64_t noise_counter = 0;
  Box cutout{};
  Box masks{};  // of a signal: the rows are the masked channels, and the columns are the masked steps
};

}  // namespace millrace::detail
