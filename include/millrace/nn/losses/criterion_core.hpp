#pragma once

#include <cstddef>
#include <memory>
#include <millrace/nn/losses/loss.hpp>
#include <millrace/nn/losses/targets.hpp>
#include <millrace/nn/peers.hpp>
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
                                           pass.total, pass.padding});
  }

 private:
  BoundLoss<Loss, T, B> bound_;
};

/// All of a loss's code is instantiated from here, so one `extern template` keeps a file from compiling any of it.
template <class T, Backend B, class Loss>
std::unique_ptr<LossKernel<T, B>> make_loss_kernel(const Loss& loss, const B& backend) {
  return std::unique_ptr<LossKernel<T, B>>(new LossKernelOf<T, B, Loss>(loss, backend));
}

template <class T, Backend B>
class CriterionCore;

/// One loss, or a list of losses for a network's several outputs. Each loss has a target of its own.
template <class T, Backend B>
class AnyCriterion {
 public:
  virtual ~AnyCriterion() = default;

  virtual std::size_t size() const = 0;
  virtual CriterionCore<T, B>& part(std::size_t position) = 0;

  /// The first of the model's outputs that a part compares.
  std::size_t first_output_of(std::size_t position) {
    std::size_t first = 0;
    for (std::size_t k = 0; k < position; ++k) first += part(k).rules().outputs;
    return first;
  }

  /// Gives the gradient of the mean loss for each output. Targets on the device must have been through `convert`.
  virtual DeviceViews<T> compare_all(const DeviceViews<T>& outputs, const AnyViews& targets) = 0;
  virtual const LossTotal* total_on_device() const = 0;

  /// Makes `compare_all` return the gradient of the sum, not of the mean. Use this when a batch is processed in parts,
  /// and divide the accumulated gradient at the end.
  virtual void use_sum() = 0;

  /// Shows a list of losses all the targets of a batch, before the batch is processed in parts. Each replica calls it,
  /// with no targets if it has no samples. `outputs` has shapes and lengths, but no data.
  virtual void preview(const DeviceViews<T>& /*outputs*/, const AnyViews& /*targets*/, Peers* /*peers*/) {}

 protected:
  AnyCriterion() = default;
  AnyCriterion(AnyCriterion&&) noexcept = default;
  AnyCriterion& operator=(AnyCriterion&&) noexcept = default;
};

/// The part of a `Criterion` with one loss that does not depend on the types of the loss and the targets.
template <class T, Backend B>
class CriterionCore : public AnyCriterion<T, B> {
 public:
  /// Internal.
  CriterionCore(const B& backend, std::unique_ptr<LossKernel<T, B>> loss, const TargetRules& rules);
  CriterionCore(CriterionCore&& other) noexcept;
  CriterionCore& operator=(CriterionCore&& other) noexcept;
  ~CriterionCore() override;

  /// The loss of the last batch. It waits for the backend.
  LossTotal total() const { return total_.front(); }

  // The rest is internal.

  std::size_t size() const final { return 1; }
  CriterionCore& part(std::size_t /*position*/) final { return *this; }
  DeviceViews<T> compare_all(const DeviceViews<T>& outputs, const AnyViews& targets) final {
    return compare(outputs.begin(), targets[0]);
  }
  const LossTotal* total_on_device() const final { return total_.data(); }
  void use_sum() final { of_sum_ = true; }

  /// `compare_all` for the outputs that this loss reads, which start at `outputs`.
  DeviceViews<T> compare(const DeviceView<T>* outputs, const AnyView& targets);

  /// Divides the last gradient by the weight of `divisor`, which is in the backend's memory.
  void divide_gradient(const LossTotal* divisor) const;

  /// Checks and converts targets in host memory. The result lasts until the next call.
  const AnyView& convert(const Shape& output, const AnyView& targets, const Length* output_lengths = nullptr) {
    host_targets_ = {};
    return host_targets_ = convert_targets(rules_, output, targets, host_memory_, output_lengths);
  }

  const TargetRules& rules() const { return rules_; }
  const AnyView& host_targets() const { return host_targets_; }
  const void* device_targets() const { return device_targets_; }

 private:
  B backend_;
  std::unique_ptr<LossKernel<T, B>> loss_;
  TargetRules rules_;
  HostMemory host_memory_;
  AnyView host_targets_;
  const void* device_targets_ = nullptr;  // of the last batch
  Buffer<std::byte, B> targets_;
  Buffer<Length, B> lengths_;
  Buffer<T, B> stacked_;  // the outputs, if the loss compares several
  Index gradient_size_ = 0;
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
      lengths_(backend),
      stacked_(backend),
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
DeviceViews<T> CriterionCore<T, B>::compare(const DeviceView<T>* outputs, const AnyView& targets) {
  const DeviceView<T>& output = outputs[0];
  device_targets_ = targets.data;
  if (targets.on_device) {
    if (output.lengths != nullptr || targets.lengths != nullptr) refuse_padded_device_targets();
    check_target_shape(rules_, output.shape, targets.shape);
  } else {
    const AnyView& converted = convert(output.shape, targets, output.lengths);
    device_targets_ = targets_.borrow({converted.address_of(0), converted.bytes()});
  }
  PaddedRows padding;
  if (output.lengths != nullptr) {
    if (!rules_.takes_lengths) {
      fail(
          "this loss cannot leave out the padding of sequences; use a batch size of 1, or see takes_lengths in "
          "docs/extending.md");
    }
    padding = {lengths_.borrow({output.lengths, to_size(output.shape[0])}), output.shape[1]};
  }
  const Index size = output.shape.elements();
  gradient_size_ = to_index(rules_.outputs) * size;
  T* gradient = gradient_.reserve(gradient_size_);
  DeviceViews<T> gradients;
  for (std::size_t k = 0; k < rules_.outputs; ++k) {
    if (outputs[k].shape != output.shape)
      fail<ShapeError>("this loss compares outputs of one shape, but gets ", output.shape, " and ", outputs[k].shape);
    if (rules_.outputs > 1)
      copy(backend_, outputs[k].data, stacked_.reserve(gradient_size_) + to_index(k) * size, size);
    gradients.push_back({gradient + to_index(k) * size, output.shape, output.lengths});
  }
  const Index width = output.shape.back();
  const Index rows = gradient_size_ / width;
  loss_->evaluate({backend_, rows, width, rules_.outputs > 1 ? stacked_.data() : output.data, device_targets_, gradient,
                   scratch_.reserve(2 * rows), total_.data(), padding});
  if (!of_sum_) divide_gradient(total_.data());
  return gradients;
}

template <class T, Backend B>
void CriterionCore<T, B>::divide_gradient(const LossTotal* divisor) const {
  backend_.template for_each<T>(Grid::flat(gradient_size_), DivideByWeight<T>{divisor, gradient_.data()});
}

}  // namespace millrace::detail
