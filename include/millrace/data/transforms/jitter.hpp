#pragma once

#include <algorithm>
#include <cstdint>
#include <millrace/data/transforms/values.hpp>
#include <numbers>
#include <optional>

// Random changes of an image's values, in place.
namespace millrace::detail {

/// A `ColourChange` for samples with a given number of channels. A changed channel becomes its row of `mix` times the
/// first three channels, or else `gain` times itself. Then `mean_share` of the image's mean brightness is added.
struct ColourPlan {
  std::int32_t mixed = 0;    // 3 for RGB, and otherwise 0
  std::int32_t changed = 0;  // the channels that change, which come first
  float gain = 1;
  float mean_share = 0;
  float mix[3][3]{};  // NOLINT(*-avoid-c-arrays): std::array is not device code

  MILLRACE_PORTABLE bool is_colour() const { return mixed == 3 && changed == 3; }

  /// The luma of a colour, and otherwise the sum of the channels that change.
  MILLRACE_PORTABLE auto brightness_of(const auto& pixel) const {
    using Real = decltype(pixel[0]);
    if (is_colour()) return Real(0.299) * pixel[0] + Real(0.587) * pixel[1] + Real(0.114) * pixel[2];
    Real sum = 0;
    MILLRACE_SHORT_LOOP
    for (Index c = 0; c < changed; ++c) sum += pixel[c];
    return sum;
  }
};

struct ColourChange {
  double brightness = 1;  // three factors
  double contrast = 1;
  double saturation = 1;
  double hue = 0;  // in radians
  std::optional<bool> alpha{};

  /// The channels of a signal or a volume are not colours. An image's alpha is left alone.
  template <class T>
  void apply(Tensor<T>& image, bool is_image) const {
    if (changes_nothing()) return;
    const std::size_t channels = to_size(image.shape().back());
    const bool is_rgb = has_rgb(channels, !is_image);
    const std::size_t changed = is_image ? bands_among(channels) : channels;
    const double offset =
        contrast == 1 ? 0 : brightness * (1 - contrast) * mean_of(image, changed, is_rgb && changed == 3);
    const double gain = brightness * contrast;
    if (is_rgb) mix_colours(image, matrix(gain, offset / full_scale<T>));
    const std::size_t mixed = is_rgb ? 3 : 0;
    for (std::size_t pixel = 0; mixed < changed && pixel < image.size(); pixel += channels) {
      for (std::size_t i = pixel + mixed; i < pixel + changed; ++i)
        image[i] = saturated<T>(gain * static_cast<double>(image[i]) + offset);
    }
  }

  /// The same change, for a device to apply.
  ColourPlan plan(Index channels, bool is_signal) const;

 private:
  bool changes_nothing() const { return brightness == 1 && contrast == 1 && saturation == 1 && hue == 0; }
  static bool has_rgb(std::size_t channels, bool is_signal) { return !is_signal && (channels == 3 || channels == 4); }

  /// The number of an image's channels that are not alpha. It warns of what it has to guess or to leave out.
  std::size_t bands_among(std::size_t channels) const;

  template <class T>
  static double mean_of(const Tensor<T>& image, std::size_t counted, bool is_rgb) {
    const std::size_t channels = to_size(image.shape().back());
    double sum = 0;
    for (std::size_t pixel = 0; pixel < image.size(); pixel += channels) {
      if (is_rgb) sum += 3 * luma_of(&image[pixel]);
      for (std::size_t c = 0; !is_rgb && c < counted; ++c) sum += static_cast<double>(image[pixel + c]);
    }
    const std::size_t count = image.size() / channels * counted;
    return sum / static_cast<double>(count);
  }

  /// The matrix that rotates a colour about the grey axis, and then scales the colour's distance from its own luma.
  ColourMatrix matrix(double gain, double offset) const;
};

template <class T>
RealFor<T> noise_factor(double deviation) {
  return static_cast<RealFor<T>>(deviation * std::numbers::sqrt3 / 65536);
}

/// A tensor's element at `position`, with its noise. Each draw is the sum of four uniform numbers: close to normal,
/// within 3.5 deviations, at a tenth of the cost.
template <class T>
MILLRACE_PORTABLE T with_noise(T value, RealFor<T> factor, std::uint64_t counter, Index position) {
  using Real = RealFor<T>;
  const std::uint64_t bits = scramble(counter + static_cast<std::uint64_t>(position + 1) * 0x9E3779B97F4A7C15ULL);
  const std::uint64_t pairs = (bits & 0xFFFF0000FFFFULL) + (bits >> 16U & 0xFFFF0000FFFFULL);
  const auto sum = static_cast<std::int32_t>((pairs + (pairs >> 32U)) & 0xFFFFFU);
  return saturated<T>(static_cast<Real>(value) + static_cast<Real>(sum - 2 * 65535) * factor);
}

template <class T>
void add_noise(Tensor<T>& tensor, double deviation, Random random) {
  const RealFor<T> factor = noise_factor<T>(deviation);
  const std::uint64_t counter = random.bits();
  Index position = 0;
  for (T& value : tensor) value = with_noise(value, factor, counter, position++);
}

/// Fills some steps and some channels of a signal, which is an image of one row.
template <class T>
void mask_bands(Tensor<T>& signal, Interval steps, Interval channels, T value) {
  const Index width = signal.shape()[2];
  for (Index step = 0; step < signal.shape()[1]; ++step) {
    const Interval band = steps.contains(step) ? Interval{0, width} : channels;
    std::fill_n(signal.data() + step * width + band.begin, band.size(), value);
  }
}

/// The slices and the region may reach beyond the image or the volume.
template <class T>
void blank_out(Tensor<T>& image, Interval slices, const Region& region, T value) {
  const auto [all, depth, deep] = voxels_of(image);
  const Index left = std::max<Index>(region.left, 0);
  const Index width = std::min(region.left + region.width, all.width) - left;
  for (Index z = std::max<Index>(slices.begin, 0); z < std::min(slices.end, depth); ++z) {
    for (Index y = std::max<Index>(region.top, 0); y < std::min(region.top + region.height, all.height); ++y)
      std::fill_n(image.data() + z * deep + y * all.down + left * all.channels, width * all.channels, value);
  }
}

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/transforms/jitter.ipp>
#endif
