#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <millrace/data/transforms/row_kernels.hpp>
#include <optional>

// Resizes an image or a volume. Pixel i covers [i, i + 1), so its centre is at i + 0.5, for every method.
namespace millrace {

/// How a value between the centres of pixels is found.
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

  void give_back(Recycler* recycler) {
    give_to(recycler, weights);
    give_to(recycler, firsts);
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
/// then blends that row's pixels, four channels at a time. For a slice of a volume, the vertical pass blends the rows
/// of several slices, so no volume is made between the passes.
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
  const Real* slice_weights = nullptr;  // of `source` and the slices behind it, if there are several
  Index slices = 1;
  Index deep = 0;

  template <class Isa>
  MILLRACE_INLINE static void run(const Resample* shared) {
    using V = typename Isa::template PackOf<Real>;
    const Resample job = *shared;
    const Index row_size = to_index(job.horizontal->firsts.size()) * job.source.channels;
    const Index taps = job.vertical->count;
    for (Index y = 0; y < to_index(job.vertical->firsts.size()); ++y) {
      const T* first = job.source.at(job.vertical->firsts[y], 0);
      const Real* weights = &job.vertical->weights[y * taps];
      const Index count = job.source.width * job.source.channels;
      if (job.slices == 1) {
        cpu::for_each_vector<V, Resample>(count, first, job.source.down, weights, taps, job.blended);
      } else {
        cpu::for_each_vector<V, Resample>(count, first, weights, taps, job);
      }
      job.blend_pixels<1, 2, 3, 4, 5, 6>();
      store_saturated<V>(job.finished, job.to + y * row_size, row_size);
    }
  }

  MILLRACE_INLINE static void vector(const auto& lanes, Index i, const T* first, Index down, const Real* weights,
                                     Index taps, Real* row) {
    lanes.store(row + i, blend_rows(lanes, first + i, down, weights, taps));
  }

  MILLRACE_INLINE static void vector(const auto& lanes, Index i, const T* first, const Real* weights, Index taps,
                                     const Resample& job) {
    auto sum = blend_rows(lanes, first + i, job.source.down, weights, taps) * job.slice_weights[0];
    for (Index z = 1; z < job.slices; ++z)
      sum += blend_rows(lanes, first + z * job.deep + i, job.source.down, weights, taps) * job.slice_weights[z];
    lanes.store(job.blended + i, sum);
  }

  MILLRACE_INLINE static auto blend_rows(const auto& lanes, const T* first, Index down, const Real* weights,
                                         Index taps) {
    auto sum = lanes.load(first) * weights[0];
    for (Index k = 1; k < taps; ++k) sum += lanes.load(first + k * down) * weights[k];
    return sum;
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

template <class T>
void resample_nearest(const Voxels<T>& source, Tensor<T>& result, Recycler* recycler) {
  const auto nearest = [](Index out, Index outputs, Index inputs) { return (2 * out + 1) * inputs / (2 * outputs); };
  const Shape& size = result.shape();
  const Index channels = size[3];
  Tensor<Index> columns = take_from<Index>(recycler, {size[2]});
  for (Index x = 0; x < size[2]; ++x) columns[x] = nearest(x, size[2], source.front.width) * source.front.across;
  T* to = result.data();
  for (Index z = 0; z < size[0]; ++z) {
    const Pixels<T> slice = source.slice(nearest(z, size[0], source.depth));
    for (Index y = 0; y < size[1]; ++y) {
      const T* row = slice.at(nearest(y, size[1], slice.height), 0);
      for (const Index column : columns) {
        for (Index c = 0; c < channels; ++c) *to++ = row[column + c];
      }
    }
  }
  give_to(recycler, columns);
}

template <class T>
void resample_filtered(const Voxels<T>& source, Tensor<T>& result, bool cubic, bool antialias, Recycler* recycler) {
  using Real = RealFor<T>;
  const Shape& size = result.shape();
  Taps<Real> vertical(source.front.height, size[1], cubic, antialias, recycler);
  Taps<Real> horizontal(source.front.width, size[2], cubic, antialias, recycler);
  std::optional<Taps<Real>> through;
  if (source.depth != size[0]) through.emplace(source.depth, size[0], cubic, antialias, recycler);
  const Index blended_size = source.front.width * size[3] + Resample<T>::slack;
  Tensor<Real> rows = take_from<Real>(recycler, {blended_size + size[2] * size[3] + Resample<T>::slack});
  std::fill(rows.begin(), rows.end(), Real{0});
  for (Index z = 0; z < size[0]; ++z) {
    run_vectorised<Resample<T>>(Resample<T>{
        source.slice(through ? through->firsts[z] : z), &vertical, &horizontal, rows.data(), rows.data() + blended_size,
        result.data() + z * size[1] * size[2] * size[3], through ? &through->weights[z * through->count] : nullptr,
        through ? through->count : 1, source.deep});
  }
  give_to(recycler, rows);
  vertical.give_back(recycler);
  horizontal.give_back(recycler);
  if (through) through->give_back(recycler);
}

/// Gives depth x height x width x channels. `source` must not be flipped or transposed.
template <class T>
Tensor<T> resampled(const Voxels<T>& source, Index depth, Index height, Index width, Interpolation method,
                    bool antialias, Recycler* recycler) {
  Tensor<T> result = take_from<T>(recycler, {depth, height, width, source.front.channels});
  if (source.depth == depth && source.front.height == height && source.front.width == width) {
    source.copy_to(result.data());
  } else if (method == Interpolation::nearest) {
    resample_nearest(source, result, recycler);
  } else {
    resample_filtered(source, result, method == Interpolation::bicubic, antialias, recycler);
  }
  return result;
}

#if defined(MILLRACE_COMPILED)
extern template Tensor<std::uint8_t> resampled(const Voxels<std::uint8_t>&, Index, Index, Index, Interpolation, bool,
                                               Recycler*);
extern template Tensor<float> resampled(const Voxels<float>&, Index, Index, Index, Interpolation, bool, Recycler*);
#endif

/// The same for an image, as height x width x channels.
template <class T>
Tensor<T> resampled(const Pixels<T>& source, Index height, Index width, Interpolation method, bool antialias,
                    Recycler* recycler) {
  Tensor<T> result = resampled(Voxels<T>{source}, 1, height, width, method, antialias, recycler);
  result.reshape({height, width, source.channels});
  return result;
}

}  // namespace detail

}  // namespace millrace
