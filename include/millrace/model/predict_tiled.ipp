#pragma once

#include <millrace/model/predict_tiled.hpp>
#include <numeric>

namespace millrace::detail {

/// How a network's output depends on its input along one axis.
struct Footprint {
  Index overlap = 0;    // in input pixels: beyond this, nothing has an effect
  Index alignment = 1;  // shifting the input by a multiple of this only shifts the output
  Index outputs = 1;    // for each `alignment` inputs
};

/// A side that any usual chain of strides divides.
inline constexpr Index probe_side = Index{1024} * 81 * 25 * 7;

/// From the layers' shapes for two images that differ by `probe_side`. All branches count, which can only overestimate.
inline Footprint footprint_of(const std::vector<LayerInfo>& small, const std::vector<LayerInfo>& large, Index axis,
                              bool allow_seams) {
  Footprint footprint;
  Index growth = probe_side;
  for (std::size_t i = 0; i < small.size(); ++i) {
    if (small[i].output.rank() == 0) continue;  // It only hands tensors on.
    const bool is_image = small[i].input.rank() == 3 && small[i].output.rank() == 3;
    const Index input_growth = is_image ? large[i].input[axis] - small[i].input[axis] : 0;
    growth = is_image ? large[i].output[axis] - small[i].output[axis] : 0;
    if (growth <= 0 || (small[i].reach == dynamic && !allow_seams)) {
      fail<ShapeError>("tiles cannot give what the whole image would: layer ", small[i].path, ", ", small[i].name,
                       ", looks at all of the image, or does not state its `reach`; use predict or a larger tile",
                       growth > 0 ? ", or set allow_seams" : "");
    }
    footprint.overlap += small[i].reach == dynamic ? 0 : divide_up(small[i].reach * probe_side, input_growth);
    footprint.alignment = std::lcm(footprint.alignment, probe_side / std::gcd(probe_side, growth));
    if (small[i].reach == dynamic) footprint.overlap = std::max<Index>(footprint.overlap, 64);
  }
  footprint.overlap = round_up(footprint.overlap, footprint.alignment);
  footprint.outputs = footprint.alignment * growth / probe_side;
  return footprint;
}

inline std::vector<TileSpan> tile_spans(Index inputs, Index outputs, Index size, const Footprint& f) {
  const auto output_at = [&](Index input) { return input / f.alignment * f.outputs; };
  const Index step = round_up(size, f.alignment);
  std::vector<TileSpan> spans;
  for (Index begin = 0; spans.empty() || spans.back().input.end < inputs; begin += step) {
    const Interval input{std::max<Index>(begin - f.overlap, 0), std::min(begin + step + f.overlap, inputs)};
    const bool is_last = input.end + f.alignment > inputs;  // a sliver might be too small for the network
    spans.push_back({{input.begin, is_last ? inputs : input.end},
                     {output_at(begin), is_last ? outputs : output_at(begin + step)},
                     output_at(begin - input.begin)});
  }
  return spans;
}

MILLRACE_API Tiling plan_tiles(const AnyModel& model, const Shape& shape, const TileOptions& options) {
  const auto blueprint_at = [&](const Shape& input) {
    ModelOptions resized = model.options();
    resized.input = input;
    return model.blueprint_for(resized);
  };
  check_option(options.size > 0, "a tile's size", options.size, "positive");
  if (shape.rank() != 3) fail<ShapeError>("an image is height x width x channels, but this one is ", shape);
  const Shape output = blueprint_at(shape).outputs[0];
  if (output.rank() != 3)
    fail<ShapeError>("the network's output is ", output, ", not an image, so it cannot be made of tiles; use predict");
  std::array<std::vector<TileSpan>, 2> spans;
  for (const Index axis : {0, 1}) {
    spans[to_size(axis)] = {{{0, shape[axis]}, {0, output[axis]}, 0}};
    if (shape[axis] <= options.size) continue;
    const auto layers_at = [&](Index side) {
      Shape probe = shape;
      probe[axis] = side;
      return blueprint_at(probe).layers;
    };
    spans[to_size(axis)] =
        tile_spans(shape[axis], output[axis], options.size,
                   footprint_of(layers_at(probe_side), layers_at(2 * probe_side), axis, options.allow_seams));
  }
  return {output, spans};
}

}  // namespace millrace::detail
