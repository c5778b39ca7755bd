#pragma once

#include <cstddef>
#include <memory>
#include <millrace/nn/losses/loss.hpp>
#include <millrace/nn/losses/targets.hpp>
#include <utility>

namespace millrace::detail {

/// Turns the gradient of a sum into that of the mean. If the loss is not finite, the gradient
/// becomes NaN, so the optimiser needs to check only the gradient.
template <class T>
struct DivideByWeight {
  const LossTotal* total;
  T* gradient;

  bool allows_wide_lanes() const { return wide_aligned(gradient); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    const double poison = total->sum - total->sum;  // NOLINT(misc-redundant-expression): 0, or NaN
    const double factor = (total->weight == 0 ? 0 : 1 / total->weight) + poison;
    lanes.store(gradient + site.index,
                lanes.load(gradient + site.index) * ValueOf<decltype(lanes)>(static_cast<T>(factor)));
  }
};

/// A loss's `Bound`, behind a virtual call.
template <class T, Backend B>
class LossKernel {
 public:
  LossKernel() = default;
  LossKernel(const LossKernel&) = delete;
  LossKernel& operator=(const LossKernel&) = delete;
  virtual ~LossKernel() = default;

  virtual void evaluate(const LossPass<T, B, void>& pass) = 0;
};

template <class T, Backend B, class Loss>
class LossKernelOf final : public LossKernel<T, B> {
 public:
  LossKernelOf(const Loss& loss, const B& backend) : bound_(checked_loss(loss), backend) {}

  void evaluate(const LossPass<T, B, void>& pass) override {
    using Target = typename BoundLoss<Loss, T, B>::Target;
    bound_.evaluate(LossPass<T, B, Target>{pass.backend, pass.rows, pass.width, pass.output,
                                           static_cast<const Target*>(pass.target), pass.gradient, pass.scratch,
                                           pass.total});
  }

 private:
  BoundLoss<Loss, T, B> bound_;
};

/// All of a loss's code is instantiated from here, so one `extern template` keeps a file from compiling any of it.
template <class T, Backend B, class Loss>
std::unique_ptr<LossKernel<T, B>> make_loss_kernel(const Loss& loss, const B& backend) {
  return std::unique_ptr<LossKernel<T, B>>(new LossKernelOf<T, B, Loss>(loss, backend));
}

/// The part of a `Criterion` that does not depend on the types of the loss and the targets.
template <class T, Backend B>
class CriterionCore {
 public:
  CriterionCore(const B& backend, std::unique_ptr<LossKernel<T, B>> loss, const TargetRules& rules);
  CriterionCore(CriterionCore&& other) noexcept;
  CriterionCore& operator=(CriterionCore&& other) noexcept;
  virtual ~CriterionCore();

  /// The loss of the last batch. It waits for the backend.
  LossTotal total() const { return total_.front(); }

  // The rest is internal.

  /// Gives the gradient of the mean loss. Targets on the device must have been through `convert` already.
  DeviceView<T> compare(const DeviceView<T>& output, const AnyView& targets);

  /// Checks and converts targets in host memory. The result lasts until the next call.
  const AnyView& convert(const Shape& output, const AnyView& targets) {
    host_targets_ = {};
    return host_targets_ = convert_targets(rules_, output, targets, host_memory_);
  }

  /// Makes `compare` return the gradient of the sum, not of the mean. Use this when a batch is processed in parts, and
  /// divide the accumulated gradient at the end.
  void use_sum() { of_sum_ = true; }

  const TargetRules& rules() const { return rules_; }
  const AnyView& host_targets() const { return host_targets_; }
  const void* device_targets() const { return device_targets_; }
  const LossTotal* total_on_device() const { return total_.data(); }

 private:
  B backend_;
  std::unique_ptr<LossKernel<T, B>> loss_;
  TargetRules rules_;
  HostMemory host_memory_;
  AnyView host_targets_;
  const void* device_targets_ = nullptr;  // of the last batch
  Buffer<std::byte, B> targets_;
  Buffer<T, B> gradient_;
  Buffer<T, B> scratch_;
  Buffer<LossTotal, B> total_;
  bool of_sum_ = false;
};

template <class T, Backend B>
CriterionCore<T, B>::CriterionCore(const B& backend, std::unique_ptr<LossKernel<T, B>> loss, const TargetRules& rules)
    : backend_(backend),
      loss_(std::move(loss)),
      rules_(rules),
      targets_(backend),
      gradient_(backend),
      scratch_(backend),
      total_(backend) {
  total_.assign(LossTotal{});
}

template <class T, Backend B>
CriterionCore<T, B>::CriterionCore(CriterionCore&& other) noexcept = default;

template <class T, Backend B>
CriterionCore<T, B>& CriterionCore<T, B>::operator=(CriterionCore&& other) noexcept = default;

template <class T, Backend B>
CriterionCore<T, B>::~CriterionCore() = default;

template <class T, Backend B>
DeviceView<T> CriterionCore<T, B>::compare(const DeviceView<T>& output, const AnyView& targets) {
  device_targets_ = targets.data;
  if (targets.on_device) {
    check_target_shape(rules_, output.shape, targets.shape);
  } else {
    const AnyView& converted = convert(output.shape, targets);
    device_targets_ = targets_.borrow({converted.address_of(0), converted.bytes()});
  }
  const Index width = output.shape.back();
  const Index rows = output.shape.elements() / width;
  T* gradient = gradient_.reserve(rows * width);
  loss_->evaluate(
      {backend_, rows, width, output.data, device_targets_, gradient, scratch_.reserve(2 * rows), total_.data()});
  if (!of_sum_) backend_.template for_each<T>(Grid::flat(rows * width), DivideByWeight<T>{total_.data(), gradient});
  return {gradient, output.shape};
}

}  // namespace millrace::detail
