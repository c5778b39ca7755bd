#pragma once

#include <cstdint>
#include <millrace/core/function_ref.hpp>
#include <millrace/core/pixels.hpp>
#include <millrace/model/predict.hpp>
#include <millrace/model/tiling.hpp>

// Runs an image-to-image network on an image or a volume of any size, in memory that depends on the tile.
namespace millrace {
namespace detail {

/// Returns the network's result for a region of some slices.
using TilePredictor = FunctionRef<Tensor<float>(Interval slices, const Region& region)>;

/// Takes a finished rectangle of one slice, and the number of its first pixel in the whole output.
using PartVisitor = FunctionRef<void(Index first, const Pixels<float>& part)>;

void stitch_tiles(const Tiling& tiling, TilePredictor predict_tile, PartVisitor visit);

/// Calls `start(output's shape)`, and then `visit` for each part of the output.
template <class Model, class Stored>
void for_each_tile(Model& model, const Tensor<Stored>& input, const TileOptions& options, const auto& start,
                   PartVisitor visit) {
  static_assert(Model::input_count == 1 && Model::output_count == 1,
                "millrace: tiled inference needs a model with one input and one output");
  if (!input.lengths().empty()) fail<ShapeError>("tiled inference takes one image, but was given a padded batch");
  const auto lock = lock_for_prediction(model);
  const Tiling tiling = plan_tiles(model, input.shape(), options);
  const Voxels<Stored> whole = voxels_of(input);
  const Index channels = whole.front.channels;
  const auto predict_tile = [&](Interval slices, const Region& region) {
    const Shape plane{region.height, region.width, channels};
    Tensor<Stored> tile(input.shape().rank() == 4 ? plane.stacked(slices.size()) : plane);
    for (Index z = slices.begin; z < slices.end; ++z)
      whole.slice(z).cropped(region).copy_to(tile.data() + (z - slices.begin) * plane.elements(),
                                             region.width * channels);
    return Tensor<float>(predict(model, tile));
  };
  start(tiling.output);
  stitch_tiles(tiling, predict_tile, visit);
}

}  // namespace detail

/// What `predict` gives, worked out over overlapping tiles: to rounding, unless the tiles are blended. The model's
/// spatial extents must be dynamic.
template <class Model, class Stored>
Tensor<float> predict_tiled(Model& model, const Tensor<Stored>& input, const TileOptions& options = {}) {
  Tensor<float> output;
  detail::for_each_tile(
      model, input, options, [&](const Shape& shape) { output.resize(shape); },
      [&](Index first, const detail::Pixels<float>& part) {
        part.copy_to(output.data() + first * part.channels,
                     detail::SpatialExtents(output.shape()).width * part.channels);
      });
  return output;
}

/// The class with the highest score at each pixel, as height x width, or depth x height x width; for a single score,
/// whether it is positive. The scores of the whole input are never held.
template <class Model, class Stored>
Tensor<std::int16_t> predict_mask(Model& model, const Tensor<Stored>& input, const TileOptions& options = {}) {
  Tensor<std::int16_t> mask;
  const auto start = [&](const Shape& scores) {
    mask.resize(scores.rank() == 4 ? Shape{scores[0], scores[1], scores[2]} : Shape{scores[0], scores[1]});
  };
  detail::for_each_tile(model, input, options, start, [&](Index first, const detail::Pixels<float>& part) {
    for (Index y = 0; y < part.height; ++y) {
      std::int16_t* row = mask.data() + first + y * mask.shape().back();
      for (Index x = 0; x < part.width; ++x)
        row[x] = static_cast<std::int16_t>(detail::best_label(part.at(y, x), part.channels));
    }
  });
  return mask;
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/model/predict_tiled.ipp>
#endif
