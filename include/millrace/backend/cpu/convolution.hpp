#pragma once

#include <algorithm>
#include <cstdint>
#include <millrace/backend/cpu/depthwise.hpp>
#include <millrace/backend/cpu/direct_convolution.hpp>
#include <millrace/backend/cpu/few_outputs.hpp>
#include <millrace/backend/cpu/long_filters.hpp>
#include <millrace/backend/cpu/unfolded_gradient.hpp>
#include <millrace/backend/cpu/winograd.hpp>
#include <millrace/backend/cpu/winograd_wide.hpp>
#include <type_traits>

namespace millrace::detail::cpu {

enum class Algorithm : std::uint8_t { direct, direct_in_bf16, depthwise, winograd, long_filters };

/// The algorithm is chosen by a fixed rule, not by timing, so that runs are reproducible. Winograd's algorithms are too
/// inexact for bf16. In fp32 they are faster than direct convolution in bf16 only for plain 3x3 and long 1-D filters.
inline Algorithm algorithm_for(const Convolution& c, bool direct_only, bool may_use_bf16) {
  if (depthwise::suits(c)) return Algorithm::depthwise;
  const bool in_bf16 = may_use_bf16 && gains_from_bf16(c);
  const auto is_plain = [](const Window& w) { return w.size == winograd::filter_size && w.stride == 1; };
  if (!direct_only && long_filters::suits(c) && (c.horizontal.size > long_filters::tile_size || !in_bf16))
    return Algorithm::long_filters;
  if (!direct_only && winograd::suits(forward_correlation(c)) &&
      ((is_plain(c.vertical) && is_plain(c.horizontal)) || !in_bf16))
    return Algorithm::winograd;
  return in_bf16 ? Algorithm::direct_in_bf16 : Algorithm::direct;
}

/// One convolution, by one algorithm.
template <class T>
class Convolver {
 public:
  Convolver(Machine& machine, const Convolution& convolution, Algorithm algorithm)
      : machine_(machine), c_(convolution), algorithm_(algorithm) {}

  void forward(const SourceImage<T>& input, const Weights<T>& weights, T* output, const Epilogue<T>& epilogue,
               const OutputLayout<T>& layout) const {
    correlate_phases(
        1, [&](Index /*phase*/) { return forward_correlation(c_); }, as_factor(as_loadable(input), c_.input_elements()),
        weights, output, epilogue, layout);
  }

  /// The inputs at each phase of the stride get their gradient from a correlation of their own.
  void input_gradient(const T* output_gradient, const Weights<T>& weights, T* gradient, const Epilogue<T>& epilogue,
                      const OutputLayout<T>& layout) const {
    const Index down = std::min(c_.vertical.stride, c_.height);
    const Index across = std::min(c_.horizontal.stride, c_.width);
    correlate_phases(
        std::min(c_.axial.stride, c_.depth) * down * across,
        [&](Index phase) {
          return backward_correlation(c_, phase / across / down, phase / across % down, phase % across);
        },
        as_factor({output_gradient}, c_.output_elements()), weights, gradient, epilogue, layout);
  }

  void weight_gradient(const SourceImage<T>& stored, const T* output_gradient, T* gradient) const {
    if (c_.output_elements() == 0) return;
    const SourceImage<T> input = as_loadable(stored);
    const Correlation c = forward_correlation(c_);
    if (algorithm_ == Algorithm::winograd && winograd::wide::suits(c, true))
      return winograd::wide::weight_gradient(machine_, c, input.data, output_gradient, gradient);
    if (algorithm_ == Algorithm::winograd && winograd::suits_weight_gradient(c))
      return winograd::weight_gradient(machine_, c_, input.data, output_gradient, gradient);
    if (algorithm_ == Algorithm::long_filters)
      return long_filters::weight_gradient(machine_, c_, input.data, output_gradient, gradient);
    if (algorithm_ == Algorithm::depthwise)
      return depthwise::weight_gradient(machine_, c_, input, output_gradient, gradient);
    if constexpr (is_float) {
      if (algorithm_ == Algorithm::direct_in_bf16)
        return weight_gradient_in_bf16(machine_, c_, input.data, output_gradient, gradient);
    }
    if (input.loader == nullptr && few_outputs::suits_weight_gradient(c_))
      return few_outputs::weight_gradient(machine_, c_, input.data, output_gradient, gradient);
    if (unfolded::suits(c_)) return unfolded::weight_gradient(machine_, c, input, output_gradient, gradient);
    direct_weight_gradient(machine_, multiplier(), c_, input, output_gradient, gradient);
  }

 private:
  static constexpr bool is_float = std::is_same_v<T, float>;

  const Multiplier<T>& multiplier() const { return Multiplier<T>::of(machine_.instruction_set()); }

  /// Only two of the algorithms can load their input part by part.
  SourceImage<T> as_loadable(const SourceImage<T>& input) const {
    if (algorithm_ == Algorithm::direct || (algorithm_ == Algorithm::depthwise && !c_.is_volumetric())) return input;
    return {input.whole(machine_, c_.input_elements() / c_.channels, c_.channels)};
  }

  SourceImage<T> as_factor(const SourceImage<T>& tensor, [[maybe_unused]] Index size) const {
    if constexpr (is_float) {
      if (algorithm_ == Algorithm::direct_in_bf16)
        return {paired_rows(machine_, Scratch::paired_a, tensor.data, size, 1)};
    }
    return tensor;
  }

  void correlate_phases(Index phases, FunctionRef<Correlation(Index)> phase_of, const SourceImage<T>& input,
                        const Weights<T>& weights, T* output, const Epilogue<T>& epilogue,
                        const OutputLayout<T>& layout) const {
    if (c_.output_elements() == 0) return;
    const auto laid_out = [&](Index phase) {
      Correlation c = phase_of(phase);
      if (layout.pixel_step > 0) c.pixel_step = layout.pixel_step;
      return c;
    };
    if (algorithm_ == Algorithm::depthwise)
      return depthwise::correlate<T>(machine_, c_, phases, laid_out, input, weights, output, epilogue);
    for (Index phase = 0; phase < phases; ++phase)
      correlate(laid_out(phase), input, weights, output, epilogue, layout.reducer);
  }

  /// Whether a reducer is called. A small output must be split to suit the number of threads instead, and the pixels of
  /// a dilated tile are too scattered.
  bool reduces(const Correlation& c) const {
    const bool is_tiled = algorithm_ == Algorithm::winograd || algorithm_ == Algorithm::long_filters;
    if (!c.writes_every_pixel() || (is_tiled && (c.y.tap_step > 1 || c.x.tap_step > 1))) return false;
    return c.output_pixels() >= (is_tiled ? 48 : 6) * Index{1024};
  }

  void correlate(const Correlation& c, const SourceImage<T>& input, const Weights<T>& weights, T* output,
                 const Epilogue<T>& epilogue, ResultReducer<T>* reducer) const {
    const ResultWriter<T> writer(machine_, output, c.output_pixels(), c.output_channels(),
                                 reduces(c) ? reducer : nullptr);
    // A phase of a strided gradient may have too few taps for Winograd's algorithm.
    if (algorithm_ == Algorithm::winograd && winograd::suits(c)) {
      return winograd::wide::suits(c, false)
                 ? winograd::wide::correlate(machine_, c, input.data, weights, output, epilogue)
                 : winograd::correlate(machine_, c, input.data, weights, output, epilogue, writer);
    }
    if (algorithm_ == Algorithm::long_filters)
      return long_filters::correlate(machine_, c, input.data, weights, output, epilogue, writer);
    if constexpr (is_float) {
      if (algorithm_ == Algorithm::direct_in_bf16)
        return correlate_in_bf16(machine_, c, input.data, weights, output, epilogue, writer);
    }
    if (input.loader == nullptr && few_outputs::suits(c))
      return few_outputs::correlate(machine_, c, input.data, weights, output, epilogue);
    correlate_directly(machine_, multiplier(), c, input, pack_weights(machine_, c, weights), output, epilogue, writer);
  }

  Machine& machine_;
  Convolution c_;
  Algorithm algorithm_;
};

}  // namespace millrace::detail::cpu
