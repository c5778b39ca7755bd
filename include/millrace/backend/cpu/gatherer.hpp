#pragma once

#include <algorithm>
#include <millrace/backend/cpu/grid_loops.hpp>
#include <millrace/backend/norm_sums.hpp>

namespace millrace::detail::cpu {

/// Takes neighbouring pixels of an image.
using PixelVisitor = FunctionRef<void(Interval)>;

/// Writes an image in parts, and can take a norm's sums over each part while it is still in cache.
template <class T>
class Gatherer {
 public:
  /// If `wanted` is null, it only writes.
  Gatherer(Machine& machine, const T* image, Index channels, NormSums<T>* wanted)
      : machine_(machine), image_(image), channels_(channels), stride_(round_up(channels, 16)), wanted_(wanted) {}

  /// The threads to size the parts for. Sums follow the parts, and must not depend on the real number.
  int threads() const { return wanted_ != nullptr ? 16 : machine_.threads(); }

  /// `pixels_of(part, visit)` says what `write(part, thread)` wrote.
  [[gnu::noinline]] void write_parts(Index parts, ThreadPool::Task write,
                                     FunctionRef<void(Index, PixelVisitor)> pixels_of) const {
    if (wanted_ == nullptr) return machine_.run(parts, write);
    const Index count = std::min(parts, max_chunks);
    T* sums = machine_.shared<T>(Scratch::partial_sums, count * 2 * stride_);
    auto* chunks = machine_.shared<Chunk>(Scratch::chunks, count);
    machine_.run(count, [&](Index number, int thread) {
      Chunk chunk{sums + number * 2 * stride_};
      std::fill_n(chunk.sums, 2 * stride_, T{});
      const Interval share = even_share(parts, number, count);
      for (Index part = share.begin; part < share.end; ++part) {
        write(part, thread);
        pixels_of(part, [&](Interval pixels) { add(chunk, pixels); });
      }
      chunks[number] = chunk;
    });
    wanted_->totals.assign(to_size(channels_), {});
    for (Index number = 0; number < count; ++number) add_to_totals(chunks[number]);
  }

 private:
  static constexpr Index max_chunks = 256;

  /// The sums over some parts in a row.
  struct Chunk {
    T* sums;
    Index pixels = 0;
    Index first = 0;  // the offset of its first pixel. Moments are from there: the image's may not be written yet.
  };

  void add(Chunk& chunk, Interval pixels) const {
    const Index start = pixels.begin * channels_;
    if (chunk.pixels == 0) chunk.first = start;
    chunk.pixels += pixels.size();
    if (const auto& functor = wanted_->of_gradient) {
      reduce(SumNormGradients<T>{functor->norm, functor->input, image_}, start, pixels.size(), chunk.sums);
    } else {
      reduce(SumMoments<T>{image_ + chunk.first}, start - chunk.first, pixels.size(), chunk.sums);
    }
  }

  template <class Functor>
  void reduce(const Functor& functor, Index start, Index pixels, T* sums) const {
    const Run run{{0, 0, 0, 0, start}, pixels, channels_};
    compiled<ReduceRun<T, Functor>, const Functor*, const Run*, T*, Index>(machine_.instruction_set())(&functor, &run,
                                                                                                       sums, stride_);
  }

  void add_to_totals(const Chunk& chunk) const {
    for (Index i = 0; i < channels_; ++i) {
      const double shift = wanted_->of_gradient ? 0 : static_cast<double>(image_[chunk.first + i]) - image_[i];
      const double moved = chunk.sums[i] + static_cast<double>(chunk.pixels) * shift;
      Sums<double, 2>& total = wanted_->totals[to_size(i)];
      total[0] += moved;
      total[1] += chunk.sums[stride_ + i] + shift * (chunk.sums[i] + moved);
    }
  }

  Machine& machine_;
  const T* image_;
  Index channels_;
  Index stride_;
  NormSums<T>* wanted_;
};

}  // namespace millrace::detail::cpu
