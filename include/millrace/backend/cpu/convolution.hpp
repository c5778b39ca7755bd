#pragma once

#include <algorithm>
#include <cstdint>
#include <millrace/backend/cpu/depthwise.hpp>
#include <millrace/backend/cpu/direct_convolution.hpp>
#include <millrace/backend/cpu/long_filters.hpp>
#include <millrace/backend/cpu/winograd.hpp>
#include <type_traits>
#include <utility>

namespace millrace::detail::cpu {

enum class Algorithm : std::uint8_t { direct, direct_in_bf16, depthwise, winograd, long_filters };

/// A filter that stays within one slice takes the slices of volumes for a batch of images.
inline Convolution simplified(Convolution c) {
  if (c.axial == Window{}) c.samples *= std::exchange(c.depth, 1);
  return c;
}

/// The algorithm is chosen by a fixed rule, not by timing, so that runs are reproducible. Winograd's algorithms are too
/// inexact for bf16. In fp32 they are faster than direct convolution in bf16, except for filters of several 3x3 pieces.
inline Algorithm algorithm_for(const Convolution& c, bool direct_only, bool may_use_bf16) {
  if (depthwise::suits(c)) return Algorithm::depthwise;
  const bool in_bf16 = may_use_bf16 && gains_from_bf16(c);
  const bool is_one_piece = winograd::Pieces(c.vertical.size, c.horizontal.size).count() == 1;
  if (!direct_only && winograd::suits(c) && (is_one_piece || !in_bf16)) return Algorithm::winograd;
  if (!direct_only && long_filters::suits(c)) return Algorithm::long_filters;
  return in_bf16 ? Algorithm::direct_in_bf16 : Algorithm::direct;
}

/// One convolution, by one algorithm.
template <class T>
class Convolver {
 public:
  Convolver(Machine& machine, const Convolution& convolution, Algorithm algorithm)
      : machine_(machine), c_(convolution), algorithm_(algorithm) {}

  void forward(const T* input, const T* weights, T* output, const Epilogue<T>& epilogue,
               const OutputLayout<T>& layout) const {
    correlate(forward_correlation(c_), as_factor(input, c_.input_elements()), weights, output, epilogue, layout);
  }

  void input_gradient(const T* output_gradient, const T* weights, T* gradient, const Epilogue<T>& epilogue,
                      const OutputLayout<T>& layout) const {
    output_gradient = as_factor(output_gradient, c_.output_elements());
    for (Index z = 0; z < std::min(c_.axial.stride, c_.depth); ++z) {
      for (Index y = 0; y < std::min(c_.vertical.stride, c_.height); ++y) {
        for (Index x = 0; x < std::min(c_.horizontal.stride, c_.width); ++x)
          correlate(backward_correlation(c_, z, y, x), output_gradient, weights, gradient, epilogue, layout);
      }
    }
  }

  void weight_gradient(const T* input, const T* output_gradient, T* gradient) const {
    if (c_.output_elements() == 0) return;
    if (algorithm_ == Algorithm::winograd)
      return winograd::weight_gradient(machine_, c_, input, output_gradient, gradient);
    if (algorithm_ == Algorithm::long_filters)
      return long_filters::weight_gradient(machine_, c_, input, output_gradient, gradient);
    if (algorithm_ == Algorithm::depthwise)
      return depthwise::weight_gradient(machine_, c_, input, output_gradient, gradient);
    if constexpr (is_float) {
      if (algorithm_ == Algorithm::direct_in_bf16)
        return weight_gradient_in_bf16(machine_, c_, input, output_gradient, gradient);
    }
    direct_weight_gradient(machine_, multiplier(), c_, input, output_gradient, gradient);
  }

 private:
  static constexpr bool is_float = std::is_same_v<T, float>;
  // With fewer pixels than this, the output must be split to suit the number of threads, so no reducer is called.
  static constexpr Index min_reduced_pixels = Index{48} * 1024;

  const Multiplier<T>& multiplier() const { return Multiplier<T>::of(machine_.instruction_set()); }

  const T* as_factor(const T* tensor, [[maybe_unused]] Index size) const {
    if constexpr (is_float) {
      if (algorithm_ == Algorithm::direct_in_bf16) return paired_rows(machine_, Scratch::paired_a, tensor, size, 1);
    }
    return tensor;
  }

  void correlate(Correlation c, const T* input, const T* weights, T* output, const Epilogue<T>& epilogue,
                 const OutputLayout<T>& layout) const {
    if (c_.output_elements() == 0) return;
    if (layout.pixel_step > 0) c.pixel_step = layout.pixel_step;
    const bool reduces = c.output_pixels() >= min_reduced_pixels && c.writes_every_pixel();
    const ResultWriter<T> writer(machine_, output, c.output_channels(), reduces ? layout.reducer : nullptr);
    if (algorithm_ == Algorithm::winograd)
      return winograd::correlate(machine_, c, input, weights, output, epilogue, writer);
    if (algorithm_ == Algorithm::long_filters)
      return long_filters::correlate(machine_, c, input, weights, output, epilogue, writer);
    if (algorithm_ == Algorithm::depthwise) return depthwise::correlate(machine_, c, input, weights, output, epilogue);
    if constexpr (is_float) {
      if (algorithm_ == Algorithm::direct_in_bf16)
        return correlate_in_bf16(machine_, c, input, weights, output, epilogue, writer);
    }
    correlate_directly(machine_, multiplier(), c, input, pack_weights(machine_, c, weights), output, epilogue, writer);
  }

  Machine& machine_;
  Convolution c_;
  Algorithm algorithm_;
};

}  // namespace millrace::detail::cpu
