#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <millrace/backend/cuda/attention_problem.hpp>
#include <millrace/backend/cuda/cudnn.hpp>
#include <millrace/core/function_ref.hpp>
#include <string>
#include <utility>
#include <vector>

namespace millrace::detail::cuda {

/// How a plan did on test data.
enum class Verdict : std::uint8_t { passed, refused, wrong, unrepeatable };

/// The plan for each attention problem that a card has met, or the fact that there is none.
class AttentionPlans {
 public:
  using Plan = std::shared_ptr<const ExecutionPlan>;
  using Trial = FunctionRef<Verdict(const ExecutionPlan&)>;

  AttentionPlans(Queue& queue, Cudnn& cudnn) : queue_(queue), cudnn_(cudnn) {}

  /// Gives null if the problem cannot be fused. A new problem's plan must pass `trial` first.
  Plan find(const AttentionProblem& problem, Trial trial) {
    for (const auto& [known, plan] : known_) {
      if (known == problem) return plan;
    }
    return queue_.mode == Queue::Mode::eager ? add(problem, trial) : nullptr;
  }

  [[gnu::cold]] void note_unfused(const std::string& what, const std::string& reason) const {
    queue_.note(text(what, " is not fused, which is slower, because ", reason));
  }

 private:
  /// Each plan holds compiled kernels, and ever new lengths would otherwise add plans without bound.
  static constexpr std::size_t most_plans = 256;

  [[gnu::cold]] Plan add(const AttentionProblem& problem, Trial trial) {
    if (known_.size() == most_plans) {
      queue_.finish();
      queue_.retire_graphs();
      known_.clear();
    }
    Plan plan;
    try {
      plan = choose(problem, trial);
    } catch (const DeviceError& error) {
      note_unfused(text("the ", problem), error.what());
    }
    watch_for_exit();
    queue_.finish();  // throws if the error above was a fault of the card, and not a refusal
    return known_.emplace_back(problem, std::move(plan)).second;
  }

  Plan choose(const AttentionProblem& problem, Trial trial) {
    if (const std::string reason = obstacle_to(problem); !reason.empty()) fail<DeviceError>(reason);
    EngineSearch search(problem, cudnn_.target());
    while (auto plan = cudnn_.next_that_fits(search, problem)) {
      const Verdict verdict = trial(*plan);
      if (verdict == Verdict::passed) return std::make_shared<const ExecutionPlan>(std::move(*plan));
      if (verdict == Verdict::refused) continue;
      fail<DeviceError>("cuDNN's engine ", plan->engine().number,
                        verdict == Verdict::wrong ? " gave a wrong result" : " did not repeat its result",
                        " on test data");
    }
    fail<DeviceError>("cuDNN has no fitting engine");
  }

  /// NVIDIA's own frontend refuses these cases, or needs a workaround for them, even where cuDNN lists an engine.
  std::string obstacle_to(const AttentionProblem& problem) {
    if (cudnnGetVersion() < 91600) return "that needs cuDNN 9.16 or later";
    if (problem.head_width % 8 != 0) return "the head width is not a multiple of 8";
    if (problem.steps == 1) return "there is only one step";
    if (problem.is_backward && cudnn_.target().deterministic && queue_.gpu().capability >= 100)
      return "cuDNN's heuristics do not offer a deterministic engine for this card";
    return {};
  }

  Queue& queue_;
  Cudnn& cudnn_;
  std::vector<std::pair<AttentionProblem, Plan>> known_;
};

}  // namespace millrace::detail::cuda
