#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <millrace/data/transforms/operation.hpp>
#include <type_traits>
#include <utility>

// Transforms that bring the values of a scan, an image or a signal to a common scale. They leave the target alone.
namespace millrace {

/// Which values `standardize` counts.
struct StandardizeOptions {
  bool nonzero = false;  ///< zeros, such as the background of a masked scan, are not counted, and stay 0
};

namespace detail {

/// Calls `write(from, to)` with floats of the tensor's shape, and returns them. A tensor of floats is its own `to`.
template <class T>
Tensor<float> rewritten_as_float(Tensor<T> from, const ReadContext& context, const auto& write) {
  if constexpr (std::is_same_v<T, float>) {
    write(from, from.data());
    return from;
  } else {
    Tensor<float> to = context.tensor<float>(from.shape());
    write(from, to.data());
    context.recycle(from);
    return to;
  }
}

/// Standardises the values at `first`, `first + step` and so on. Returns whether all of them were finite.
template <class T>
bool standardize_channel(const Tensor<T>& from, std::size_t first, std::size_t step, bool nonzero, float* to) {
  const auto counts = [nonzero](double value) { return std::isfinite(value) && (!nonzero || value != 0); };
  const auto for_each_value = [&](const auto& visit) {
    const T* values = from.data();
    for (std::size_t i = first, end = from.size(); i < end; i += step) visit(static_cast<double>(values[i]), i);
  };
  // The sum is of the distances from the first value, so the mean of a constant channel is exact.
  double origin = 0;
  double sum = 0;
  std::size_t count = 0;
  bool is_finite = true;
  for_each_value([&](double value, std::size_t /*i*/) {
    is_finite = is_finite && std::isfinite(value);
    if (!counts(value)) return;
    if (count++ == 0) origin = value;
    sum += value - origin;
  });
  const double mean = count > 0 ? origin + sum / static_cast<double>(count) : 0;
  double squares = 0;
  for_each_value(
      [&](double value, std::size_t /*i*/) { squares += counts(value) ? (value - mean) * (value - mean) : 0; });
  if (!std::isfinite(squares)) fail<DataError>("its values are too large to standardize; scale them down with cast");
  const double factor = squares > 0 ? std::sqrt(static_cast<double>(count)) / std::sqrt(squares) : 0;
  for_each_value(
      [&](double value, std::size_t i) { to[i] = counts(value) ? static_cast<float>((value - mean) * factor) : 0; });
  return is_finite;
}

}  // namespace detail

/// Each channel of each sample at a mean of 0 and a deviation of 1, as floats. The channels are the last axis, and a
/// tensor of one axis is one channel. A constant channel becomes 0. NaN and infinite values are not counted, and become
/// 0 with a warning.
inline auto standardize(const StandardizeOptions& options = {}) {
  return detail::on_values([options]<class T>(Tensor<T> tensor, const ReadContext& context) {
    return detail::rewritten_as_float(std::move(tensor), context, [&](const Tensor<T>& from, float* to) {
      const std::size_t channels = from.shape().rank() < 2 ? 1 : detail::to_size(from.shape().back());
      bool is_finite = true;
      for (std::size_t c = 0; c < channels; ++c)
        is_finite = detail::standardize_channel(from, c, channels, options.nonzero, to) && is_finite;
      if (!is_finite) {
        detail::warn("transform-not-finite", "standardize leaves NaN and infinite values out of the mean, and sets ",
                     "them to 0; replace them first, with transform_input, if they mean something else");
      }
    });
  });
}

/// Clips the values to a window, such as -1000 to 400 Hounsfield units, and maps it to floats from 0 to 1. NaN becomes
/// 0, with a warning.
inline auto intensity_window(double low, double high) {
  detail::check_option(low < high && std::isfinite(high - low), "the intensity window", detail::text(low, " to ", high),
                       "a finite range with its low end first");
  return detail::on_values([low, high]<class T>(Tensor<T> tensor, const ReadContext& context) {
    return detail::rewritten_as_float(std::move(tensor), context, [&](const Tensor<T>& from, float* to) {
      bool has_nan = false;
      for (const T stored : from) {
        const auto value = static_cast<double>(stored);
        has_nan = has_nan || std::isnan(value);
        *to++ = value > low ? static_cast<float>((std::min(value, high) - low) / (high - low)) : 0;
      }
      if (has_nan) {
        detail::warn("transform-not-finite", "intensity_window sets NaN values to 0; replace them first, with ",
                     "transform_input, if they mean something else");
      }
    });
  });
}

}  // namespace millrace
