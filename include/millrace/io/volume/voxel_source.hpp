#pragma once

#include <cstddef>
#include <millrace/core/function_ref.hpp>
#include <millrace/io/image/stored_image.hpp>
#include <millrace/io/volume/geometry.hpp>

// What every reader of volumes takes and gives. Voxels arrive in short runs, so only the result is ever held whole.
namespace millrace {

/// How `read_volume` turns a file into voxels.
struct VolumeOptions {
  std::size_t max_bytes = std::size_t{4} << 30U;  ///< a volume that takes more, in the wanted type, is refused
  bool indices = false;                           ///< give the indices of a TIFF with a palette, and not its colours
};

namespace detail {

/// Stored numbers in the machine's byte order, and their places in the volume.
struct VoxelRun {
  PixelType type = PixelType::uint8;
  const void* values = nullptr;
  Index count = 0;     // of voxels
  Index channels = 1;  // the values that each voxel has in this run
  Index first = 0;     // the row-major position of the first value
  Index voxel_step = 1;
  Index channel_step = 1;
  double slope = 1;
  double intercept = 0;

  /// Calls `take(position, value)` for each value. The value has the stored type, or is a double if it is scaled.
  void for_each(const auto& take) const {
    with_pixel_type(type, [&]<class Stored>(Stored) {
      const auto visit = [&](const auto& convert) {
        for (Index channel = 0; channel < channels; ++channel) {
          const Stored* from = static_cast<const Stored*>(values) + channel;
          const Index start = first + channel * channel_step;
          for (Index i = 0; i < count; ++i) take(start + i * voxel_step, convert(from[i * channels]));
        }
      };
      if (slope == 1 && intercept == 0) return visit([](Stored value) { return value; });
      visit([&](Stored value) { return static_cast<double>(value) * slope + intercept; });
    });
  }
};

using TakeRun = FunctionRef<void(const VoxelRun&)>;

/// A file whose header has been read.
class VoxelSource {
 public:
  VoxelSource() = default;
  VoxelSource(const VoxelSource&) = delete;
  VoxelSource& operator=(const VoxelSource&) = delete;
  virtual ~VoxelSource() = default;

  /// Refuses a file that is too short for the voxels that it claims, where that shows without reading them.
  virtual void check_length() {}

  /// Gives each value once. Call it once, after `check_length`.
  virtual void read(TakeRun take) = 0;

  VolumeGeometry geometry;
};

}  // namespace detail
}  // namespace millrace
