#pragma once

#include <bit>
#include <cmath>
#include <complex>
#include <kissfft/kissfft.hh>
#include <millrace/data/audio/sound_step.hpp>
#include <numbers>
#include <vector>

namespace millrace {

/// How `spectrogram` cuts a sound into frames.
struct SpectrogramOptions {
  Extent window = 512;  ///< the samples in a frame, an even number
  Extent hop = 0;       ///< the samples from one frame to the next; by default half a window
};

/// The frames and the frequency bands of `log_mel`.
struct LogMelOptions {
  Extent bands = 40;    ///< between `lowest` and `highest`
  Extent window = 0;    ///< by default the first power of two that lasts 25 ms
  Extent hop = 0;       ///< by default half a window
  double lowest = 0;    ///< in Hz
  double highest = 0;   ///< in Hz; by default half the sampling rate
  double floor = 1e-6;  ///< added to each band's power, so that silence has a logarithm
};

namespace detail {

class Spectrogram {
 public:
  static constexpr const char* name = "spectrogram";

  explicit Spectrogram(const SpectrogramOptions& options)
      : hop_(options.hop > 0 ? options.hop.value : options.window / 2) {
    check_option(options.window >= 4 && options.window <= 1 << 20 && options.window % 2 == 0, "a spectrogram's window",
                 options.window, "even, and from 4 to 2^20");
    check_option(options.hop >= 0, "a spectrogram's hop", options.hop, "positive");
    const double turn = 2 * std::numbers::pi / static_cast<double>(options.window.value);
    for (Index i = 0; i < options.window; ++i) hann_.push_back((1 - std::cos(turn * static_cast<double>(i))) / 2);
  }

  Index bins() const { return std::ssize(hann_) / 2 + 1; }

  template <class T>
  Tensor<float> operator()(const Tensor<T>& samples, const ReadContext& context) const {
    return frames(SoundView<T>(samples, name), bins(), context, [](const std::vector<double>& power, float* to) {
      for (const double value : power) *to++ = static_cast<float>(value);
    });
  }

  /// `write(power, to)` turns the power of each bin into `width` values, for one channel of one frame.
  template <class T>
  Tensor<float> frames(const SoundView<T>& sound, Index width, const ReadContext& context, const auto& write) const {
    const Shape shape{1 + sound.length() / hop_, sound.channels() * width};
    check_result_size(shape);
    Tensor<float> result = context.tensor<float>(shape);
    const std::size_t half = hann_.size() / 2;
    const kissfft<double> fft(half, false);
    std::vector<double> frame(hann_.size());
    std::vector<std::complex<double>> spectrum(half);
    std::vector<double> power(half + 1);
    for (Index row = 0; row < shape[0] * sound.channels(); ++row) {
      const Index start = row / sound.channels() * hop_ - to_index(half);
      for (std::size_t i = 0; i < frame.size(); ++i)
        frame[i] = hann_[i] * sound(mirrored(start + to_index(i), sound.length()), row % sound.channels());
      fft.transform_real(frame.data(), spectrum.data());
      for (std::size_t k = 1; k < half; ++k) power[k] = std::norm(spectrum[k]);
      // The first and the last bin are real, and share an entry.
      power.front() = spectrum[0].real() * spectrum[0].real();
      power.back() = spectrum[0].imag() * spectrum[0].imag();
      write(power, result.data() + row * width);
    }
    return result;
  }

 private:
  static Index mirrored(Index step, Index length) {
    if (step >= 0 && step < length) return step;
    const Index period = std::max<Index>(2 * length - 2, 1);
    const Index phase = std::abs(step) % period;
    return phase < length ? phase : period - phase;
  }

  Index hop_;
  std::vector<double> hann_;
};

class LogMel {
 public:
  static constexpr const char* name = "log_mel";

  LogMel(Index rate, const LogMelOptions& options)
      : spectrogram_({window_for(rate, options), options.hop}), floor_(options.floor) {
    const double nyquist = static_cast<double>(rate) / 2;
    const double highest = options.highest != 0 ? options.highest : nyquist;
    check_option(options.bands > 0, "the number of bands", options.bands, "positive");
    if (options.bands > spectrogram_.bins())
      fail("a window at ", rate, " Hz has ", spectrogram_.bins(), " bins, too few for ", options.bands,
           " bands; use fewer bands, or a longer window");
    check_option(highest > 0 && highest <= nyquist, "the highest frequency", highest,
                 "positive, and at most half the sampling rate");
    check_option(options.lowest >= 0 && options.lowest < highest, "the lowest frequency", options.lowest,
                 "from 0 to the highest one");
    check_option(options.floor > 0 && std::isfinite(options.floor), "log_mel's floor", options.floor, "positive");
    // The mel scale is the logarithm of 700 Hz plus the frequency. An edge is counted in bins.
    const auto edge = [&](Index number) {
      const double share = static_cast<double>(number) / static_cast<double>(options.bands + 1);
      const double frequency = (700 + options.lowest) * std::pow((700 + highest) / (700 + options.lowest), share) - 700;
      return frequency / nyquist * static_cast<double>(spectrogram_.bins() - 1);
    };
    for (Index band = 0; band < options.bands; ++band)
      bands_.push_back(triangle(edge(band), edge(band + 1), edge(band + 2)));
  }

  template <class T>
  Tensor<float> operator()(const Tensor<T>& samples, const ReadContext& context) const {
    return spectrogram_.frames(SoundView<T>(samples, name), std::ssize(bands_), context,
                               [&](const std::vector<double>& power, float* to) {
                                 for (const Band& band : bands_) {
                                   double sum = floor_;
                                   for (std::size_t i = 0; i < band.weights.size(); ++i)
                                     sum += band.weights[i] * power[band.first_bin + i];
                                   *to++ = static_cast<float>(std::log(sum));
                                 }
                               });
  }

 private:
  struct Band {
    std::size_t first_bin;
    std::vector<double> weights{};
  };

  static Index window_for(Index rate, const LogMelOptions& options) {
    check_rate(rate);
    return options.window != 0 ? options.window.value
                               : to_index(std::bit_ceil(to_size(std::max<Index>(divide_up(rate, 40), 4))));
  }

  Band triangle(double left, double peak, double right) const {
    Band band{static_cast<std::size_t>(std::max(left, 0.0)) + 1};
    for (std::size_t k = band.first_bin; static_cast<double>(k) < right && to_index(k) < spectrogram_.bins(); ++k) {
      const auto bin = static_cast<double>(k);
      band.weights.push_back(std::min((bin - left) / (peak - left), (right - bin) / (right - peak)));
    }
    if (band.weights.empty())
      fail("mel band ", bands_.size(), " is so narrow that no bin falls in it; use fewer bands, or a longer window");
    return band;
  }

  Spectrogram spectrogram_;
  double floor_;
  std::vector<Band> bands_;
};

}  // namespace detail

/// A sound's power at each frequency, as frames x (window / 2 + 1) floats. Several channels lie side by side. Frame `i`
/// is centred on sample `i * hop` under a Hann window, and the sound is mirrored at its ends, as in `torch.stft`.
inline auto spectrogram(const SpectrogramOptions& options = {}) {
  return detail::sound_step(detail::Spectrogram(options));
}

/// The natural logarithm of that power in triangular bands that peak at 1, and are evenly spaced on HTK's mel scale.
/// The result is frames x bands. `rate` is the sound's.
inline auto log_mel(Extent rate, const LogMelOptions& options = {}) {
  return detail::sound_step(detail::LogMel(rate, options));
}

}  // namespace millrace
