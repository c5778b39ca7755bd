#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <millrace/core/warning.hpp>
#include <millrace/io/image/decoding.hpp>
#include <type_traits>
#include <utility>

// From an image's stored type and channels to the wanted ones.
namespace millrace::detail {

/// The lowest and the highest value. Both are NaN if any value is.
inline Range extremes_of(StoredImage& image) {
  return with_pixel_type(image.type, [&]<class Stored>(Stored) {
    Range found{std::numeric_limits<double>::infinity(), -std::numeric_limits<double>::infinity()};
    for (const Stored stored : image.values<Stored>()) {
      const auto value = static_cast<double>(stored);
      if (std::isnan(value)) return Range{value, value};
      found = {std::min(found.low, value), std::max(found.high, value)};
    }
    return found;
  });
}

inline constexpr const char* window_advice = "set window to the values of black and white";

/// Reports what rescaling loses on the way to an integer type, whose values are in `range`.
inline void check_rescaling(StoredImage& image, const Decoding& job, const Range& range) {
  if (image.type == PixelType::uint8 || (image.type == PixelType::uint16 && range.high > 255)) return;
  const auto [low, high] = extremes_of(image);
  if (std::isnan(low)) fail_file(job.file, "it holds a NaN, which no integer type can hold; read it as float");
  if (job.options.window) return;
  const std::string held = text("its ", image.type, " values run from ", significant(low, 7), " to ",
                                significant(high, 7), ", but rescale takes 0 for black and ");
  if (image.type == PixelType::uint16) {
    if (low == high || high >= 4096) return;
    return warn_file("image-levels", job.file, held, "65535 for white, so few levels are left; ", window_advice,
                     ", or read it as a wider type");
  }
  // Filters overshoot a little. Values that are further out are in other units.
  const double excess = std::max(range.low / range.high - low, high - 1);
  if (excess > 0.25) fail_file(job.file, held, "1 for white; ", window_advice, ", or read it as float");
  if (excess * range.high > 0.5 && excess > 1e-6)
    warn_file("image-clipped", job.file, held, "1 for white, so some are clipped; ", window_advice);
}

/// Floats hold integers exactly only up to 2^24. That matters if the values are large and close together.
inline void check_rounding_to_float(StoredImage& image, const Decoding& job) {
  if (is_real(image.type) || size_of(image.type) < 4) return;
  const auto [low, high] = extremes_of(image);
  const double step = std::max(-low, high) * std::numeric_limits<float>::epsilon();
  if (step <= 2 || low == high || high - low >= 256 * step) return;
  warn_file("image-levels", job.file, "its ", image.type, " values run from ", low, " to ", high,
            ", of which float32 can tell few apart; ", window_advice, ", or read it as double");
}

[[noreturn]] inline void refuse_value(const Decoding& job, PixelType stored, const Piece& value, TypeName wanted) {
  const std::string cure = fills_its_range(stored) ? "set rescale" : window_advice;
  fail_file(job.file, "it holds the ", stored, " value ", value, ", which does not fit in ", wanted,
            wanted.bits < 64 ? "; read it as a wider type, or " + cure : "");
}

template <class T, class Stored>
MILLRACE_INLINE T exactly(Stored value, const Decoding& job) {
  if (!can_hold<T>(value)) refuse_value(job, pixel_type_of<Stored>, +value, type_name<T>);
  return static_cast<T>(value);
}

/// Maps `window` to the range from 0 to the full scale of `T`.
template <class T>
Tensor<T> rescaled(StoredImage& stored, const Decoding& job, const Range& window) {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::is_integral_v<T>)
    check_rescaling(stored, job, {static_cast<double>(Limits::lowest()), static_cast<double>(Limits::max())});
  Tensor<T> image = take_from<T>(job.recycler, stored.shape());
  const double factor = double{full_scale<T>} / (window.high - window.low);
  const bool clips = job.options.window.has_value();
  with_pixel_type(stored.type, [&]<class Stored>(Stored) {
    T* to = image.data();
    for (const Stored value : stored.values<Stored>()) {
      const auto real = static_cast<double>(value);
      *to++ = saturated<T>(((clips ? std::clamp(real, window.low, window.high) : real) - window.low) * factor);
    }
  });
  return image;
}

/// The stored values as `T`, which must hold them all.
template <class T>
Tensor<T> unscaled(StoredImage& stored, const Decoding& job) {
  Tensor<T> image = take_from<T>(job.recycler, stored.shape());
  with_pixel_type(stored.type, [&]<class Stored>(Stored) {
    T* to = image.data();
    for (const Stored value : stored.values<Stored>()) *to++ = exactly<T>(value, job);
  });
  return image;
}

template <class T>
Tensor<T> as_type(StoredImage& stored, const Decoding& job) {
  const ImageOptions& options = job.options;
  if (options.window) return rescaled<T>(stored, job, *options.window);
  const bool is_stored_type = with_pixel_type(stored.type, []<class S>(S) { return std::is_same_v<S, T>; });
  if (is_stored_type) return stored.release<T>();
  if (options.rescale && fills_its_range(stored.type))
    return rescaled<T>(stored, job, {0, stored.type == PixelType::uint8 ? 255.0 : 65535.0});
  if (options.rescale && is_real(stored.type) && std::is_integral_v<T>) return rescaled<T>(stored, job, {0, 1});

  if constexpr (std::is_same_v<T, float>) check_rounding_to_float(stored, job);
  Tensor<T> image = unscaled<T>(stored, job);
  if (options.rescale && !is_real(stored.type) && !job.is_target) {
    warn_file("image-not-rescaled", job.file, stored.type, " has no fixed black and white, so rescale leaves its ",
              "values as they are; ", window_advice, ", or turn rescale off");
  }
  return image;
}

/// Checks that an image can be converted to `options.channels`, which takes a second or fourth channel for alpha.
inline void check_channels(const StoredImage& image, const Decoding& job) {
  const Index held = image.channels();
  const int wanted = job.options.channels;
  if (wanted == 0 || wanted == held) return;
  if (held > 4)
    fail_file(job.file, "its ", held, " channels cannot be converted to ", wanted, "; set channels to 0 to keep them");
  if (held % 2 == 1 || image.has_alpha) return;
  warn_file("image-bands", job.file, "the last of its ", held,
            " channels is taken for alpha, though the file does not say so; set channels to 0 to keep all of them");
}

/// Applies the options `rescale`, `window` and `channels`.
template <class T>
Tensor<T> converted_image(StoredImage stored, const Decoding& job) {
  check_channels(stored, job);
  Tensor<T> image = as_type<T>(stored, job);
  give_to(job.recycler, stored.bytes);
  if (job.options.channels == 0) return image;
  return with_channels(std::move(image), job.options.channels, job.recycler);
}

}  // namespace millrace::detail
