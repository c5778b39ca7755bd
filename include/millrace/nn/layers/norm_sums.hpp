#pragma once

#include <millrace/backend/output_layout.hpp>
#include <optional>
#include <span>
#include <vector>

// The sums that a norm takes over each channel, either in a separate pass or while a convolution writes its result.
namespace millrace::detail {

/// Sums the differences from each channel's first value, and their squares. Summing the raw squares would lose
/// precision to cancellation if the mean is much larger than the standard deviation.
template <class T>
struct SumMoments {
  static constexpr int sums = 2;

  const T* input;

  bool allows_wide_lanes() const { return wide_aligned(input); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, auto& total) const {
    const auto distance = lanes.stream(input + site.index) - lanes.load(input + site.channel);
    total[0] += distance;
    total[1] += distance * distance;
  }
};

/// Centres, scales and shifts each channel, and then optionally applies a ReLU.
template <class T>
struct Normalisation {
  T* mean;
  T* scale;
  const T* shift;
  bool relu;

  bool allows_wide_lanes() const { return wide_aligned(mean, scale, shift); }

  MILLRACE_PORTABLE auto centred(const auto& lanes, const Site& site, const auto& x) const {
    return x - lanes.load(mean + site.channel);
  }

  template <class V>
  MILLRACE_PORTABLE V before_relu(const auto& lanes, const Site& site, const V& centred_x) const {
    return centred_x * lanes.load(scale + site.channel) + lanes.load(shift + site.channel);
  }

  template <class V>
  MILLRACE_PORTABLE V output(const auto& lanes, const Site& site, const V& x) const {
    const V y = before_relu(lanes, site, centred(lanes, site, x));
    return relu ? math::max(y, V(0)) : y;
  }

  /// The output's gradient, taken back through the ReLU if there is one.
  template <class V>
  MILLRACE_PORTABLE V passed(const auto& lanes, const Site& site, const V& centred_x, const V& gradient) const {
    return relu ? math::select(before_relu(lanes, site, centred_x) > V(0), gradient, V(0)) : gradient;
  }
};

/// Sums the gradient that passes the ReLU, and its products with the centred input.
template <class T>
struct SumNormGradients {
  static constexpr int sums = 2;
  static constexpr Index cost = 2;

  Normalisation<T> norm;
  const T* input;
  const T* output_gradient;

  bool allows_wide_lanes() const { return norm.allows_wide_lanes() && wide_aligned(input, output_gradient); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, auto& total) const {
    const auto centred = norm.centred(lanes, site, lanes.stream(input + site.index));
    const auto gradient = norm.passed(lanes, site, centred, lanes.stream(output_gradient + site.index));
    total[0] += gradient;
    total[1] += gradient * centred;
  }
};

/// Reduces a convolution's result by one of the two functors above.
template <class T, Backend B>
class NormSums final : public ResultReducer<T> {
 public:
  /// Starts a reduction by `SumMoments`, or by `of_gradient` if it is given. The convolution's result is then the
  /// `output_gradient` of `of_gradient`.
  NormSums* start(const B& backend, Index channels, const std::optional<SumNormGradients<T>>& of_gradient = {}) {
    backend_ = &backend;
    channels_ = channels;
    of_gradient_ = of_gradient;
    totals.clear();
    return this;
  }

  void add([[maybe_unused]] const PartialSums<T>& partial, [[maybe_unused]] const T* result,
           [[maybe_unused]] Interval pixels) const override {
    if constexpr (ReducesResults<B>) {
      const Index start = pixels.begin * channels_;
      if (of_gradient_) {
        backend_->reduce_pixels(SumNormGradients<T>{of_gradient_->norm, of_gradient_->input, result}, start,
                                pixels.size(), channels_, partial);
      } else {  // The image's first pixel may not be written yet, so distances are from the part's own first pixel.
        backend_->reduce_pixels(SumMoments<T>{result + partial.first}, start - partial.first, pixels.size(), channels_,
                                partial);
      }
    }
  }

  void finish(std::span<const PartialSums<T>> partials, const T* result) override {
    totals.assign(to_size(channels_), {});
    for (const PartialSums<T>& partial : partials) {
      for (Index i = 0; i < channels_; ++i) {
        const double shift = of_gradient_ ? 0 : static_cast<double>(result[partial.first + i]) - result[i];
        const double shifted = partial.sums[i] + static_cast<double>(partial.pixels) * shift;
        Sums<double, 2>& total = totals[to_size(i)];
        total[0] += shifted;
        total[1] += partial.sums[partial.stride + i] + shift * (partial.sums[i] + shifted);
      }
    }
  }

  std::vector<Sums<double, 2>> totals;  // for each channel; empty if the convolution did not call the reducer

 private:
  const B* backend_ = nullptr;
  Index channels_ = 0;
  std::optional<SumNormGradients<T>> of_gradient_;
};

}  // namespace millrace::detail
