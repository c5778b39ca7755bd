#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <millrace/backend/cuda/attention_graph.hpp>
#include <millrace/backend/cuda/convolution_graph.hpp>
#include <millrace/backend/cuda/execution_plan.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace millrace::detail::cuda {

/// The card to plan for, given by a cuDNN handle if the card is open, or else by a description.
struct PlanTarget {
  cudnnHandle_t handle = nullptr;
  const Descriptor* description = nullptr;
  bool deterministic = true;
};

/// Goes through a problem's engines in the order of cuDNN's heuristics, and skips the engines that lack the requested
/// precision or determinism.
class EngineSearch {
 public:
  [[gnu::cold]] EngineSearch(const ConvolutionProblem& problem, const PlanTarget& target)
      : EngineSearch(std::make_shared<const ConvolutionGraph>(problem, target.handle), target) {}

  [[gnu::cold]] EngineSearch(const AttentionProblem& problem, const PlanTarget& target)
      : EngineSearch(std::make_shared<const AttentionGraph>(problem, target.handle, target.deterministic), target) {}

  /// Returns the next engine with the requested precision and determinism. `build` may still fail for that engine.
  [[gnu::cold]] std::optional<Engine> next_engine() {
    for (; next_ < std::ssize(configurations_); ++next_) {
      const Descriptor engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
      std::array<cudnnBackendDescriptor_t, 1> handle{engine.get()};
      configurations_[to_size(next_)].read<cudnnBackendDescriptor_t>(CUDNN_ATTR_ENGINECFG_ENGINE, handle);
      // Engine 0 is cuDNN's plain kernel, which takes any problem.
      const std::int64_t number = engine.read_number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX);
      const bool is_last_resort = number == 0 || next_ >= recommended_;
      if (is_last_resort && !graph_->rules().allows_last_resort) continue;
      if (is_ready_made_or_needed(engine) && keeps_promises(engine)) return Engine{next_++, number, is_last_resort};
    }
    return std::nullopt;
  }

  /// Returns the plan of the next engine that builds. At the end of the list, it throws if no engine built and cuDNN
  /// reported a broken installation or a lack of memory.
  [[gnu::cold]] std::optional<ExecutionPlan> next_plan() {
    while (const std::optional<Engine> engine = next_engine()) {
      if (auto plan = build(*engine)) return plan;
    }
    if (!has_built_) check(trouble_, text("plan ", graph_->subject()).c_str());
    return std::nullopt;
  }

  /// Call this at most once for each engine that `next_engine` returned.
  [[gnu::cold]] std::optional<ExecutionPlan> build(const Engine& engine) {
    // The attribute for the handle is deprecated, but cuDNN 9.10 and before need it.
    constexpr auto handle_attribute =
        static_cast<cudnnBackendAttributeName_t>(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG - 1);
    Descriptor& configuration = configurations_[to_size(engine.rank)];
    Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration.get());
    if (target_.handle != nullptr) plan.set(handle_attribute, target_.handle);
    if (target_.description != nullptr) plan.set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, target_.description->get());
    if (!plan.try_finalize(trouble_)) return std::nullopt;
    has_built_ = true;
    return ExecutionPlan(graph_, std::move(configuration), std::move(plan), engine);
  }

 private:
  EngineSearch(std::shared_ptr<const OperationGraph> graph, const PlanTarget& target)
      : graph_(std::move(graph)), target_(target) {
    if (!graph_->descriptor().try_finalize(trouble_)) return;
    list(CUDNN_HEUR_MODE_A);
    recommended_ = std::ssize(configurations_);
    list(CUDNN_HEUR_MODE_FALLBACK);
  }

  void list(cudnnBackendHeurMode_t mode) {
    const Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph_->descriptor().get());
    heuristics.set(CUDNN_ATTR_ENGINEHEUR_MODE, mode);
    if (target_.description != nullptr) heuristics.set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, target_.description->get());
    std::int64_t count = 0;
    if (!heuristics.try_finalize(trouble_) ||
        cudnnBackendGetAttribute(heuristics.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0,
                                 &count, nullptr) != CUDNN_STATUS_SUCCESS ||
        count == 0) {
      return;
    }
    std::vector<cudnnBackendDescriptor_t> handles(to_size(count));
    for (auto& handle : handles) handle = configurations_.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).get();
    const Index unfilled = count - std::ssize(heuristics.read(CUDNN_ATTR_ENGINEHEUR_RESULTS, std::span(handles)));
    configurations_.erase(configurations_.end() - unfilled, configurations_.end());
  }

  bool is_ready_made_or_needed(const Descriptor& engine) const {
    if (graph_->rules().allows_run_time_compilation) return true;
    std::array<cudnnBackendBehaviorNote_t, 32> room{};
    const auto notes = engine.read<cudnnBackendBehaviorNote_t>(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, room);
    return std::find(notes.begin(), notes.end(), CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) == notes.end();
  }

  bool keeps_promises(const Descriptor& engine) const {
    std::array<cudnnBackendNumericalNote_t, 32> room{};
    const auto notes = engine.read<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, room);
    return std::none_of(notes.begin(), notes.end(), [&](cudnnBackendNumericalNote_t note) {
      switch (note) {
        case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC:
          return target_.deterministic;
        case CUDNN_NUMERICAL_NOTE_TENSOR_CORE:
        case CUDNN_NUMERICAL_NOTE_FFT:
        case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13:
          return !graph_->rules().allows_rounding;
        default:
          return note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
                 note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION;
      }
    });
  }

  std::shared_ptr<const OperationGraph> graph_;
  PlanTarget target_;
  std::vector<Descriptor> configurations_;
  Index recommended_ = 0;  // the number of recommended engines; the rest are from cuDNN's fallback list
  Index next_ = 0;
  bool has_built_ = false;
  cudnnStatus_t trouble_ = CUDNN_STATUS_SUCCESS;
};

}  // namespace millrace::detail::cuda
