#pragma once

#include <algorithm>
#include <millrace/backend/cpu/machine.hpp>
#include <millrace/backend/pixel_loader.hpp>

namespace millrace::detail::cpu {

/// The tensor that a convolution reads: as it is stored, or through a loader.
template <class T>
struct SourceImage {
  const T* data;
  const PixelLoader<T>* loader = nullptr;

  /// Writes the real values of some pixels, the first of which is stored at `from`. Returns the end of what it wrote.
  T* copy(const T* from, Index pixels, Index channels, T* to) const {
    if (loader == nullptr) return std::copy_n(from, pixels * channels, to);
    (*loader)(from, to, pixels);
    return to + pixels * channels;
  }

  /// The real values of all the pixels, for an algorithm that cannot load them part by part.
  const T* whole(Machine& machine, Index pixels, Index channels) const {
    if (loader == nullptr) return data;
    T* const loaded = machine.shared<T>(Scratch::loaded, pixels * channels);
    const Index step = divide_up(8192, channels);
    machine.run(divide_up(pixels, step), [&](Index task, int) {
      const Interval own = block_of(pixels, task, step);
      copy(data + own.begin * channels, own.size(), channels, loaded + own.begin * channels);
    });
    return loaded;
  }
};

}  // namespace millrace::detail::cpu
