#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <millrace/data/transforms/row_kernels.hpp>

// Changes an image's size. Pixel i covers [i, i + 1), so its centre is at i + 0.5, for every method.
namespace millrace {

enum class Interpolation : std::uint8_t {
  nearest,
  bilinear,
  bicubic,  ///< as MATLAB's `imresize`: Keys' kernel with a = -0.5
};

namespace detail {

/// The filter along one axis: for each output pixel, its first input pixel and `count` weights. Edges are mirrored.
template <class Real>
struct Taps {
  Taps(Index inputs, Index outputs, bool cubic, bool antialias, Recycler* recycler) {
    const double step = static_cast<double>(inputs) / static_cast<double>(outputs);
    const double stretch = antialias ? std::max(step, 1.0) : 1;
    const double radius = (cubic ? 2 : 1) * stretch;
    const auto reach = static_cast<Index>(std::ceil(2 * radius));
    count = std::min(reach, inputs);
    firsts = take_from<Index>(recycler, {outputs});
    weights = take_from<Real>(recycler, {outputs, count});
    std::fill(weights.begin(), weights.end(), Real{0});

    for (Index out = 0; out < outputs; ++out) {
      const double centre = (static_cast<double>(out) + 0.5) * step - 0.5;
      const Index begin = static_cast<Index>(std::floor(centre - radius)) + 1;
      firsts[out] = std::clamp<Index>(begin, 0, inputs - count);
      Real* own = &weights[out * count];
      double total = 0;
      for (Index in = begin; in < begin + reach; ++in) {
        const double weight = kernel(std::abs(static_cast<double>(in) - centre) / stretch, cubic);
        own[mirrored(in, inputs) - firsts[out]] += static_cast<Real>(weight);
        total += weight;
      }
      for (Index k = 0; k < count; ++k) own[k] *= static_cast<Real>(1 / total);
    }
  }

  Index count = 0;
  Tensor<Index> firsts;
  Tensor<Real> weights;

 private:
  static double kernel(double distance, bool cubic) {
    if (!cubic) return std::max(1 - distance, 0.0);
    if (distance <= 1) return (1.5 * distance - 2.5) * distance * distance + 1;
    return distance < 2 ? ((2.5 - 0.5 * distance) * distance - 4) * distance + 2 : 0;
  }

  static Index mirrored(Index place, Index size) {
    while (place < 0 || place >= size) place = place < 0 ? -1 - place : 2 * size - 1 - place;
    return place;
  }
};

/// A separable filter. The vertical pass blends source rows into one row, vectorised along the row. The horizontal pass
/// then blends that row's pixels, four channels at a time.
template <class T>
struct Resample {
  using Real = RealFor<T>;
  static constexpr Index slack = 4;  // both rows are read or written this far past their ends

  Pixels<T> source;
  const Taps<Real>* vertical;
  const Taps<Real>* horizontal;
  Real* blended;
  Real* finished;
  T* to;

  template <class Isa>
  MILLRACE_INLINE static void run(const Resample* shared) {
    using V = typename Isa::template PackOf<Real>;
    const Resample job = *shared;
    const Index row_size = to_index(job.horizontal->firsts.size()) * job.source.channels;
    const Index taps = job.vertical->count;
    for (Index y = 0; y < to_index(job.vertical->firsts.size()); ++y) {
      cpu::for_each_vector<V, Resample>(job.source.width * job.source.channels,
                                        job.source.at(job.vertical->firsts[y], 0), job.source.down,
                                        &job.vertical->weights[y * taps], taps, job.blended);
      job.blend_pixels<1, 2, 3, 4, 5, 6>();
      store_saturated<V>(job.finished, job.to + y * row_size, row_size);
    }
  }

  MILLRACE_INLINE static void vector(const auto& lanes, Index i, const T* first, Index down, const Real* weights,
                                     Index taps, Real* row) {
    auto sum = lanes.load(first + i) * weights[0];
    for (Index k = 1; k < taps; ++k) sum += lanes.load(first + k * down + i) * weights[k];
    lanes.store(row + i, sum);
  }

  /// The horizontal pass, with unrolled loops for the usual numbers of taps.
  template <Index... Usual>
  MILLRACE_INLINE void blend_pixels() const {
    const Index taps = horizontal->count;
    if (!((taps == Usual && (blend_pixels_by(std::integral_constant<Index, Usual>()), true)) || ...))
      blend_pixels_by(taps);
  }

  MILLRACE_INLINE void blend_pixels_by(auto count) const {
    const Index taps = count;
    using Four = typename cpu::Vector<Real, 4>::Unaligned;
    const Index channels = source.channels;
    const Real* weights = horizontal->weights.data();
    Real* out = finished;
    for (const Index first : horizontal->firsts) {
      Index c = 0;
      do {
        const Real* from = blended + first * channels + c;
        Four sum = *reinterpret_cast<const Four*>(from) * weights[0];
        MILLRACE_UNROLL
        for (Index k = 1; k < taps; ++k) sum += *reinterpret_cast<const Four*>(from + k * channels) * weights[k];
        *reinterpret_cast<Four*>(out + c) = sum;
      } while ((c += 4) < channels);
      weights += taps;
      out += channels;
    }
  }
};

/// `source` must not be flipped or transposed.
template <class T>
Tensor<T> resampled(const Pixels<T>& source, Index height, Index width, Interpolation method, bool antialias,
                    Recycler* recycler) {
  if (source.height == height && source.width == width) return source.copied(recycler);
  Tensor<T> result = take_from<T>(recycler, {height, width, source.channels});
  if (method == Interpolation::nearest) {
    T* to = result.data();
    for (Index y = 0; y < height; ++y) {
      const Index row = (2 * y + 1) * source.height / (2 * height);
      for (Index x = 0; x < width; ++x)
        to = std::copy_n(source.at(row, (2 * x + 1) * source.width / (2 * width)), source.channels, to);
    }
    return result;
  }

  using Real = RealFor<T>;
  Taps<Real> vertical(source.height, height, method == Interpolation::bicubic, antialias, recycler);
  Taps<Real> horizontal(source.width, width, method == Interpolation::bicubic, antialias, recycler);
  const Index blended_size = source.width * source.channels + Resample<T>::slack;
  Tensor<Real> rows = take_from<Real>(recycler, {blended_size + width * source.channels + Resample<T>::slack});
  std::fill(rows.begin(), rows.end(), Real{0});
  run_vectorised<Resample<T>>(
      Resample<T>{source, &vertical, &horizontal, rows.data(), rows.data() + blended_size, result.data()});
  for (Tensor<Real>* used : {&rows, &vertical.weights, &horizontal.weights}) give_to(recycler, *used);
  for (Tensor<Index>* used : {&vertical.firsts, &horizontal.firsts}) give_to(recycler, *used);
  return result;
}

#if defined(MILLRACE_COMPILED)
extern template Tensor<std::uint8_t> resampled(const Pixels<std::uint8_t>&, Index, Index, Interpolation, bool,
                                               Recycler*);
extern template Tensor<float> resampled(const Pixels<float>&, Index, Index, Interpolation, bool, Recycler*);
#endif

}  // namespace detail

}  // namespace millrace
