#pragma once

#include <concepts>
#include <memory>
#include <millrace/nn/layer.hpp>

namespace millrace::detail {

/// A layer that is bound to a shape, whatever the scalar type and the backend.
class AnyKernel {
 public:
  AnyKernel() = default;
  AnyKernel(const AnyKernel&) = delete;
  AnyKernel& operator=(const AnyKernel&) = delete;
  virtual ~AnyKernel() = default;
};

/// A layer's `Bound`, behind virtual calls.
template <class T, Backend B>
class Kernel : public AnyKernel {
 public:
  virtual void forward(const ForwardPass<T, B>& pass) = 0;
  virtual void backward(const BackwardPass<T, B>& pass) = 0;

  /// The engine calls these two only for a built-in layer, on a backend that `HasBf16Kernels`.
  virtual void forward(const ForwardPass<T, B, Bfloat16>& pass) = 0;
  virtual void backward(const BackwardPass<T, B, Bfloat16>& pass) = 0;

  /// Null unless the layer is a batch norm.
  virtual FusableNorm<T, B>* as_norm() = 0;

  /// Null unless the layer is an `Elementwise`.
  virtual const FusableActivation<T, B>* as_activation() const = 0;
};

template <class T, Backend B, class Bound, bool TakesBf16>
class KernelOf final : public Kernel<T, B> {
 public:
  template <class... Options>
  explicit KernelOf(LayerSetup& setup, const Options&... options) : bound_(setup, options...) {}

  void forward(const ForwardPass<T, B>& pass) override { bound_.forward(pass); }
  void backward(const BackwardPass<T, B>& pass) override { bound_.backward(pass); }

  void forward([[maybe_unused]] const ForwardPass<T, B, Bfloat16>& pass) override {
    if constexpr (TakesBf16) bound_.forward(pass);
  }

  void backward([[maybe_unused]] const BackwardPass<T, B, Bfloat16>& pass) override {
    if constexpr (TakesBf16) bound_.backward(pass);
  }

  FusableNorm<T, B>* as_norm() override {
    if constexpr (std::derived_from<Bound, FusableNorm<T, B>>) {
      return &bound_;
    } else {
      return nullptr;
    }
  }

  const FusableActivation<T, B>* as_activation() const override {
    if constexpr (std::is_convertible_v<Bound*, FusableActivation<T, B>*>) {
      return &bound_;
    } else {
      return nullptr;
    }
  }

 private:
  Bound bound_;
};

/// All of a layer's code is instantiated from here, so one `extern template` spares a file that work. Only
/// the kernels of built-in layers come with `options`.
template <class T, Backend B, class Bound, class... Options>
std::unique_ptr<AnyKernel> make_kernel(LayerSetup& setup, const Options&... options) {
  constexpr bool takes_bf16 = sizeof...(Options) > 0 && HasBf16Kernels<B, T> && !requires { Bound::only_fp32; };
  return std::unique_ptr<AnyKernel>(new KernelOf<T, B, Bound, takes_bf16>(setup, options...));
}

}  // namespace millrace::detail
