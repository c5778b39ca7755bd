#pragma once

#include <algorithm>
#include <initializer_list>
#include <millrace/backend/cpu/depthwise_tiling.hpp>
#include <millrace/backend/cpu/packed_weights.hpp>

// Convolutions with one filter for each channel.
namespace millrace::detail::cpu::depthwise {

inline bool suits(const Convolution& c) { return c.groups > 1 && c.groups == c.channels && c.groups == c.filters; }

/// The size of a share of the work, in tiles times channels. While one share is computed, the next is prefetched.
inline constexpr Index share_size = 1024;

/// Lists what to prefetch for the share after `share`: the inputs that it is the first to read, and its part of each
/// array in `outputs`. A share of the tiles is about the same share of each tensor.
template <class T>
Lookahead next_share(const Correlation& c, Index share, Index shares, const T* input,
                     std::initializer_list<const T*> outputs, Index steps) {
  Lookahead ahead;
  const Index tiles = Tiler<T>::count(c);
  const Interval next = even_share(tiles, share + 1, shares);
  const auto part_of = [&](Index pixels) { return Interval{next.begin * pixels / tiles, next.end * pixels / tiles}; };
  const Interval read = part_of(c.input_pixels());
  const Index lead = std::max<Index>(c.y.under({0, 1}).end, 0) * c.x.input;
  ahead.add_pixels(input, c.input_pixels(), {read.begin + lead, read.end + lead}, c.groups, c.groups, steps);
  for (const T* array : outputs) {
    if (array == nullptr) continue;
    ahead.add_pixels(array, c.output_pixels(), part_of(c.output_pixels()), c.groups, c.pixel_step, steps);
  }
  return ahead;
}

/// Computes the `phases` correlations that `phase_of` gives. A task takes the same part of the image in each phase, so
/// the image passes through the cache only once.
template <class T>
void correlate(Machine& machine, const Convolution& convolution, Index phases, FunctionRef<Correlation(Index)> phase_of,
               const SourceImage<T>& input, const Weights<T>& weights, T* output, const Epilogue<T>& epilogue) {
  const Index channels = convolution.channels;
  const Index taps = convolution.taps();
  const T* by_tap = weights.derived(machine, forward_correlation(convolution), WeightForm::by_tap, taps * channels,
                                    [&](T* to) { transpose<false>(weights.data, taps, channels, taps, to, channels); });
  const Tiler<T> tiler(machine, convolution, input, channels);
  const CorrelateTile<T> work{channels, by_tap, output, epilogue};
  const auto kernel = compiled<CorrelateTile<T>, const CorrelateTile<T>*, const Tile<T>*>(machine.instruction_set());
  const Correlation first = phase_of(0);
  const Index tiles = Tiler<T>::count(first);
  const Index tasks = std::clamp<Index>(tiles * channels / share_size, 1, tiles);
  const Index vectors = divide_up(channels, Multiplier<T>::of(machine.instruction_set()).lanes());
  machine.run(tasks, [&](Index task, int thread) {
    Lookahead ahead = next_share<T>(first, task, tasks, input.data, {output, epilogue.added, epilogue.gate},
                                    phases * (tiles / tasks) * vectors);
    for (Index phase = 0; phase < phases; ++phase)
      tiler.for_each(phase_of(phase), task, tasks, thread, ahead, [&](const Tile<T>& tile) { kernel(&work, &tile); });
  });
}

/// The tiles are cut into chunks by the shape alone, and the chunks' sums are added in order. The channels are cut
/// into blocks whose sums stay in the first-level cache, unless each block would have to load the whole input again.
template <class T>
void weight_gradient(Machine& machine, const Convolution& convolution, const SourceImage<T>& input,
                     const T* output_gradient, T* gradient) {
  const Correlation c = forward_correlation(convolution);
  const Index chunks = std::clamp<Index>(c.output_pixels() / 512, 1, 256);
  const Index row_step = round_up(c.groups, 16);
  const Index block = round_up(divide_up(c.groups, input.loader != nullptr ? 1 : divide_up(c.groups, 256)), 16);
  const Index blocks = divide_up(c.groups, block);
  T* partial = machine.shared<T>(Scratch::partial_sums, chunks * c.taps() * row_step);
  const Tiler<T> tiler(machine, convolution, input, row_step);
  const auto kernel = compiled<SumTaps<T>, const SumTaps<T>*, const Tile<T>*>(machine.instruction_set());
  const Index lanes = Multiplier<T>::of(machine.instruction_set()).lanes();
  const Index tiles = Tiler<T>::count(c);
  const Index shares = std::max<Index>(tiles * c.groups / share_size / chunks, 1);  // in a chunk
  machine.run(chunks * blocks, [&](Index task, int thread) {
    const Index chunk = task / blocks;
    const SumTaps<T> work{block_of(c.groups, task % blocks, block), output_gradient, tiler.zeros(),
                          partial + chunk * c.taps() * row_step};
    for (Index tap = 0; tap < c.taps(); ++tap)
      std::fill_n(work.sums + tap * row_step + work.channels.begin, work.channels.size(), T{});
    for (Index share = chunk * shares; share < (chunk + 1) * shares; ++share) {
      const Index steps = std::max<Index>(tiles / (chunks * shares), 1) * divide_up(work.channels.size(), lanes);
      Lookahead ahead =
          blocks == 1 ? next_share<T>(c, share, chunks * shares, input.data, {output_gradient}, steps) : Lookahead();
      tiler.for_each(c, share, chunks * shares, thread, ahead, [&](const Tile<T>& tile) { kernel(&work, &tile); });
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
