#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <millrace/backend/buffer.hpp>
#include <millrace/backend/cuda/context.hpp>
#include <millrace/backend/cuda/deliver.hpp>
#include <millrace/backend/plain_convolution.hpp>
#include <type_traits>

namespace millrace::detail::cuda {

/// Returns the fusion with which cuDNN applies the whole epilogue and writes the destination, or `Fusion::none`.
/// cuDNN's precompiled engines apply a bias only to the forward product, never in double, and have neither a scale nor
/// a ReLU mask. A grouped convolution is never fused, because a fusion would rule out its best engine.
template <class T, class S>
Fusion fusion_for(const Convolution& c, Unknown unknown, const Destination<T, S>& destination) {
  if (c.groups > 1) return Fusion::none;
  if (destination.accumulate) return Fusion::accumulate;
  const Epilogue<T, S>& e = destination.epilogue;
  if (!std::is_same_v<T, float> || unknown != Unknown::output || e.scale != nullptr || e.gate != nullptr ||
      !destination.changes_values() || !destination.is_dense()) {
    return Fusion::none;
  }
  if (e.added != nullptr) return e.relu ? Fusion::residual_bias_relu : Fusion::residual_bias;
  return e.relu ? Fusion::bias_relu : Fusion::bias;
}

/// Computes one of a convolution's three products by the first method that works: cuDNN with the epilogue fused, cuDNN
/// and then a pass for the epilogue, or a plain kernel.
template <class Kernels, class T, class S>
class Convolver {
 public:
  /// `known` lists the tensors in the order of `Unknown`, with null for the tensor to compute.
  Convolver(Context& context, const Convolution& geometry, Unknown unknown, Precision precision,
            const std::array<const S*, 3>& known)
      : context_(context),
        problem_{with_fewest_axes(geometry), unknown, product_precision<S>(precision), Fusion::none, is_double},
        known_(known),
        unknown_(static_cast<std::size_t>(unknown)) {}

  void run(const Destination<T, S>& destination) const {
    if constexpr (std::is_same_v<S, float>) {
      if (problem_.precision == Precision::bf16) return run_in_bf16(destination) ? void() : run_plain(destination);
    }
    if (!run_fused(destination) && !run_unfused(destination)) run_plain(destination);
  }

 private:
  static constexpr bool is_double = std::is_same_v<T, double>;

  Index size_of(std::size_t tensor) const { return problem_.sizes()[tensor]; }

  template <class Element>
  Element* scratch(std::size_t tensor) const {
    return context_.template scratch<Element>(static_cast<Scratch>(tensor), size_of(tensor));
  }

  /// Writes the product to `result`.
  bool run_cudnn(Fusion fusion, const S* result, const S* bias = nullptr, const S* residual = nullptr) const {
    ConvolutionTensors tensors{known_[0], known_[1], known_[2], bias, residual};
    tensors[unknown_] = result;
    ConvolutionProblem problem = problem_;
    problem.fusion = fusion;
    for (const void* tensor : tensors) {
      if (!wide_aligned(tensor)) problem.alignment = sizeof(S);
    }
    return context_.cudnn.convolve(problem, tensors);
  }

  bool run_fused(const Destination<T, S>& destination) const {
    const Fusion fusion = fusion_for(problem_.geometry, problem_.unknown, destination);
    if (fusion == Fusion::none) return false;
    if (fusion == Fusion::accumulate) return run_cudnn(fusion, destination.to);
    const Epilogue<T, S>& e = destination.epilogue;
    return run_cudnn(fusion, destination.to,
                     e.bias != nullptr ? e.bias : context_.template zeros<S>(destination.columns), e.added);
  }

  bool run_unfused(const Destination<T, S>& destination) const {
    const bool in_place = destination.is_dense() && !destination.accumulate;
    const S* product = in_place ? destination.to : scratch<S>(unknown_);
    if (!run_cudnn(Fusion::none, product)) return false;
    if (!in_place || destination.changes_values()) deliver(product, destination);
    return true;
  }

  /// cuDNN's bf16 engines want all three tensors in bf16. They sum in fp32.
  bool run_in_bf16(const Destination<T, S>& destination) const {
    ConvolutionTensors tensors{};
    for (std::size_t i = 0; i < known_.size(); ++i) {
      auto* rounded = scratch<Bfloat16>(i);
      if (i != unknown_)
        Kernels::template map<T>(stream(), Grid::flat(size_of(i)), Copy<S, Bfloat16>{known_[i], rounded});
      tensors[i] = rounded;
    }
    if (!context_.cudnn.convolve(problem_, tensors)) return false;
    deliver(scratch<Bfloat16>(unknown_), destination);
    return true;
  }

  void run_plain(const Destination<T, S>& destination) const {
    const Convolution& c = problem_.geometry;
    const auto [input, weights, output] = known_;
    const auto launch = [&](const auto& kernel) { Kernels::for_each_index(stream(), size_of(unknown_), kernel); };
    if (problem_.unknown == Unknown::input) return launch(PlainInputGradient<T, S>{c, output, weights, destination});
    if (problem_.unknown == Unknown::weights) return launch(PlainWeightGradient<T, S>{c, input, output, destination});
    launch(PlainOutput<T, S>{c, input, weights, destination});
  }

  template <class From>
  void deliver(const From* product, const Destination<T, S>& destination) const {
    Kernels::template map<T>(stream(), Grid::matrix(size_of(unknown_) / destination.columns, destination.columns),
                             Deliver<T, From, S>{product, destination});
  }

  cudaStream_t stream() const { return context_.queue->stream(); }

  Context& context_;
  ConvolutionProblem problem_;
  std::array<const S*, 3> known_;
  std::size_t unknown_;
};

}  // namespace millrace::detail::cuda
