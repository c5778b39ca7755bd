#pragma once

#include <cstddef>
#include <limits>
#include <millrace/backend/cuda/attention_trial.hpp>
#include <millrace/backend/cuda/context.hpp>
#include <optional>
#include <utility>

// Attention by cuDNN's flash attention engines. This code has run over the test double, but not on a GPU.
namespace millrace::detail::cuda {

/// cuDNN leaves the log sums of the padding undefined, and its backward pass may read them.
struct ClearPaddedLogSums {
  float* log_sums;
  PaddedRows rows;
  Index heads;

  MILLRACE_PORTABLE void operator()(Index i) const {
    if (i % rows.steps >= rows.length_of(i / rows.steps / heads)) log_sums[i] = 0;
  }
};

/// One pass of attention. `workspace` is the one that the unfused pass would have.
template <class B>
class FusedAttention {
 public:
  FusedAttention(B backend, Context& context, const Bf16Attention& attention, bool is_backward, float* workspace)
      : backend_(std::move(backend)),
        context_(context),
        attention_(attention),
        problem_(AttentionProblem::of(attention, is_backward)),
        workspace_(workspace) {}

  /// Queues the pass. If it cannot be fused, this gives false, and says why in a note.
  bool try_submit() const {
    const auto turn = context_.queue->turn();
    const Bf16Attention& a = attention_;
    if (a.dropout.rate > 0) return decline("cuDNN would draw other dropout masks than the other backends");
    if (!wide_aligned(a.projected, a.output, a.log_sums, a.output_gradient, a.projected_gradient, workspace_))
      return decline("its tensors are not aligned to 16 bytes");

    std::optional<AttentionTrial<B>> trial;
    const auto judge = [&](const ExecutionPlan& candidate) {
      if (!trial) trial.emplace(backend_, a, problem_.is_backward, workspace_);
      return trial->judge([&](const Bf16Attention& on) { return try_execute(candidate, on); },
                          context_.options.deterministic);
    };
    const AttentionPlans::Plan plan = context_.attention_plans.find(problem_, judge);
    if (plan) context_.queue->submit([pass = *this, plan] { pass.run(*plan); });
    return plan != nullptr;
  }

 private:
  bool decline(const char* reason) const {
    context_.attention_plans.note_unfused("attention", reason);
    return false;
  }

  /// The queue is eager while it runs an operation, so the calls to the backend from here launch at once.
  void run(const ExecutionPlan& plan) const {
    if (try_execute(plan, attention_)) return;
    decline("cuDNN refused a plan that it had run before");
    const BatchedAttention<float, Bfloat16, B> unfused(backend_, attention_, workspace_);
    problem_.is_backward ? unfused.backward() : unfused.forward();
  }

  bool try_execute(const ExecutionPlan& plan, const Bf16Attention& a) const {
    using enum AttentionTensor;
    alignas(16) const float factor = a.scale();
    alignas(16) const float unit = 1;
    alignas(16) const float hidden = -std::numeric_limits<float>::infinity();
    AttentionTensors tensors{};
    const auto at = [&](AttentionTensor which) -> const void*& { return tensors[static_cast<std::size_t>(which)]; };
    at(queries) = a.projected;
    at(keys) = a.projected + a.width();
    at(values) = a.projected + 2 * a.width();
    at(output) = a.output;
    at(log_sums) = a.log_sums;
    at(query_lengths) = at(key_lengths) = a.rows.lengths;
    at(scale) = &factor;
    at(one) = &unit;
    at(padding_score) = at(future_score) = &hidden;
    if (problem_.is_backward) {
      at(output_gradient) = a.output_gradient;
      at(query_gradient) = a.projected_gradient;
      at(key_gradient) = a.projected_gradient + a.width();
      at(value_gradient) = a.projected_gradient + 2 * a.width();
      at(query_sums) = workspace_;
      at(mean_slopes) = workspace_ + problem_.queries() * a.head_width;
    }
    if (!context_.cudnn.try_execute(plan, tensors)) return false;
    if (problem_.has_lengths && !problem_.is_backward)
      backend_.for_each_index(problem_.queries(), ClearPaddedLogSums{a.log_sums, a.rows, a.heads});
    return true;
  }

  B backend_;
  Context& context_;
  Bf16Attention attention_;
  AttentionProblem problem_;
  float* workspace_;
};

}  // namespace millrace::detail::cuda
