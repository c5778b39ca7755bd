#pragma once

#include <algorithm>
#include <millrace/backend/cpu/machine.hpp>
#include <millrace/backend/output_layout.hpp>

namespace millrace::detail::cpu {

/// A callback that takes a range of consecutive pixels of an image.
using PixelVisitor = FunctionRef<void(Interval)>;

/// Writes an image in parts on the machine's threads, and can pass each part to a reducer while the part is in cache.
template <class T>
class ResultWriter {
 public:
  /// `reducer` may be null.
  ResultWriter(Machine& machine, const T* image, Index pixels, Index channels, ResultReducer<T>* reducer)
      : machine_(machine), image_(image), pixels_(pixels), channels_(channels), reducer_(reducer) {}

  /// The number of threads to size the parts for. It is fixed if there is a reducer, because the sums depend on the
  /// parts and must not depend on the real number of threads.
  int threads() const { return reducer_ != nullptr ? 16 : machine_.threads(); }

  bool reduces() const { return reducer_ != nullptr; }

  /// `pixels_of(part, visit)` says which pixels `write(part, thread)` wrote.
  [[gnu::noinline]] void write_parts(Index parts, ThreadPool::Task write,
                                     FunctionRef<void(Index, PixelVisitor)> pixels_of) const {
    if (reducer_ == nullptr) return machine_.run(parts, write);
    const Index count = std::clamp<Index>(pixels_ / min_chunk_pixels, 1, std::min(parts, max_chunks));
    const Index stride = round_up(channels_, 16);
    T* sums = machine_.shared<T>(Scratch::partial_sums, count * 2 * stride);
    auto* partials = machine_.shared<PartialSums<T>>(Scratch::chunks, count);
    machine_.run(count, [&](Index chunk, int thread) {
      PartialSums<T> partial{sums + chunk * 2 * stride, stride};
      std::fill_n(partial.sums, 2 * stride, T{});
      const Interval share = even_share(parts, chunk, count);
      for (Index part = share.begin; part < share.end; ++part) {
        write(part, thread);
        pixels_of(part, [&](Interval pixels) {
          if (partial.pixels == 0) partial.first = pixels.begin * channels_;
          partial.pixels += pixels.size();
          reducer_->add(partial, image_, pixels);
        });
      }
      partials[chunk] = partial;
    });
    reducer_->finish({partials, to_size(count)}, image_);
  }

 private:
  static constexpr Index max_chunks = 256;
  static constexpr Index min_chunk_pixels = 256;  // One thread adds up the chunks' sums.

  Machine& machine_;
  const T* image_;
  Index pixels_;
  Index channels_;
  ResultReducer<T>* reducer_;
};

}  // namespace millrace::detail::cpu
