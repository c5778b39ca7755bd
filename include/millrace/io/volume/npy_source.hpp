#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <millrace/io/image/other_formats.hpp>
#include <millrace/io/npy.hpp>
#include <millrace/io/volume/byte_stream.hpp>
#include <millrace/io/volume/voxel_source.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace millrace::detail {

/// An .npy file of height x width, of depth x height x width, or of that x channels.
class NpySource : public VoxelSource {
 public:
  explicit NpySource(ByteStream stream)
      : stream_(std::move(stream)),
        start_(stream_.start(1U << 14U)),
        array_(std::as_bytes(std::span(start_)), stream_.file()) {
    Shape shape = array_.shape();
    if (shape.rank() < 2 || shape.rank() > 4 || stored_size(shape, 1) == 0)
      fail_file(stream_.file(), "it holds a ", shape, " array, but a volume is depth x height x width x channels");
    if (shape.rank() == 2) shape = shape.stacked(1);
    if (shape.rank() == 3) shape.push_back(1);
    if (array_.shape().rank() == 4 && shape[0] <= 4 && shape[3] > 16) {
      warn_file("volume-axes", stream_.file(), "it holds a ", shape, " array, whose last axis is taken for the ",
                "channels; if they are the first, move them with numpy.moveaxis");
    }
    geometry = {.shape = shape, .has_spacing = false};
  }

  void check_length() override {
    stream_.expect(start_.size() - array_.values().size(), stored_size(geometry.shape, to_size(size_)));
  }

  /// In Fortran's order, a line runs along the depth. In C's, the whole array is one line.
  void read(TakeRun take) override {
    const Shape& shape = geometry.shape;
    const Index length = array_.is_column_major() ? shape[0] : shape.elements();
    VoxelRun run{.type = type_, .voxel_step = shape.elements() / length};
    for (Index line = 0; line < run.voxel_step; ++line) {
      const Index start =
          (line % shape[1] * shape[2] + line / shape[1] % shape[2]) * shape[3] + line / shape[1] / shape[2];
      for (Index done = 0; done < length; done += run.count) {
        run.count = std::min(voxels_in_run, length - done);
        run.first = start + done * run.voxel_step;
        run.values = next(run.count);
        take(run);
      }
    }
    stream_.finish();
  }

 private:
  const void* next(Index count) {
    const void* values = stream_.numbers(count, size_, array_.order());
    if (size_ == size_of(type_)) return values;
    widened_.resize(to_size(count));
    std::transform(static_cast<const std::uint16_t*>(values), static_cast<const std::uint16_t*>(values) + count,
                   widened_.begin(), from_half);
    return widened_.data();
  }

  ByteStream stream_;
  std::string start_;
  NpyFile array_;
  PixelType type_ = pixel_type_in(array_);
  Index size_ = array_.type() == "f2" ? 2 : size_of(type_);
  std::vector<float> widened_;
};

}  // namespace millrace::detail
