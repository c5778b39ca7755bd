#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <millrace/core/pixels.hpp>
#include <millrace/model/predict.hpp>
#include <vector>

// Runs an image-to-image network on an image of any size, in memory that depends on the tile alone.
namespace millrace {

struct TileOptions {
  Extent size = 512;  ///< the side of the part that each tile is responsible for. The overlap comes on top.
  /// For a network that looks at the whole image, as group norm does: tile it anyway, with an overlap of 64.
  bool allow_seams = false;
};

namespace detail {

struct TileSpan {
  Interval input;
  Interval output;  // in the whole output
  Index skipped;    // the tile's own outputs before those
};

struct Tiling {
  Shape output;
  std::array<std::vector<TileSpan>, 2> spans;  // down the image, and across it
};

/// Cuts an image of this shape into tiles that overlap by as much as the model's layers reach.
Tiling plan_tiles(const AnyModel& model, const Shape& shape, const TileOptions& options);

/// Calls `start(output's shape)`, and then `visit(region, pixels)` for each part of the output.
template <class Model, class Stored>
void for_each_tile(Model& model, const Tensor<Stored>& image, const TileOptions& options, const auto& start,
                   const auto& visit) {
  static_assert(Model::input_count == 1 && Model::output_count == 1,
                "millrace: tiled inference needs a model with one input and one output");
  if (!image.lengths().empty()) fail<ShapeError>("tiled inference takes one image, but was given a padded batch");
  const auto [output, spans] = plan_tiles(model, image.shape(), options);
  start(output);
  for (const TileSpan& rows : spans[0]) {
    for (const TileSpan& columns : spans[1]) {
      const Region from{rows.input.begin, columns.input.begin, rows.input.size(), columns.input.size()};
      const Tensor<float> tile = predict(model, pixels_of(image).cropped(from).copied(nullptr));
      const Region to{rows.output.begin, columns.output.begin, rows.output.size(), columns.output.size()};
      visit(to, pixels_of(tile).cropped({rows.skipped, columns.skipped, to.height, to.width}));
    }
  }
}

}  // namespace detail

/// What `predict` gives, to rounding, worked out over overlapping tiles. The model's height and width must be dynamic.
template <class Model, class Stored>
Tensor<float> predict_tiled(Model& model, const Tensor<Stored>& image, const TileOptions& options = {}) {
  Tensor<float> output;
  detail::for_each_tile(
      model, image, options, [&](const Shape& shape) { output.resize(shape); },
      [&](const Region& at, const detail::Pixels<float>& tile) {
        tile.copy_to(&output(at.top, at.left, 0), output.shape()[1] * tile.channels);
      });
  return output;
}

/// The class with the highest score at each pixel, as height x width; for a single score, whether it is
/// positive. The scores of the whole image are never held.
template <class Model, class Stored>
Tensor<std::int16_t> predict_mask(Model& model, const Tensor<Stored>& image, const TileOptions& options = {}) {
  Tensor<std::int16_t> mask;
  const auto decide = [&](const Region& at, const detail::Pixels<float>& tile) {
    for (Index y = 0; y < at.height; ++y) {
      std::int16_t* row = &mask(at.top + y, at.left);
      for (Index x = 0; x < at.width; ++x) {
        const float* scores = tile.at(y, x);
        row[x] = static_cast<std::int16_t>(
            tile.channels == 1 ? Index{scores[0] > 0} : std::max_element(scores, scores + tile.channels) - scores);
      }
    }
  };
  detail::for_each_tile(model, image, options, [&](const Shape& shape) { mask.resize({shape[0], shape[1]}); }, decide);
  return mask;
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/model/predict_tiled.ipp>
#endif
