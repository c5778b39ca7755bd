#pragma once

#include <cstddef>
#include <millrace/backend/output_layout.hpp>
#include <millrace/core/lengths.hpp>
#include <optional>
#include <span>
#include <vector>

// The sums that a norm takes over each channel, either in a separate pass or while a convolution writes its result.
namespace millrace::detail {

/// A typical value of each channel: the median of three pixels. A single pixel could be an outlier, such as a marker
/// for missing data.
template <class T, class S = T>
struct Pivot {
  const S* input;
  Index first;  // These three are the offsets of the pixels.
  Index second;
  Index third;

  /// The pixels lie at multiples of the golden ratio, so they keep away from corners and from the starts of samples.
  static Pivot of(const S* input, Index pixels, Index channels) {
    const auto at = [&](double share) { return static_cast<Index>(share * static_cast<double>(pixels)) * channels; };
    return {input, at(0.2360679775), at(0.6180339887), at(0.8541019662)};
  }

  /// In a padded batch, only the first step of each sample is sure to be real.
  static Pivot of_first_steps(const S* input, Index samples, Index sample_size) {
    return of(input, samples, sample_size);
  }

  MILLRACE_PORTABLE Pivot moved(Index elements) const { return {input + elements, first, second, third}; }

  MILLRACE_PORTABLE auto load(const auto& lanes, Index channel) const {
    const auto a = lanes.load(input + first + channel);
    const auto b = lanes.load(input + second + channel);
    return math::clamp(lanes.load(input + third + channel), math::min(a, b), math::max(a, b));
  }

  MILLRACE_PORTABLE double operator[](Index channel) const { return load(ScalarLanes<T>{}, channel); }
};

/// Stands in for a `Pivot` while a convolution writes its result, because the pivot's pixels may not be written yet.
template <class T>
struct FirstPixel {
  const T* input;

  MILLRACE_PORTABLE auto load(const auto& lanes, Index channel) const { return lanes.load(input + channel); }
};

/// Sums the differences from each channel's pivot, and their squares. Summing the raw squares would lose
/// precision to cancellation if the mean is much larger than the standard deviation.
template <class Origin>
struct SumMoments {
  static constexpr int sums = 2;

  Origin pivot;  // `site.index` counts from its `input`

  bool allows_wide_lanes() const { return wide_aligned(pivot.input); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, auto& total) const {
    const auto distance = lanes.stream(pivot.input + site.index) - pivot.load(lanes, site.channel);
    total[0] += distance;
    total[1] += distance * distance;
  }
};

/// `SumMoments` over the real steps of a padded batch. The grid is samples x 1 x steps x channels.
template <class T, class S>
struct SumRealMoments {
  static constexpr int sums = 2;
  SumMoments<Pivot<T, S>> moments;
  const Length* lengths;

  bool allows_wide_lanes() const { return moments.allows_wide_lanes(); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, auto& total) const {
    if (site.x < lengths[site.sample]) moments(lanes, site, total);
  }
};

/// The number of values behind a channel's statistics. That of a padded batch is in the backend's memory, because it
/// changes from step to step.
struct ValueCount {
  double fixed = 0;
  const Length* real_steps = nullptr;

  MILLRACE_PORTABLE double operator()() const { return real_steps != nullptr ? *real_steps : fixed; }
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
template <class T, class S = T>
struct SumNormGradients {
  static constexpr int sums = 2;
  static constexpr Index cost = 2;

  Normalisation<T> norm;
  const S* input;
  const S* output_gradient;
  Index gradient_gap = 0;  // as in `BackwardFusion`

  bool allows_wide_lanes() const { return norm.allows_wide_lanes() && wide_aligned(input, output_gradient); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, auto& total) const {
    add(lanes, site, gradient_at(lanes, site), total);
  }

  MILLRACE_PORTABLE auto gradient_at(const auto& lanes, const Site& site) const {
    return lanes.stream(output_gradient + site.index + site.x * gradient_gap);
  }

  MILLRACE_PORTABLE void add(const auto& lanes, const Site& site, const auto& arriving, auto& total) const {
    const auto centred = norm.centred(lanes, site, lanes.stream(input + site.index));
    const auto gradient = norm.passed(lanes, site, centred, arriving);
    total[0] += gradient;
    total[1] += gradient * centred;
  }
};

/// Takes the same sums, in the pass that adds a residual's gradient to the output's gradient and applies a ReLU mask.
template <class T, class S>
struct CompleteNormGradients {
  static constexpr int sums = 2;
  static constexpr Index cost = 3;

  SumNormGradients<T, S> terms;
  const S* other_gradient;  // or null
  const S* relu_mask;       // or null
  S* completed;

  bool allows_wide_lanes() const {
    return terms.allows_wide_lanes() && wide_aligned(other_gradient, relu_mask, completed);
  }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, auto& total) const {
    using V = ValueOf<decltype(lanes)>;
    V gradient = lanes.stream(terms.output_gradient + site.index);
    if (other_gradient != nullptr) gradient += lanes.stream(other_gradient + site.index);
    if (relu_mask != nullptr) gradient = math::select(lanes.stream(relu_mask + site.index) > V(0), gradient, V(0));
    terms.add(lanes, site, gradient, total);
    lanes.store(completed + site.index, gradient);
  }
};

/// Reduces a convolution's result by `SumMoments` or `SumNormGradients`.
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
      } else {
        backend_->reduce_pixels(SumMoments<FirstPixel<T>>{{result + partial.first}}, start - partial.first,
                                pixels.size(), channels_, partial);
      }
    }
  }

  void finish(std::span<const PartialSums<T>> partials, const T* result) override {
    Index pixels = 0;
    for (const PartialSums<T>& partial : partials) pixels += partial.pixels;
    const Pivot<T> pivot = Pivot<T>::of(result, pixels, channels_);
    totals.assign(to_size(channels_), {});
    channel_sums_.resize(to_size(channels_));
    for (Index i = 0; i < channels_; ++i) channel_sums_[to_size(i)] = {of_gradient_ ? 0 : pivot[i], 0};
    for (const PartialSums<T>& partial : partials) {
      for (Index i = 0; i < channels_; ++i) {
        auto& [centre, squares] = channel_sums_[to_size(i)];
        const double shift = of_gradient_ ? 0 : result[partial.first + i] - centre;
        const double shifted = partial.sums[i] + static_cast<double>(partial.pixels) * shift;
        Sums<double, 2>& total = totals[to_size(i)];
        total[0] += shifted;
        total[1] += partial.sums[partial.stride + i] + shift * (partial.sums[i] + shifted);
        squares += partial.sums[partial.stride + i];
      }
    }
    if (!of_gradient_ && lost_precision(static_cast<double>(pixels))) totals.clear();
  }

  std::vector<Sums<double, 2>> totals;  // for each channel; empty if the norm must take the sums itself

 private:
  struct ChannelSums {
    double pivot;
    double squares;  // as the parts have summed them, each about its own first pixel
  };

  /// If a part's first pixel was an outlier, its squares are far larger than the variance, and so is their rounding.
  bool lost_precision(double pixels) const {
    for (std::size_t i = 0; i < totals.size(); ++i) {
      if (channel_sums_[i].squares > 256 * (totals[i][1] - totals[i][0] * totals[i][0] / pixels)) return true;
    }
    return false;
  }

  std::vector<ChannelSums> channel_sums_;
  const B* backend_ = nullptr;
  Index channels_ = 0;
  std::optional<SumNormGradients<T>> of_gradient_;
};

}  // namespace millrace::detail
