#pragma once

#include <cmath>
#include <limits>
#include <millrace/core/pixels.hpp>
#include <millrace/core/tensor.hpp>
#include <millrace/io/audio/sound_file.hpp>
#include <vector>

namespace millrace {

/// A sound with its sampling rate, as `read_audio` gives it.
template <class T>
struct Audio {
  Tensor<T> samples;  ///< length x channels
  int rate = 0;       ///< in samples a second
};

namespace detail {

/// What a sample of full loudness is as a `T`: 1 for real numbers, and 32768 for 16 bits.
template <class T>
inline constexpr double loudest =
    std::is_floating_point_v<T> ? 1 : -static_cast<double>(std::numeric_limits<T>::lowest());

/// The most samples of a sound, over all its channels. That is three hours of stereo at 48 kHz.
inline constexpr Index most_sound_samples = (Index{1} << 30U) - 1;

}  // namespace detail

/// Reads a WAV, FLAC or Ogg file, or any other that libsndfile knows. Real samples run from -1 to 1, and integers over
/// their type's whole range, whatever the file's own type is. A file that is empty or cut off is a `FileError`.
template <Element T = float>
Audio<T> read_audio(const std::filesystem::path& file) {
  static_assert(std::is_signed_v<T>,
                "millrace: read_audio gives real numbers or signed integers, such as float or std::int16_t");
  detail::SoundFile sound(file);
  const auto check_length = [&](Index frames) {
    if (frames > detail::most_sound_samples / sound.channels())
      detail::fail_file(file, "it has more than ", detail::most_sound_samples, " samples; cut it into parts");
  };
  check_length(sound.declared_frames());

  std::vector<T> samples;  // It grows with what is really there, which a damaged header may overstate.
  double peak = 0;
  std::vector<double> block(detail::to_size(std::max<Index>(4096, sound.channels())));
  for (std::span<const double> values; !(values = sound.read(block)).empty();) {
    for (const double value : values) {
      peak = std::max(peak, std::abs(value));
      samples.push_back(detail::saturated<T>(value * detail::loudest<T>));
    }
    check_length(std::ssize(samples) / sound.channels());
  }
  if (samples.empty()) detail::fail_file(file, "it is an empty sound; leave it out");
  if (peak > 16)
    detail::warn_file("sound-range", file, "its real samples reach ", peak,
                      ", far beyond the usual range from -1 to 1; scale it as the other sounds are");
  return {{{std::ssize(samples) / sound.channels(), sound.channels()}, samples}, sound.rate()};
}

}  // namespace millrace
