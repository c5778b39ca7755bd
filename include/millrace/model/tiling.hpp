#pragma once

#include <array>
#include <millrace/model/any_model.hpp>
#include <optional>
#include <vector>

// Where the tiles of an image or a volume lie.
namespace millrace {

/// How `predict_tiled` and `predict_mask` cut their input into tiles.
struct TileOptions {
  /// The side of the part that each tile is responsible for. The overlap of exact tiles comes on top.
  Extent size = 512;
  /// For a network that looks at the whole image, as group norm does: tile it anyway, with an overlap of 64.
  bool allow_seams = false;
  /// Whether such a network gets tiles that overlap by about a quarter, and fade into each other. If this is unset,
  /// those of a volume do, and an image is refused.
  std::optional<bool> blend{};
  Shape
      sides{};  ///< a side for each spatial axis in place of `size`, such as the patch that the network was trained on
  /// A volume's tiles shrink until they have about this many, overlap included.
  Index max_voxels = Index{128} * 128 * 128;
};

namespace detail {

/// One tile, along one axis.
struct TileSpan {
  Interval input;
  Interval output;   // in the whole output
  Index skipped;     // the tile's own outputs before those
  Index shared = 0;  // how many of the first outputs are blended with the last ones of the previous tile
};

/// An image counts as a volume with one slice.
struct Tiling {
  Shape output;
  std::array<std::vector<TileSpan>, 3> spans;  // along the depth, the height and the width
};

/// Cuts an input of this shape into tiles that overlap by as much as the model's layers reach, or that are blended.
Tiling plan_tiles(const AnyModel& model, const Shape& shape, const TileOptions& options);

}  // namespace detail
}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/model/tiling.ipp>
#endif
