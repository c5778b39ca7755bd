#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <limits>
#include <list>
#include <memory>
#include <millrace/backend/cuda/capture.hpp>
#include <millrace/backend/cuda/device_memory.hpp>
#include <millrace/backend/cuda/engine_picks.hpp>
#include <millrace/backend/cuda/engine_search.hpp>
#include <millrace/backend/cuda/options.hpp>
#include <optional>
#include <span>
#include <string>
#include <utility>

namespace millrace::detail::cuda {

/// The workspace may take an eighth of the free memory. That is rounded down to a power of two, so that small changes
/// in what is free do not change the engines.
inline std::size_t workspace_limit_for(std::size_t free_bytes) { return std::bit_floor(free_bytes / 8); }

/// cuDNN on a queue's stream, with the engine chosen for each convolution. cuDNN is initialised on first use.
class Cudnn {
 public:
  Cudnn(std::shared_ptr<Queue> queue, const CudaOptions& options)
      : queue_(std::move(queue)),
        deterministic_(options.deterministic),
        timed_engines_(options.timed_engines),
        workspace_limit_(workspace_limit_for(queue_->memory_free())) {}

  /// The most that the workspace takes, unless the memory that is free now is used up first.
  std::size_t workspace_bound() const { return std::min(workspace_limit_, workspace_limit_for(queue_->memory_free())); }

  /// Runs a convolution, or gives false if cuDNN has no engine for it.
  bool convolve(const ConvolutionProblem& problem, const ConvolutionTensors& tensors) {
    const auto known = std::find_if(known_.begin(), known_.end(), [&](const Known& k) { return k.problem == problem; });
    if (known == known_.end()) return run_first(problem, tensors);
    if (known->plan && !try_execute(*known->plan, tensors))
      fail<DeviceError>("cuDNN refused the ", problem, ", which it had run before");
    return known->plan.has_value();
  }

  void stop_timing() {
    if (std::exchange(timed_engines_, 0) <= 1) return;
    queue_->note("replicas do not time cuDNN's engines, because a checkpoint could not keep each replica's picks");
    picks_.by_problem.clear();
    forget_plans();
  }

  /// The chosen engines, as text. The text is empty until a convolution has run.
  std::string picks() const { return picks_.by_problem.empty() ? std::string() : to_string(picks_); }

  [[gnu::cold]] void use_picks(const std::string& lines) {
    if (lines.empty()) return;
    EnginePicks saved = EnginePicks::parse(lines);
    if (saved.platform != picks_.platform) {
      return queue_->note(text("the checkpoint's engines are for ", saved.platform,
                               ", so the resumed run may differ in its last bits"));
    }
    picks_ = std::move(saved);
    forget_plans();
  }

  /// Starts cuDNN if need be.
  PlanTarget target() {
    if (!handle_) start();
    return {handle_.get(), nullptr, deterministic_};
  }

  /// Returns the search's next plan whose workspace there is room for.
  std::optional<ExecutionPlan> next_that_fits(EngineSearch& search, const auto& problem) {
    const std::size_t limit = std::min(workspace_limit_, workspace_at_hand());
    bool has_noted = false;
    while (auto plan = search.next_plan()) {
      if (plan->workspace_bytes() <= limit) return plan;
      if (std::exchange(has_noted, true)) continue;
      queue_->note(text("the ", problem, " passes over an engine that needs ", byte_size(plan->workspace_bytes()),
                        " of workspace; the free memory allows ", byte_size(limit)));
    }
    return std::nullopt;
  }

  bool try_execute(const ExecutionPlan& plan, std::span<const void* const> tensors) {
    return plan.try_execute(handle_.get(), tensors, workspace_.reserve(queue_, plan.workspace_bytes()));
  }

 private:
  struct Known {
    ConvolutionProblem problem;
    std::optional<ExecutionPlan> plan;
  };

  /// Limits the cache of plans, which would otherwise grow without bound if the image size keeps changing.
  static constexpr std::size_t most_plans = 4096;

  /// PyTorch works around these faults in its pull requests 163581 and 167024. Which shapes they affect is not known.
  static bool is_reported_faulty(const ConvolutionProblem& problem) {
    return problem.geometry.is_volumetric() && problem.precision != Precision::fp32 && !problem.is_double &&
           cudnnGetVersion() >= 90800 && cudnnGetVersion() < 91600;
  }

  /// Leaves half of the free memory for the step's later allocations.
  std::size_t workspace_at_hand() const { return workspace_.size() + queue_->memory_free() / 2; }

  [[gnu::cold]] bool run_first(const ConvolutionProblem& problem, const ConvolutionTensors& tensors) {
    if (known_.size() == most_plans) {
      picks_.by_problem.clear();
      forget_plans();
    }
    std::optional<ExecutionPlan> plan = run_chosen(problem, tensors);
    watch_for_exit();
    if (plan && problem.has_relu() && !lets_nans_through(*plan, problem, tensors)) {
      queue_->note("some ReLUs take a pass of their own, because cuDNN's fused ReLU would hide a NaN");
      plan.reset();
    }

    picks_.by_problem[to_string(problem)] = plan ? plan->engine() : EnginePicks::none;
    if (plan && plan->engine().is_last_resort)
      queue_->note(
          text("the ", problem, " runs on cuDNN's last-resort engine ", plan->engine().number, ", which is slow"));
    if (!plan && problem.fusion == Fusion::none)
      queue_->note(text("the ", problem, " has no fitting cuDNN engine, and runs on a slow plain kernel"));
    if (plan && is_reported_faulty(problem)) {
      queue_->note(
          "cuDNN 9.8 to 9.15 are reported to give wrong results for some 3-D convolutions in tf32 and bf16; install "
          "cuDNN 9.16 or later, or use fp32");
    }
    return known_.emplace_back(Known{problem, std::move(plan)}).plan.has_value();
  }

  /// Runs the engine that the checkpoint names, or else the fastest by timing, or else the heuristics' first choice.
  std::optional<ExecutionPlan> run_chosen(const ConvolutionProblem& problem, const ConvolutionTensors& tensors) {
    if (const auto pick = picks_.by_problem.find(to_string(problem)); pick != picks_.by_problem.end()) {
      if (pick->second.rank == EnginePicks::none.rank) return std::nullopt;
      if (auto plan = run_pick(pick->second, problem, tensors)) return plan;
    }
    if (timed_engines_ > 1) {
      if (auto plan = run_fastest(problem, tensors)) return plan;
    }
    return run_first_that_works(problem, tensors);
  }

  std::optional<ExecutionPlan> run_pick(const Engine& pick, const ConvolutionProblem& problem,
                                        const ConvolutionTensors& tensors) {
    EngineSearch search(problem, target());
    while (const std::optional<Engine> engine = search.next_engine()) {
      if (engine->rank != pick.rank || engine->number != pick.number) continue;
      auto plan = search.build(*engine);
      if (plan && plan->workspace_bytes() <= workspace_at_hand() && try_execute(*plan, tensors)) return plan;
    }
    queue_->note(text("the ", problem, " cannot have the checkpoint's engine, so the run may differ in its last bits"));
    return std::nullopt;
  }

  /// A plan that builds can still refuse its first execution.
  std::optional<ExecutionPlan> run_first_that_works(const ConvolutionProblem& problem,
                                                    const ConvolutionTensors& tensors) {
    EngineSearch search(problem, target());
    while (auto plan = next_that_fits(search, problem)) {
      if (try_execute(*plan, tensors)) return plan;
    }
    return std::nullopt;
  }

  /// The timing runs write to a temporary buffer, because the real result may hold a sum that is being accumulated.
  std::optional<ExecutionPlan> run_fastest(const ConvolutionProblem& problem, const ConvolutionTensors& tensors) {
    const auto unknown = static_cast<std::size_t>(problem.unknown);
    const std::size_t bytes = to_size(problem.sizes()[unknown]) * (problem.is_double ? sizeof(double) : sizeof(float));
    if (bytes > queue_->memory_free() / 2) {
      queue_->note(text("there is too little free memory to time the engines for the ", problem));
      return std::nullopt;
    }
    const DeviceMemory result(queue_, bytes);
    ConvolutionTensors trial = tensors;
    trial[unknown] = result.data();

    EngineSearch search(problem, target());
    std::optional<ExecutionPlan> fastest;
    double least_seconds = std::numeric_limits<double>::infinity();
    for (int tried = 0; tried < timed_engines_; ++tried) {
      auto plan = next_that_fits(search, problem);
      if (!plan) break;
      if (!try_execute(*plan, trial)) continue;
      if (const double seconds = seconds_for(*plan, trial); seconds < least_seconds) {
        least_seconds = seconds;
        fastest = std::move(plan);
      }
    }
    if (fastest && !try_execute(*fastest, tensors)) return std::nullopt;
    return fastest;
  }

  /// A fused ReLU that turned a NaN into 0 would hide the NaN, and cuDNN does not say which engines do that. So this
  /// function runs the plan with a bias of NaNs, and then runs the real convolution again.
  bool lets_nans_through(const ExecutionPlan& plan, const ConvolutionProblem& problem,
                         const ConvolutionTensors& tensors) {
    const auto [input, weights, output, bias, residual] = tensors;
    const DeviceMemory nans(queue_, to_size(problem.geometry.filters) * sizeof(float));
    check(cudaMemsetAsync(nans.data(), 0xFF, nans.size(), queue_->stream()), "fill memory");
    const bool in_bf16 = problem.precision == Precision::bf16;
    float first = 0;
    Bfloat16 first_in_bf16{};
    try_execute(plan, ConvolutionTensors{input, weights, output, nans.data(), residual});
    copy_async(in_bf16 ? static_cast<void*>(&first_in_bf16) : &first, output,
               in_bf16 ? sizeof(Bfloat16) : sizeof(float), cudaMemcpyDeviceToHost, queue_->stream());
    queue_->finish();
    return std::isnan(in_bf16 ? static_cast<float>(first_in_bf16) : first) && try_execute(plan, tensors);
  }

  double seconds_for(const ExecutionPlan& plan, const ConvolutionTensors& tensors) {
    constexpr int repeats = 8;
    const Event start = make_event(cudaEventDefault);
    const Event end = make_event(cudaEventDefault);
    record(start, queue_->stream());
    for (int i = 0; i < repeats; ++i) try_execute(plan, tensors);
    record(end, queue_->stream());
    wait_on_host(end);
    return seconds_between(start, end);
  }

  void start() {
    cudnnHandle_t handle = nullptr;
    check(cudnnCreate(&handle), "start");
    handle_.reset(handle);
    check(cudnnSetStream(handle, queue_->stream()), "take a stream");
  }

  void forget_plans() {
    queue_->finish();
    queue_->retire_graphs();
    known_.clear();
  }

  std::shared_ptr<Queue> queue_;
  bool deterministic_;
  int timed_engines_;
  std::size_t workspace_limit_;  // computed from the memory that was free when the card was opened
  EnginePicks picks_{text(queue_->gpu().name, " with cuDNN ", cudnnGetVersion())};
  DeviceMemory workspace_;
  Owned<cudnnHandle_t, destroy_between_captures<cudnnDestroy, cudnnContext>> handle_;
  std::list<Known> known_;
};

}  // namespace millrace::detail::cuda
