#pragma once

#include <bit>
#include <cmath>
#include <complex>
#include <kissfft/kissfft.hh>
#include <millrace/data/audio/sound_step.hpp>
#include <numbers>
#include <numeric>
#include <vector>

namespace millrace {
namespace detail {

/// Resamples overlapping blocks, each by keeping the low part of its spectrum.
class Resampler {
 public:
  static constexpr const char* name = "resample";

  Resampler(Index from_rate, Index to_rate) {
    check_rate(from_rate);
    check_rate(to_rate);
    from_ = from_rate / std::gcd(from_rate, to_rate);
    to_ = to_rate / std::gcd(from_rate, to_rate);
    if (std::max(from_, to_) > most_ratio * std::min(from_, to_) || has_large_factor(from_) || has_large_factor(to_)) {
      fail<DataError>("cannot resample from ", from_rate, " to ", to_rate,
                      " Hz: the rates may differ by a factor of up to ", most_ratio,
                      ", and their ratio may have prime factors up to ", largest_factor,
                      "; convert the sound with another program");
    }
    margin_ = to_index(std::bit_ceil(to_size(divide_up(256, std::min(from_, to_)))));
  }

  template <class T>
  Tensor<float> operator()(const Tensor<T>& samples, const ReadContext& context) const {
    const SoundView<T> sound(samples, name);
    Shape shape = samples.shape();
    shape[0] = divide_up(sound.length() * to_, from_);
    if (shape.elements() > most_sound_samples)
      fail<ShapeError>("resample would give ", shape, " samples, which is too many; cut the sound into parts");
    Tensor<float> result = context.tensor<float>(shape);
    if (from_ == to_) {
      for (Index i = 0; i < shape.elements(); ++i) result[i] = static_cast<float>(sound(0, i));
      return result;
    }
    const Index periods = 8 * margin_;
    const kissfft<double> forward(to_size(periods * from_), false);
    const kissfft<double> inverse(to_size(periods * to_), true);
    Spectrum given(to_size(periods * from_));
    Spectrum spectrum(given.size());
    Spectrum kept(to_size(periods * to_));
    Spectrum made(kept.size());
    for (Index channel = 0; channel < sound.channels(); ++channel) {
      for (Index period = 0; period * to_ < shape[0]; period += periods - 2 * margin_) {
        for (Index i = 0, step = (period - margin_) * from_; i < std::ssize(given); ++i, ++step)
          given[to_size(i)] = step >= 0 && step < sound.length() ? sound(step, channel) : 0;
        forward.transform(given.data(), spectrum.data());
        keep_low_part(spectrum, kept);
        inverse.transform(kept.data(), made.data());
        for (Index i = margin_ * to_, step = period * to_; i < (periods - margin_) * to_ && step < shape[0];
             ++i, ++step)
          result[step * sound.channels() + channel] = static_cast<float>(made[to_size(i)].real());
      }
    }
    return result;
  }

 private:
  using Spectrum = std::vector<std::complex<double>>;

  static constexpr Index most_ratio = 1000;
  // An FFT's time for each sample grows with the prime factors of its size.
  static constexpr Index largest_factor = 6000;

  static bool has_large_factor(Index size) {
    for (Index factor = 2; factor <= std::min(size, largest_factor); ++factor) {
      while (size % factor == 0) size /= factor;
    }
    return size > 1;
  }

  /// The top tenth of what both rates can hold fades out, so that a sample's effect dies away within the margin.
  static void keep_low_part(const Spectrum& from, Spectrum& to) {
    const std::size_t bins = std::min(from.size(), to.size()) / 2;
    for (std::size_t k = 0; k < bins; ++k) {
      const double fade = std::max(10 * static_cast<double>(k) / static_cast<double>(bins) - 9, 0.0);
      const double gain = (1 + std::cos(std::numbers::pi * fade)) / 2 / static_cast<double>(from.size());
      to[k] = gain * from[k];
      if (k > 0) to[to.size() - k] = gain * from[from.size() - k];
    }
  }

  // A period is the shortest time that has a whole number of samples at both rates.
  Index from_;    // the samples in a period of the input
  Index to_;      // and of the output
  Index margin_;  // the periods that are thrown away at each end of a block
};

}  // namespace detail

/// Changes a sound's sampling rate, and gives floats from -1 to 1. Frequencies below 0.45 of the lower rate are kept as
/// they are, and those above half of it are removed.
inline auto resample(Extent from_rate, Extent to_rate) {
  return detail::sound_step(detail::Resampler(from_rate, to_rate));
}

}  // namespace millrace
