#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <millrace/backend/parameters.hpp>
#include <millrace/optim/clipping.hpp>
#include <millrace/optim/update_kernel.hpp>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace millrace::detail {

/// The options that every update rule has.
struct RuleSettings {
  int moments;
  double learning_rate;
  double weight_decay;
};

/// The part of an `Optimizer` that does not depend on the type of its rule.
template <class T, Backend B>
class OptimizerCore {
 public:
  /// Internal.
  [[gnu::cold]] OptimizerCore(Parameters<T, B>& parameters, const RuleSettings& rule,
                              std::unique_ptr<UpdateKernel<T, B>> update, const Clipping& clipping);
  OptimizerCore(OptimizerCore&& other) noexcept;
  OptimizerCore& operator=(OptimizerCore&& other) noexcept;
  virtual ~OptimizerCore();

  /// Updates the parameters from their gradients, at `rate_factor` times the rule's learning rate.
  /// If the loss or a gradient is not finite, it changes nothing and throws `DivergenceError`.
  void step(double rate_factor = 1);

  /// The L2 norm of all the last step's gradients, before clipping.
  double gradient_norm() const { return outcome_.front().gradient_norm; }

  /// The number of updates so far. Set it when you restore the moments from a checkpoint of your own.
  std::uint64_t& steps() { return steps_; }

  /// All the moments, one after another, in the backend's memory.
  std::span<T> moments();

  /// These two copy moment 0 or 1 of the parameter `name` from and to the backend.
  Tensor<T> read_moment(int which, std::string_view name);
  void write_moment(int which, std::string_view name, const Tensor<T>& values);

  // The rest is internal.

  /// For each trained tensor, the number of steps that it sat out because it was frozen. Adam's bias correction goes by
  /// a tensor's own number of updates.
  std::vector<double> missed_steps() const { return missed_; }
  void set_missed_steps(std::vector<double> missed);

  /// Like `step`, but does not wait for the result. Once a step is refused because it is not finite, all later steps
  /// are refused too, until `diverge` is called. `loss` is a sum and a weight in the backend's memory, which are copied
  /// to the outcome. With `widens`, the gradients that the backward pass has staged are still to be widened.
  void submit(double rate_factor, const double* loss = nullptr, bool widens = false);

  /// Removes the last `refused_steps` steps from the step count, and throws `DivergenceError`.
  [[noreturn]] void diverge(std::size_t refused_steps);

  const StepOutcome* outcome_on_device() const { return outcome_.data(); }
  const RuleSettings& settings() const { return rule_; }

 private:
  /// Follows a change in the parameters' table. The state starts afresh at the first step, since a model may not be
  /// built before it, and if a `load` changes the layout. New rates leave the state as it is.
  [[gnu::cold]] void adopt(const ParameterTable& table);
  [[gnu::cold]] void describe_tensors(const ParameterTable& table);
  void count_missed(double steps);
  void measure_gradients(const double* loss, bool widens);
  T* moment_of(int which, std::string_view name);

  double limit(Clipping::Kind kind) const {
    return clipping_.kind == kind ? clipping_.limit : std::numeric_limits<double>::infinity();
  }

  Parameters<T, B>* parameters_;
  RuleSettings rule_;
  std::unique_ptr<UpdateKernel<T, B>> update_;
  Clipping clipping_;
  ParameterTable table_;
  std::uint64_t steps_ = 0;
  std::vector<double> missed_;
  std::vector<double> missed_by_cohort_;
  std::vector<std::uint64_t> cohort_steps_{1};
  std::vector<TensorRows<T>> host_tensors_;
  Buffer<T, B> moments_;
  Buffer<std::int32_t, B> tensor_of_row_;
  Buffer<TensorRows<T>, B> tensors_;
  Buffer<StepOutcome, B> outcome_;
};

template <class T, Backend B>
OptimizerCore<T, B>::OptimizerCore(Parameters<T, B>& parameters, const RuleSettings& rule,
                                   std::unique_ptr<UpdateKernel<T, B>> update, const Clipping& clipping)
    : parameters_(&parameters),
      rule_(rule),
      update_(std::move(update)),
      clipping_(clipping),
      moments_(parameters.backend()),
      tensor_of_row_(parameters.backend()),
      tensors_(parameters.backend()),
      outcome_(parameters.backend()) {
  const auto usable = [](double value) { return std::isfinite(value) && value >= 0; };
  check_option(usable(rule.learning_rate), "the learning rate", rule.learning_rate, "finite and not negative");
  check_option(usable(rule.weight_decay), "the weight decay", rule.weight_decay, "finite and not negative");
  update_->prepare(cohort_steps_, 0);  // This checks the rule's own options.
  outcome_.assign(StepOutcome{});
}

template <class T, Backend B>
OptimizerCore<T, B>::OptimizerCore(OptimizerCore&& other) noexcept = default;

template <class T, Backend B>
OptimizerCore<T, B>& OptimizerCore<T, B>::operator=(OptimizerCore&& other) noexcept = default;

template <class T, Backend B>
OptimizerCore<T, B>::~OptimizerCore() = default;

template <class T, Backend B>
void OptimizerCore<T, B>::step(double rate_factor) {
  submit(rate_factor);
  if (outcome_.front().refused) diverge(1);
}

template <class T, Backend B>
void OptimizerCore<T, B>::submit(double rate_factor, const double* loss, bool widens) {
  check_option(std::isfinite(rate_factor) && rate_factor >= 0, "the schedule's factor", rate_factor,
               "finite and not negative");
  const Parameters<T, B>& p = *parameters_;
  if (p.gradients() == nullptr) {
    fail(p.table().values_size() == 0 ? "the model has no parameters to train"
                                      : "there are no gradients to step with: run a backward pass first");
  }
  p.note_change();
  if (p.table() != table_) adopt(p.table());
  cohort_steps_.clear();
  for (const double missed : missed_by_cohort_)
    cohort_steps_.push_back(steps_ - std::min(steps_, static_cast<std::uint64_t>(missed)) + 1);
  update_->prepare(cohort_steps_, static_cast<T>(rule_.learning_rate * rate_factor));
  measure_gradients(loss, widens);
  Bfloat16* rounded = nullptr;
  if constexpr (HasBf16Kernels<B, T>) {
    rounded = p.rounded().data();
    p.rounded().note_update();
  } else {
    p.rounded().note_write();
  }
  update_->apply(p.backend(),
                 {outcome_.data(), tensor_of_row_.data(), tensors_.data(), static_cast<T>(limit(Clipping::Kind::value)),
                  p.master_values(), p.gradients(), moments_.data(), table_.values_size(), rounded,
                  p.master_statistics(), table_.statistics_size()});
  ++steps_;
  count_missed(1);
}

template <class T, Backend B>
void OptimizerCore<T, B>::diverge(std::size_t refused_steps) {
  steps_ -= refused_steps;
  count_missed(-static_cast<double>(refused_steps));
  outcome_.assign(StepOutcome{});
  fail<DivergenceError>("the loss or a gradient is not finite, so no update was made");
}

template <class T, Backend B>
std::span<T> OptimizerCore<T, B>::moments() {
  if (parameters_->table() != table_) adopt(parameters_->table());
  return {moments_.data(), to_size(rule_.moments * table_.values_size())};
}

template <class T, Backend B>
Tensor<T> OptimizerCore<T, B>::read_moment(int which, std::string_view name) {
  return download<T>(parameters_->backend(), {moment_of(which, name), parameters_->table().at(name).shape});
}

template <class T, Backend B>
void OptimizerCore<T, B>::write_moment(int which, std::string_view name, const Tensor<T>& values) {
  if (values.shape() != parameters_->table().at(name).shape)
    fail<ShapeError>("a moment of ", name, " cannot be ", values.shape());
  parameters_->backend().upload(moment_of(which, name), values.data(), values.size() * sizeof(T));
}

template <class T, Backend B>
T* OptimizerCore<T, B>::moment_of(int which, std::string_view name) {
  T* all = moments().data();
  const ParameterInfo& info = table_.at(name);
  if (which < 0 || which >= rule_.moments || !info.trained()) fail("the rule keeps no moment ", which, " for ", name);
  return all + which * table_.values_size() + info.offset;
}

template <class T, Backend B>
void OptimizerCore<T, B>::set_missed_steps(std::vector<double> missed) {
  adopt(parameters_->table());
  if (missed.size() != missed_.size()) return;
  missed_ = std::move(missed);
  describe_tensors(table_);
}

template <class T, Backend B>
void OptimizerCore<T, B>::count_missed(double steps) {
  for (std::size_t i = 0; i < missed_.size(); ++i) missed_[i] += host_tensors_[i].rate == 0 ? steps : 0;
}

template <class T, Backend B>
void OptimizerCore<T, B>::adopt(const ParameterTable& table) {
  if (std::none_of(table.begin(), table.end(),
                   [](const ParameterInfo& info) { return info.trained() && info.rate > 0; }))
    fail("every layer is frozen, so there is nothing to train");
  if (!table.has_layout_of(table_)) {
    const Index state = rule_.moments * table.values_size();
    fill(parameters_->backend(), moments_.reserve(state), state, T{});
    steps_ = 0;
    missed_.clear();
  }
  describe_tensors(table);
  table_ = table;
}

template <class T, Backend B>
void OptimizerCore<T, B>::describe_tensors(const ParameterTable& table) {
  std::vector<std::int32_t> tensor_of_row;
  host_tensors_.clear();
  missed_by_cohort_.clear();
  for (const ParameterInfo& info : table) {
    if (!info.trained()) continue;
    const std::size_t tensor = host_tensors_.size();
    if (missed_.size() == tensor) missed_.push_back(0);
    const auto cohort =
        std::find(missed_by_cohort_.begin(), missed_by_cohort_.end(), missed_[tensor]) - missed_by_cohort_.begin();
    if (cohort == std::ssize(missed_by_cohort_)) missed_by_cohort_.push_back(missed_[tensor]);
    const Index end = divide_up(info.offset + info.shape.elements(), Grid::flat_width);
    tensor_of_row.resize(to_size(end), static_cast<std::int32_t>(tensor));
    const double decay = info.kind == ParameterKind::weight ? rule_.weight_decay : 0;
    host_tensors_.push_back({{info.offset / Grid::flat_width, end},
                             static_cast<T>(decay),
                             1,
                             static_cast<T>(info.rate),
                             static_cast<std::int32_t>(cohort)});
  }
  tensor_of_row_.assign(tensor_of_row);
  tensors_.assign(host_tensors_);
}

template <class T, Backend B>
void OptimizerCore<T, B>::measure_gradients(const double* loss, bool widens) {
  const B& backend = parameters_->backend();
  T* gradients = parameters_->gradients();
  const bool has_frozen = std::any_of(host_tensors_.begin(), host_tensors_.end(),
                                      [](const TensorRows<T>& tensor) { return tensor.rate == 0; });
  const MeasureGradients<T, HasBf16Kernels<B, T>> measure{gradients, tensor_of_row_.data(),
                                                          has_frozen ? tensors_.data() : nullptr,
                                                          widens ? parameters_->staging().staged() : StagedGradients{}};
  backend.template reduce<T>(Grid::flat(table_.values_size()), measure,
                             JudgeStep{outcome_.data(), limit(Clipping::Kind::global_norm), loss});
  for (std::size_t i = 0; clipping_.kind == Clipping::Kind::tensor_norm && i < host_tensors_.size(); ++i) {
    const Interval rows = host_tensors_[i].rows;
    backend.template reduce<T>(Grid::flat(rows.size() * Grid::flat_width),
                               SumSquares<T>{gradients + rows.begin * Grid::flat_width},
                               SetTensorClip<T>{tensors_.data() + i, clipping_.limit});
  }
}

}  // namespace millrace::detail
