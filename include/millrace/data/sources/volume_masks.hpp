#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <millrace/data/sources/mask_reader.hpp>
#include <millrace/io/volume/read_volume.hpp>
#include <optional>
#include <type_traits>

namespace millrace {

namespace detail {

/// A mask's value as an integer. Programs that save masks as reals, or with a slope, leave them a little off.
template <class Value>
std::int64_t whole_mask_value(Value value, const std::filesystem::path& file) {
  if constexpr (std::is_floating_point_v<Value>) {
    if (std::abs(value - std::round(value)) <= Value{1} / 100) value = std::round(value);
  }
  if (!can_hold<std::int64_t>(value)) {
    fail<DataError>(file, " holds ", +value, ", which is not a whole number that a class can have; resample masks to ",
                    "the nearest voxel, and threshold probabilities");
  }
  return static_cast<std::int64_t>(value);  // NOLINT(bugprone-signed-char-misuse): a number, not a letter
}

inline Tensor<std::int16_t> labels_of_colours(VoxelSource& source, const MaskReader& classes,
                                              const std::filesystem::path& file) {
  auto colours = allocate_voxels<std::uint8_t>(source.geometry.shape, file);
  read_voxels(source, colours, 0, file);
  auto mask = allocate_voxels<std::int16_t>(grid_of(colours.shape()), file);
  for (std::size_t i = 0; i < mask.size(); ++i)
    mask[i] = classes.label_of({colours[3 * i], colours[3 * i + 1], colours[3 * i + 2]}, file);
  return mask;
}

inline Volume<std::int16_t> read_volume_mask(const std::filesystem::path& file, const MaskReader& classes,
                                             VolumeOptions options) {
  options.indices = classes.reads_indices();
  const auto source = open_volume(file, options);
  const VolumeGeometry& geometry = source->geometry;
  check_claimed_size<std::int16_t>(*source, options, file);
  if (geometry.shape[3] == 3 && !classes.reads_indices()) return {geometry, labels_of_colours(*source, classes, file)};
  if (geometry.shape[3] != 1) {
    fail<DataError>(file, ": it is ", geometry.shape, ", but a mask has one value in each voxel; merge its ",
                    geometry.shape[3], " channels into labels, or give the classes by their colours");
  }
  auto mask = allocate_voxels<std::int16_t>(grid_of(geometry.shape), file);
  std::optional<std::int64_t> previous;
  std::int16_t label = 0;
  const auto put = [&, labels = mask.data()](Index position, auto stored) {
    const std::int64_t value = whole_mask_value(stored, file);
    if (previous != value) label = classes.label_of(*(previous = value), file);
    labels[position] = label;
  };
  const auto take = [&](const VoxelRun& run) { run.for_each(put); };
  source->read(take);
  return {geometry, std::move(mask)};
}

}  // namespace detail

/// Reads a mask of integers, or of reals with whole values. Its voxels are depth x height x width labels.
inline Volume<std::int16_t> read_volume_mask(const std::filesystem::path& file, const MaskOptions& options = {},
                                             const VolumeOptions& reading = {}) {
  return detail::read_volume_mask(file, MaskReader(options), reading);
}

}  // namespace millrace
