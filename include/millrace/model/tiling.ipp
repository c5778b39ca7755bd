#pragma once

#include <algorithm>
#include <millrace/core/warning.hpp>
#include <millrace/model/tiling.hpp>
#include <numeric>

namespace millrace::detail {

/// How a network's output depends on its input along one axis.
struct Footprint {
  Index overlap = 0;       // in input pixels: beyond this, nothing has an effect
  Index alignment = 1;     // shifting the input by a multiple of this only shifts the output
  Index outputs = 1;       // for each `alignment` inputs
  bool is_global = false;  // whether a layer looks at all of its input
  bool is_padded = false;  // whether the output covers the input up to its borders
};

/// A side that any usual chain of strides divides.
inline constexpr Index probe_side = Index{1024} * 81 * 25 * 7;

/// From the layers' shapes for two inputs that differ by `probe_side`. All branches count, which can only overestimate.
inline Footprint footprint_of(const Blueprint& small, const Blueprint& large, Index axis, bool allow_seams,
                              bool may_blend) {
  const Index rank = small.inputs[0].rank();
  Footprint footprint;
  for (std::size_t i = 0; i < small.layers.size(); ++i) {
    const LayerInfo& layer = small.layers[i];
    if (layer.output.rank() == 0) continue;  // It only hands tensors on.
    const bool is_spatial = layer.input.rank() == rank && layer.output.rank() == rank;
    const Index input_growth = is_spatial ? large.layers[i].input[axis] - layer.input[axis] : 0;
    const Index growth = input_growth > 0 ? large.layers[i].output[axis] - layer.output[axis] : 0;
    const bool is_global = growth <= 0 || layer.reach == dynamic;
    if (is_global && !may_blend && (growth <= 0 || !allow_seams)) {
      fail<ShapeError>(
          "tiles cannot give what the whole image would: layer ", layer.path, ", ", layer.name,
          ", looks at all of the image, or does not state its `reach`; use predict or a larger tile, or set "
          "blend",
          growth > 0 ? " or allow_seams" : "");
    }
    footprint.is_global = footprint.is_global || is_global;
    footprint.overlap = is_global ? std::max<Index>(footprint.overlap, 64)
                                  : footprint.overlap + divide_up(layer.reach * probe_side, input_growth);
    if (growth > 0) footprint.alignment = std::lcm(footprint.alignment, probe_side / std::gcd(probe_side, growth));
  }
  const Index growth = large.outputs[0][axis] - small.outputs[0][axis];
  footprint.overlap = round_up(footprint.overlap, footprint.alignment);
  footprint.outputs = footprint.alignment * growth / probe_side;
  footprint.is_padded = small.outputs[0][axis] == growth;
  return footprint;
}

inline std::vector<TileSpan> exact_spans(Index inputs, Index outputs, Index size, const Footprint& f) {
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

/// Spreads tiles of one size evenly, so that a norm sees as much in each of them. Two neighbours are blended in the
/// middle of their overlap. Positions count in multiples of the alignment, and the last tile takes the remainder too.
inline std::vector<TileSpan> blended_spans(Index inputs, Index outputs, Index size, const Footprint& f) {
  if (!f.is_padded)
    fail<ShapeError>(
        "tiles cannot be blended, because the network trims their borders; pad its layers, or use predict");
  const Index side = std::max<Index>(size / f.alignment, 2);
  const Index shared = std::max<Index>(side / 4, 1);
  const Index last_start = std::max<Index>(inputs / f.alignment - side, 0);
  const Index steps = divide_up(last_start, side - shared);
  const auto start = [&](Index tile) { return tile > 0 ? tile * last_start / steps : 0; };
  const auto seam_before = [&](Index tile) {
    return tile > 0 ? (start(tile - 1) + start(tile) + side - shared) / 2 : 0;
  };
  std::vector<TileSpan> spans;
  for (Index tile = 0; tile <= steps; ++tile) {
    const bool is_last = tile == steps;
    spans.push_back({{start(tile) * f.alignment, is_last ? inputs : (start(tile) + side) * f.alignment},
                     {seam_before(tile) * f.outputs, is_last ? outputs : (seam_before(tile + 1) + shared) * f.outputs},
                     (seam_before(tile) - start(tile)) * f.outputs,
                     tile > 0 ? shared * f.outputs : 0});
  }
  return spans;
}

/// Shortens the longest sides until there are at most `limit` voxels.
inline Shape within(Shape sides, Index limit) {
  while (sides.elements() > limit) --sides[std::max_element(sides.begin(), sides.end()) - sides.begin()];
  return sides;
}

class TilePlanner {
 public:
  TilePlanner(const AnyModel& model, const Shape& shape, const TileOptions& options)
      : model_(model), shape_(shape), options_(options), axes_(shape.rank() - 1) {
    if (axes_ != 2 && axes_ != 3)
      fail<ShapeError>("an image is height x width x channels, and a volume has its depth first, but this one is ",
                       shape);
    check_option(options.size > 0, "a tile's size", options.size, "positive");
    check_option(options.max_voxels > 0, "a tile's max_voxels", options.max_voxels, "positive");
    if (options.sides.rank() > 0 && (options.sides.rank() != axes_ || options.sides.elements() <= 0))
      fail<ShapeError>("the tiles of a ", shape, " input need ", axes_, " positive sides, but were given ",
                       options.sides);
    for (Index axis = 0; axis < axes_; ++axis)
      wanted_.push_back(std::min(options.sides.rank() > 0 ? options.sides[axis] : options.size.value, shape[axis]));
  }

  Tiling plan() {
    Tiling tiling{blueprint_at(shape_).outputs[0], {}};
    if (tiling.output.rank() != shape_.rank()) {
      fail<ShapeError>("the network's output is ", tiling.output, ", not ", axes_ == 2 ? "an image" : "a volume",
                       ", so it cannot be made of tiles; use predict");
    }
    const bool is_whole = limited(wanted_).elements() * shape_.back() == shape_.elements();
    for (Index axis = 0; axis < axes_; ++axis) {
      if (!is_whole && (axes_ == 3 || wanted_[axis] < shape_[axis])) measure(axis);
    }
    const bool is_global =
        std::any_of(footprints_.begin(), footprints_.end(), [](const Footprint& f) { return f.is_global; });
    const std::optional<Shape> exact = is_global && may_blend() ? std::nullopt : exact_sides();
    const Shape sides = exact.value_or(limited(wanted_));
    tiling.spans[0] = {{{0, 1}, {0, 1}, 0}};
    for (Index axis = 0; axis < axes_; ++axis) {
      std::vector<TileSpan>& spans = tiling.spans[to_size(3 - axes_ + axis)];
      spans = {{{0, shape_[axis]}, {0, tiling.output[axis]}, 0}};
      if (sides[axis] < shape_[axis])
        spans = (exact ? exact_spans : blended_spans)(shape_[axis], tiling.output[axis], sides[axis],
                                                      footprints_[to_size(axis)]);
    }
    return tiling;
  }

 private:
  bool may_blend() const { return options_.blend.value_or(axes_ == 3 && !options_.allow_seams); }
  Shape limited(const Shape& sides) const { return axes_ == 3 ? within(sides, options_.max_voxels) : sides; }

  Blueprint blueprint_at(const Shape& input) const {
    ModelOptions resized = model_.options();
    resized.input = input;
    return model_.blueprint_for(resized);
  }

  /// An axis whose extent the model fixes cannot be cut, which is an error only if it has to be.
  void measure(Index axis) {
    if (model_.declared_shape(0)[axis] != dynamic && limited(wanted_)[axis] == shape_[axis]) return;
    const auto blueprint_with = [&](Index side) {
      Shape probe = shape_;
      probe[axis] = side;
      return blueprint_at(probe);
    };
    footprints_[to_size(axis)] = footprint_of(blueprint_with(probe_side), blueprint_with(2 * probe_side), axis,
                                              options_.allow_seams, may_blend());
  }

  /// The sides of exact tiles without their overlap, or nothing if `max_voxels` leaves too little beside the overlap.
  std::optional<Shape> exact_sides() const {
    Shape outer = wanted_;
    for (Index axis = 0; axis < axes_; ++axis)
      outer[axis] = std::min(wanted_[axis] + 2 * footprints_[to_size(axis)].overlap, shape_[axis]);
    const Shape allowed = limited(outer);
    Shape sides = wanted_;
    for (Index axis = 0; axis < axes_; ++axis) {
      const Footprint& f = footprints_[to_size(axis)];
      if (allowed[axis] == outer[axis]) continue;
      sides[axis] = (allowed[axis] - 2 * f.overlap) / f.alignment * f.alignment;
      if (4 * sides[axis] >= allowed[axis]) continue;
      const std::string cause =
          text("the network reaches ", f.overlap, " voxels each way, which is too far for exact tiles of ", allowed);
      if (!may_blend()) fail<ShapeError>(cause, "; raise max_voxels, or set blend");
      if (!options_.blend) warn("blended-tiles", cause, ", so the tiles are blended; raise max_voxels, or set blend");
      return std::nullopt;
    }
    return sides;
  }

  const AnyModel& model_;
  Shape shape_;
  TileOptions options_;
  Index axes_;
  Shape wanted_;  // the sides that the options ask for
  std::array<Footprint, 3> footprints_{};
};

MILLRACE_API Tiling plan_tiles(const AnyModel& model, const Shape& shape, const TileOptions& options) {
  return TilePlanner(model, shape, options).plan();
}

}  // namespace millrace::detail
