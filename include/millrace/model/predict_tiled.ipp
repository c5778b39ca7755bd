#pragma once

#include <map>
#include <millrace/model/predict_tiled.hpp>

namespace millrace::detail {

/// A box within a tile's result, which can be cut along any axis.
struct ScoreBox {
  explicit ScoreBox(Tensor<float>& tile) : origin(tile.data()) {
    const SpatialExtents whole(tile.shape());
    channels = whole.channels;
    extents = {whole.depth, whole.height, whole.width};
    steps = {whole.height * whole.width * channels, whole.width * channels, channels};
  }

  ScoreBox part(std::size_t axis, Interval kept) const {
    ScoreBox box = *this;
    box.origin += kept.begin * steps[axis];
    box.extents[axis] = kept.size();
    return box;
  }

  /// Calls `visit(score, position along axis)` for each score, in the order of a dense array.
  void for_each(std::size_t axis, const auto& visit) const {
    std::array<Index, 3> at{};
    for (at[0] = 0; at[0] < extents[0]; ++at[0]) {
      for (at[1] = 0; at[1] < extents[1]; ++at[1]) {
        float* score = origin + at[0] * steps[0] + at[1] * steps[1];
        for (at[2] = 0; at[2] < extents[2]; ++at[2]) {
          for (Index channel = 0; channel < channels; ++channel) visit(*score++, at[axis]);
        }
      }
    }
  }

  float* origin;
  Index channels = 0;
  std::array<Index, 3> extents{};
  std::array<Index, 3> steps{};
};

/// Joins tiles that come in the order of a dense array. Along each axis in turn, a tile's start fades in over the end
/// of its predecessor, and its own end is held back for its successor. So only those ends are ever stored.
class Stitcher {
 public:
  explicit Stitcher(const Tiling& tiling) : spans_(tiling.spans) {}

  /// Returns the part of the tile's result that is now final.
  ScoreBox add(const std::array<std::size_t, 3>& tile, Tensor<float>& result) {
    ScoreBox box(result);
    for (const std::size_t axis : {0U, 1U, 2U}) {
      const TileSpan& span = spans_[axis][tile[axis]];
      box = box.part(axis, {span.skipped, span.skipped + span.output.size()});
    }
    for (const std::size_t axis : {2U, 1U, 0U}) {
      const std::vector<TileSpan>& spans = spans_[axis];
      std::vector<float>& held = ends_[{axis, axis < 1 ? tile[1] : 0, axis < 2 ? tile[2] : 0}];
      fade_in(box.part(axis, {0, spans[tile[axis]].shared}), axis, held.data());
      const Index done = box.extents[axis] - (tile[axis] + 1 < spans.size() ? spans[tile[axis] + 1].shared : 0);
      held.clear();
      box.part(axis, {done, box.extents[axis]}).for_each(axis, [&](float score, Index) { held.push_back(score); });
      box = box.part(axis, {0, done});
    }
    return box;
  }

 private:
  static void fade_in(const ScoreBox& box, std::size_t axis, const float* earlier) {
    const auto width = static_cast<float>(box.extents[axis]);
    box.for_each(axis, [&](float& score, Index position) {
      const float other = *earlier++;
      score = other + (score - other) * (static_cast<float>(position) + 0.5F) / width;
    });
  }

  const std::array<std::vector<TileSpan>, 3>& spans_;
  std::map<std::array<std::size_t, 3>, std::vector<float>> ends_;  // by the axis, and the tile's place on later axes
};

MILLRACE_HOT_API void stitch_tiles(const Tiling& tiling, TilePredictor predict_tile, PartVisitor visit) {
  const auto& [slabs, bands, strips] = tiling.spans;
  Stitcher stitcher(tiling);
  for (std::size_t z = 0; z < slabs.size(); ++z) {
    for (std::size_t y = 0; y < bands.size(); ++y) {
      for (std::size_t x = 0; x < strips.size(); ++x) {
        const Interval rows = bands[y].input;
        const Interval columns = strips[x].input;
        Tensor<float> result = predict_tile(slabs[z].input, {rows.begin, columns.begin, rows.size(), columns.size()});
        const ScoreBox box = stitcher.add({z, y, x}, result);
        for (Index slice = 0; slice < box.extents[0]; ++slice) {
          const Index first =
              SpatialExtents(tiling.output)
                  .pixel(0, slabs[z].output.begin + slice, bands[y].output.begin, strips[x].output.begin);
          visit(first, {box.origin + slice * box.steps[0], box.extents[1], box.extents[2], box.channels, box.steps[1]});
        }
      }
    }
  }
}

}  // namespace millrace::detail
