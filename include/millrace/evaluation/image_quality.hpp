#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <millrace/core/pixels.hpp>
#include <vector>

namespace millrace {

namespace detail {

inline void check_comparable(const Shape& a, const Shape& b) {
  if (a != b || a.elements() == 0) fail<ShapeError>("cannot compare an image of ", a, " with one of ", b);
}

}  // namespace detail

/// The peak signal-to-noise ratio in dB, which is infinite for equal images. The peak is an integer type's maximum,
/// or 1.
template <class T>
double psnr(const Tensor<T>& a, const Tensor<T>& b, double peak = detail::full_scale<T>) {
  detail::check_comparable(a.shape(), b.shape());
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += std::pow(static_cast<double>(a[i]) - static_cast<double>(b[i]), 2);
  return 10 * std::log10(peak * peak * static_cast<double>(a.size()) / sum);
}

/// The structural similarity of Wang, Bovik, Sheikh and Simoncelli (2004): the mean over the channels and over each
/// place for an 11 x 11 Gaussian window of deviation 1.5.
template <class T>
double ssim(const Tensor<T>& a, const Tensor<T>& b, double peak = detail::full_scale<T>) {
  constexpr std::size_t side = 11;
  const Shape& shape = a.shape();
  detail::check_comparable(shape, b.shape());
  if (shape.rank() != 3 || shape[0] < Index{side} || shape[1] < Index{side}) {
    detail::fail<ShapeError>("SSIM needs height x width x channels of at least 11x11, but the images are ", shape);
  }
  std::array<double, side> window{};
  double total = 0;
  for (std::size_t k = 0; k < side; ++k) total += window[k] = std::exp(-std::pow(static_cast<double>(k) - 5, 2) / 4.5);
  for (double& weight : window) weight /= total;

  using Moments = std::array<double, 4>;  // the means of x, y, xx + yy and xy
  const std::size_t channels = detail::to_size(shape[2]);
  std::vector<Moments> columns(detail::to_size(shape[1]) * channels);
  const double c1 = std::pow(0.01 * peak, 2);
  const double c2 = std::pow(0.03 * peak, 2);
  double sum = 0;
  double count = 0;
  for (std::size_t top = 0; top + side <= detail::to_size(shape[0]); ++top) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      Moments& m = columns[i] = {};
      for (std::size_t k = 0; k < side; ++k) {
        const auto x = static_cast<double>(a[(top + k) * columns.size() + i]);
        const auto y = static_cast<double>(b[(top + k) * columns.size() + i]);
        m = {m[0] + window[k] * x, m[1] + window[k] * y, m[2] + window[k] * (x * x + y * y), m[3] + window[k] * x * y};
      }
    }
    for (std::size_t i = 0; i + (side - 1) * channels < columns.size(); ++i, ++count) {
      Moments m{};
      for (std::size_t k = 0; k < 4 * side; ++k) m[k % 4] += window[k / 4] * columns[i + k / 4 * channels][k % 4];
      const double squares = m[0] * m[0] + m[1] * m[1];
      sum += (2 * m[0] * m[1] + c1) * (2 * (m[3] - m[0] * m[1]) + c2) / ((squares + c1) * (m[2] - squares + c2));
    }
  }
  return sum / count;
}

}  // namespace millrace
