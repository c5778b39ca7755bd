#pragma once

#include <millrace/backend/cpu/attention.hpp>
#include <millrace/backend/cpu/convolution.hpp>
#include <millrace/backend/cpu/cpu.hpp>
#include <millrace/backend/cpu/gemm.hpp>
#include <millrace/backend/cpu/recurrence.hpp>
#include <millrace/backend/cpu/recurrent_gradients.hpp>

// These are templates, but only on float and double, so in compiled mode no other file needs to parse the kernels.
namespace millrace {

template <class T>
void Cpu::gemm(const Gemm<T>& product) const {
  const Turn turn(*shared_);
  if constexpr (std::is_same_v<T, float>) {
    const bool in_bf16 = uses_bf16_ && detail::cpu::gains_from_bf16(product);
    if (uses_bf16_ && !product.a.transposed && !product.b.transposed)
      shared_->precisions.add({}, product.depth, product.columns, in_bf16);
    if (in_bf16) return detail::cpu::gemm_in_bf16(turn.machine, product);
  }
  detail::cpu::gemm(turn.machine, detail::cpu::Multiplier<T>::of(instruction_set()), product);
}

template <class T>
void Cpu::convolve(const Convolution& c, const T* input, const T* weights, T* output, const Epilogue<T>& epilogue,
                   const detail::OutputLayout<T>& layout, detail::WeightCache* cache,
                   const detail::PixelLoader<T>* loader) const {
  convolver<T>(Turn(*shared_), c).forward({input, loader}, {weights, cache}, output, epilogue, layout);
}

template <class T>
void Cpu::convolve_input_gradient(const Convolution& c, const T* output_gradient, const T* weights, T* input_gradient,
                                  const Epilogue<T>& epilogue, const detail::OutputLayout<T>& layout,
                                  detail::WeightCache* cache) const {
  convolver<T>(Turn(*shared_), c).input_gradient(output_gradient, {weights, cache}, input_gradient, epilogue, layout);
}

template <class T>
void Cpu::convolve_weight_gradient(const Convolution& c, const T* input, const T* output_gradient, T* weight_gradient,
                                   const detail::PixelLoader<T>* loader) const {
  convolver<T>(Turn(*shared_), c).weight_gradient({input, loader}, output_gradient, weight_gradient);
}

template <detail::Cell Kind, bool IsBackward, class T>
void Cpu::recur(const detail::Recurrence<T>& recurrence) const {
  detail::cpu::Recurrer<T, Kind, IsBackward>(Turn(*shared_).machine, recurrence).run();
}

template <class T>
void Cpu::add_weight_gradients(const detail::Recurrence<T>& recurrence,
                               const detail::RecurrentWeightGradients<T>& to) const {
  detail::cpu::add_weight_gradients(Turn(*shared_).machine, recurrence, to);
}

template <bool IsBackward, class T>
void Cpu::attend(const detail::Attention<T>& attention) const {
  detail::cpu::attend<IsBackward>(Turn(*shared_).machine, attention);
}

template <class T>
detail::cpu::Convolver<T> Cpu::convolver(const Turn& turn, const Convolution& convolution) const {
  using detail::cpu::Algorithm;
  const Convolution c = detail::with_fewest_axes(convolution);
  const bool may_use_bf16 = uses_bf16_ && std::is_same_v<T, float>;
  const Algorithm algorithm = detail::cpu::algorithm_for(c, shared_->direct_convolution, may_use_bf16);
  if (may_use_bf16) {
    shared_->precisions.add({c.axial.size, c.vertical.size, c.horizontal.size}, c.channels, c.filters,
                            algorithm == Algorithm::direct_in_bf16);
  }
  return {turn.machine, c, algorithm};
}

}  // namespace millrace
