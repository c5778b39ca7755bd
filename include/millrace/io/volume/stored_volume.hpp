#pragma once

#include <cstddef>
#include <cstring>
#include <millrace/io/image/stored_image.hpp>
#include <vector>

namespace millrace::detail {

/// A volume without its element type, as the writers take it.
struct StoredVolume {
  Shape shape;  // depth x height x width x channels
  PixelType type;
  Bytes bytes;

  /// Makes `to` hold one channel of some consecutive voxels.
  void copy_channel(Index channel, Interval voxels, std::vector<std::byte>& to) const {
    const Index size = size_of(type);
    const Index step = shape[3] * size;
    const std::byte* from = &bytes[to_size(voxels.begin * step + channel * size)];
    to.resize(to_size(voxels.size() * size));
    if (step == size) return static_cast<void>(std::memcpy(to.data(), from, to.size()));
    for (Index i = 0; i < voxels.size(); ++i) std::memcpy(&to[to_size(i * size)], from + i * step, to_size(size));
  }
};

}  // namespace millrace::detail
