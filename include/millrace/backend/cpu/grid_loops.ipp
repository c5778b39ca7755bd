#pragma once

#include <millrace/backend/cpu/grid_loops.hpp>

namespace millrace::detail::cpu {

/// A grid cut into chunks of whole pixels. The cuts depend on the grid alone.
class Chunks {
 public:
  /// `cost` is the work for each element, relative to a load and a store.
  Chunks(const Grid& grid, Index cost, Index least_pixels = 1)
      : grid_(grid),
        count_(std::clamp<Index>(grid.elements() * cost / min_work, 1,
                                 std::clamp<Index>(grid.pixels() / least_pixels, 1, max_count))) {}

  Index count() const { return count_; }

  void for_each_run(Index chunk, FunctionRef<void(const Run&)> visit) const {
    const Interval pixels = even_share(grid_.pixels(), chunk, count_);
    const Index whole_pixels = std::min(pixels.end, grid_.elements() / std::max<Index>(grid_.channels, 1));
    for (Index pixel = pixels.begin; pixel < pixels.end;) {
      const Index row = pixel / grid_.width;
      const Site first{row / grid_.height, row % grid_.height, pixel % grid_.width, 0, pixel * grid_.channels};
      const Index length = std::min(grid_.width - first.x, whole_pixels - pixel);
      // Only a flat grid ends in a pixel that is not whole.
      visit(length > 0 ? Run{first, length, grid_.channels} : Run{first, 1, grid_.elements() - first.index});
      pixel += std::max<Index>(length, 1);
    }
  }

 private:
  static constexpr Index min_work = 8192;  // a few microseconds: less is not worth another thread
  static constexpr Index max_count = 256;

  Grid grid_;
  Index count_;
};

MILLRACE_HOT_API void map_runs(Machine& machine, const Grid& grid, Index cost, FunctionRef<void(const Run&)> kernel) {
  const Chunks chunks(grid, cost);
  machine.run(chunks.count(), [&](Index chunk, int) { chunks.for_each_run(chunk, kernel); });
}

template <class T>
const double* reduce_runs(Machine& machine, const Grid& grid, Index cost, Index sums,
                          FunctionRef<void(const Run&, T*, Index)> kernel) {
  const Chunks chunks(grid, cost, 64);  // One thread adds up the chunks' sums, so each must stand for many pixels.
  const Index stride = round_up(grid.channels, 16);
  T* partial = machine.shared<T>(Scratch::partial_sums, chunks.count() * sums * stride);
  machine.run(chunks.count(), [&](Index chunk, int) {
    T* own = partial + chunk * sums * stride;
    std::fill_n(own, sums * stride, T{});
    chunks.for_each_run(chunk, [&](const Run& run) { kernel(run, own, stride); });
  });

  auto* totals = machine.shared<double>(Scratch::offsets, sums * grid.channels);
  std::fill_n(totals, sums * grid.channels, 0.0);
  for (Index row = 0; row < chunks.count() * sums; ++row) {
    double* total = totals + row % sums * grid.channels;
    for (Index channel = 0; channel < grid.channels; ++channel) total[channel] += partial[row * stride + channel];
  }
  for (Index sum = 0; grid.is_flat() && sum < sums; ++sum) {
    double* total = totals + sum * grid.channels;
    for (Index channel = 1; channel < grid.channels; ++channel) total[0] += total[channel];
  }
  return totals;
}

}  // namespace millrace::detail::cpu
