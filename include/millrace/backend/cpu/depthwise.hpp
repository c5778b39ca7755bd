#pragma once

#include <algorithm>
#include <array>
#include <millrace/backend/cpu/correlation.hpp>
#include <millrace/backend/cpu/grid_loops.hpp>

// Convolutions with one filter for each channel. They have no sum over channels to tile, so the vectors run along the
// channels, and a tile is some consecutive output pixels whose sums stay in registers.
namespace millrace::detail::cpu::depthwise {

inline bool suits(const Convolution& c) { return c.groups > 1 && c.groups == c.channels && c.groups == c.filters; }

inline constexpr int tile_pixels = 8;

/// Where each tap of each pixel of a tile reads. Padding reads a pixel of zeros, so the kernels have no edge cases.
template <class T>
struct Tile {
  /// Points the tile at the outputs in `pixels`, which counts the pixels that `c` writes.
  void locate(const Correlation& shared, Interval pixels) {
    const Correlation c = shared;  // a copy, which no store can alias
    count = pixels.size();
    Index x = pixels.begin % c.x.count;
    Index y = pixels.begin / c.x.count % c.y.count;
    Index z = pixels.begin / c.x.count / c.y.count % c.z.count;
    Index sample = pixels.begin / c.x.count / c.y.count / c.z.count;
    for (std::size_t k = 0; k < tile_pixels; ++k) {
      const Index row = (sample * c.z.output + c.z.place_of(z)) * c.y.output + c.y.place_of(y);
      outputs[k] = (row * c.x.output + c.x.place_of(x)) * c.pixel_step;
      locate_taps(c, to_index(k) < count ? sample : -1, z, y, x, sources + k);
      if (++x < c.x.count) continue;
      x = 0;
      if (++y < c.y.count) continue;
      y = 0;
      if (++z < c.z.count) continue;
      z = 0;
      ++sample;
    }
  }

  /// A negative `sample` stands for a place beyond the tile's last pixel.
  MILLRACE_INLINE void locate_taps(const Correlation& c, Index sample, Index z, Index y, Index x, const T** to) const {
    const Interval slices = c.z.under({z, z + 1});
    const Interval rows = c.y.under({y, y + 1});
    const Interval columns = c.x.under({x, x + 1});
    if (sample >= 0 && c.z.holds(slices) && c.y.holds(rows) && c.x.holds(columns)) {
      const Index top = (sample * c.z.input + slices.begin) * c.y.input + rows.begin;
      const T* corner = input + (top * c.x.input + columns.begin) * c.groups;
      for (Index tap = 0; tap < taps; ++tap) to[tap * tile_pixels] = corner + tap_offsets[tap];
      return;
    }
    for (Index h = 0, slice = slices.begin; h < c.z.taps; ++h, slice += c.z.tap_step) {
      const bool has_slice = sample >= 0 && slice >= 0 && slice < c.z.input;
      for (Index i = 0, row = rows.begin; i < c.y.taps; ++i, row += c.y.tap_step) {
        const bool has_row = has_slice && row >= 0 && row < c.y.input;
        const Index line = ((sample * c.z.input + slice) * c.y.input + row) * c.x.input;
        for (Index j = 0, column = columns.begin; j < c.x.taps; ++j, column += c.x.tap_step) {
          *to = has_row && column >= 0 && column < c.x.input ? input + (line + column) * c.groups : zeros;
          to += tile_pixels;
        }
      }
    }
  }

  /// The last tap reads the inputs that no earlier tile has read, so only its reads are prefetched.
  MILLRACE_INLINE void prefetch(const auto& lanes, Index channel) const {
    if (taps == 0) return;
    MILLRACE_UNROLL
    for (int k = 0; k < tile_pixels; ++k) lanes.stream(sources[(taps - 1) * tile_pixels + k] + channel);
  }

  const T* input;
  const T* zeros;
  const Index* tap_offsets;  // from the first tap
  const T** sources;         // taps x `tile_pixels`
  Index taps;
  Index count = 0;
  std::array<Index, tile_pixels> outputs{};  // the offset of each pixel in the output
};

/// Makes each thread's tile.
template <class T>
class Tiles {
 public:
  Tiles(Machine& machine, const Correlation& c, const T* input)
      : input_(input),
        zeros_(machine.shared<T>(Scratch::first, c.groups)),
        tap_offsets_(machine.shared<Index>(Scratch::offsets, c.taps())),
        sources_(machine.per_thread<const T*>(Scratch::second, c.taps() * tile_pixels + 1)),
        taps_(c.taps()) {
    std::fill_n(zeros_, c.groups, T{});
    for (Index tap = 0; tap < taps_; ++tap)
      tap_offsets_[tap] = c.input_of(tap, c.y.input * c.x.input * c.groups, c.x.input * c.groups);
  }

  Tile<T> operator[](int thread) const { return {input_, zeros_, tap_offsets_, sources_[thread], taps_}; }

 private:
  const T* input_;
  T* zeros_;
  Index* tap_offsets_;
  PerThread<const T*> sources_;
  Index taps_;
};

template <class T>
struct CorrelateTile {
  Index channels;
  const T* weights;  // taps x channels
  T* output;
  Epilogue<T> epilogue;

  template <class Isa>
  MILLRACE_INLINE static void run(const CorrelateTile* shared, const Tile<T>* tile) {
    const CorrelateTile own = *shared;  // a copy, which no store can alias
    for_each_vector<typename Isa::template PackOf<T>, CorrelateTile>(own.channels, own, *tile);
  }

  MILLRACE_INLINE static void vector(const auto& lanes, Index channel, const CorrelateTile& at, const Tile<T>& tile) {
    using V = ValueOf<decltype(lanes)>;
    tile.prefetch(lanes, channel);
    Sums<V, tile_pixels> sums;
    MILLRACE_UNROLL
    for (int k = 0; k < tile_pixels; ++k) sums[k] = 0;
    for (Index tap = 0; tap < tile.taps; ++tap) {
      const V weight = lanes.load(at.weights + tap * at.channels + channel);
      MILLRACE_UNROLL
      for (int k = 0; k < tile_pixels; ++k)
        sums[k] = V::multiply_add(lanes.load(tile.sources[tap * tile_pixels + k] + channel), weight, sums[k]);
    }
    MILLRACE_UNROLL
    for (int k = 0; k < tile_pixels; ++k) {
      const Index place = tile.outputs[to_size(k)] + channel;
      if (k < tile.count) lanes.store(at.output + place, at.epilogue(lanes, sums[k], channel, place));
    }
  }
};

template <class T>
void correlate(Machine& machine, const Correlation& c, const T* input, const T* weights, T* output,
               const Epilogue<T>& epilogue) {
  T* by_tap = machine.shared<T>(Scratch::weights, c.taps() * c.groups);
  for (Index tap = 0; tap < c.taps(); ++tap)
    pack<T>({weights + c.weight_of(tap), 0, c.group_step}, 1, c.groups, by_tap + tap * c.groups, c.groups);
  const Tiles<T> tiles(machine, c, input);
  const CorrelateTile<T> work{c.groups, by_tap, output, epilogue};
  const auto kernel = compiled<CorrelateTile<T>, const CorrelateTile<T>*, const Tile<T>*>(machine.instruction_set());
  const Index pixels = c.written_pixels();
  const Index tile_count = divide_up(pixels, tile_pixels);
  const Index tasks = std::clamp<Index>(pixels * c.groups / 4096, 1, std::min<Index>(tile_count, 256));
  machine.run(tasks, [&](Index task, int thread) {
    Tile<T> tile = tiles[thread];
    const Interval share = even_share(tile_count, task, tasks);
    for (Index number = share.begin; number < share.end; ++number) {
      tile.locate(c, block_of(pixels, number, tile_pixels));
      kernel(&work, &tile);
    }
  });
}

/// Adds a tile's part to the gradient of each tap, for some of the channels.
template <class T>
struct SumTaps {
  Interval channels;
  Index row_step;
  const T* output_gradient;
  T* sums;  // a row for each tap

  template <class Isa>
  MILLRACE_INLINE static void run(const SumTaps* shared, const Tile<T>* tile) {
    const SumTaps own = *shared;
    for_each_vector<typename Isa::template PackOf<T>, SumTaps>(own.channels.size(), own, *tile);
  }

  MILLRACE_INLINE static void vector(const auto& lanes, Index offset, const SumTaps& at, const Tile<T>& tile) {
    using V = ValueOf<decltype(lanes)>;
    const Index channel = at.channels.begin + offset;
    tile.prefetch(lanes, channel);
    Sums<V, tile_pixels> slopes;
    MILLRACE_UNROLL
    for (int k = 0; k < tile_pixels; ++k)
      slopes[k] = lanes.stream((k < tile.count ? at.output_gradient + tile.outputs[to_size(k)] : tile.zeros) + channel);
    for (Index tap = 0; tap < tile.taps; ++tap) {
      V sum(0);
      MILLRACE_UNROLL
      for (int k = 0; k < tile_pixels; ++k)
        sum = V::multiply_add(lanes.load(tile.sources[tap * tile_pixels + k] + channel), slopes[k], sum);
      T* total = at.sums + tap * at.row_step + channel;
      lanes.store(total, lanes.load(total) + sum);
    }
  }
};

/// The pixels are cut into chunks by the shape alone, and the chunks' sums are added in order. The channels are cut
/// into blocks whose sums stay in the first-level cache.
template <class T>
void weight_gradient(Machine& machine, const Convolution& convolution, const T* input, const T* output_gradient,
                     T* gradient) {
  const Correlation c = forward_correlation(convolution);
  const Index pixels = c.output_pixels();
  const Index tile_count = divide_up(pixels, tile_pixels);
  const Index chunks = std::clamp<Index>(pixels / 512, 1, 256);
  const Index row_step = round_up(c.groups, 16);
  const Index block = round_up(divide_up(c.groups, divide_up(c.groups, 256)), 16);
  const Index blocks = divide_up(c.groups, block);
  T* partial = machine.shared<T>(Scratch::partial_sums, chunks * c.taps() * row_step);
  const Tiles<T> tiles(machine, c, input);
  const auto kernel = compiled<SumTaps<T>, const SumTaps<T>*, const Tile<T>*>(machine.instruction_set());
  machine.run(chunks * blocks, [&](Index task, int thread) {
    const Index chunk = task / blocks;
    const SumTaps<T> work{block_of(c.groups, task % blocks, block), row_step, output_gradient,
                          partial + chunk * c.taps() * row_step};
    for (Index tap = 0; tap < c.taps(); ++tap)
      std::fill_n(work.sums + tap * row_step + work.channels.begin, work.channels.size(), T{});
    Tile<T> tile = tiles[thread];
    const Interval share = even_share(tile_count, chunk, chunks);
    for (Index number = share.begin; number < share.end; ++number) {
      tile.locate(c, block_of(pixels, number, tile_pixels));
      kernel(&work, &tile);
    }
  });
  machine.run(c.taps(), [&](Index tap, int /*thread*/) {
    for (Index channel = 0; channel < c.groups; ++channel) {
      double total = 0;
      for (Index chunk = 0; chunk < chunks; ++chunk) total += partial[(chunk * c.taps() + tap) * row_step + channel];
      gradient[channel * c.taps() + tap] += static_cast<T>(total);
    }
  });
}

}  // namespace millrace::detail::cpu::depthwise
