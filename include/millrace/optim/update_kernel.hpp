#pragma once

#include <cstdint>
#include <memory>
#include <millrace/backend/buffer.hpp>
#include <millrace/optim/update_functors.hpp>
#include <span>
#include <utility>
#include <vector>

namespace millrace::detail {

/// An update rule, behind virtual calls.
template <class T, Backend B>
class UpdateKernel {
 public:
  UpdateKernel() = default;
  UpdateKernel(const UpdateKernel&) = delete;
  UpdateKernel& operator=(const UpdateKernel&) = delete;
  virtual ~UpdateKernel() = default;

  /// Uploads the rule's coefficients for the step that each cohort of tensors is at, counted from 1.
  virtual void prepare(std::span<const std::uint64_t> steps, T learning_rate) = 0;

  virtual void apply(const B& backend, const UpdateArrays<T>& arrays) const = 0;
};

template <class T, Backend B, class Rule>
class UpdateKernelOf final : public UpdateKernel<T, B> {
  using Coefficients = decltype(std::declval<const Rule&>().template coefficients<T>(1));

 public:
  UpdateKernelOf(Rule rule, const B& backend) : rule_(std::move(rule)), settings_(backend) {}

  void prepare(std::span<const std::uint64_t> steps, T learning_rate) override {
    on_host_.clear();
    for (const std::uint64_t step : steps) on_host_.push_back({rule_.template coefficients<T>(step), learning_rate});
    settings_.assign(on_host_);
  }

  void apply(const B& backend, const UpdateArrays<T>& arrays) const override {
    backend.template for_each<T>(
        Grid::flat(arrays.size + arrays.statistics_size),
        ApplyUpdate<T, Coefficients, Rule::moments, HasBf16Kernels<B, T>>{settings_.data(), arrays});
  }

 private:
  Rule rule_;
  std::vector<StepSettings<T, Coefficients>> on_host_;
  Buffer<StepSettings<T, Coefficients>, B> settings_;
};

/// All of a rule's code is instantiated from here, so one `extern template` keeps a file from compiling any of it.
template <class T, Backend B, class Rule>
std::unique_ptr<UpdateKernel<T, B>> make_update_kernel(const Rule& rule, const B& backend) {
  return std::unique_ptr<UpdateKernel<T, B>>(new UpdateKernelOf<T, B, Rule>(rule, backend));
}

}  // namespace millrace::detail
