#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <millrace/backend/cuda/capture.hpp>
#include <millrace/backend/cuda/context.hpp>
#include <millrace/core/function_ref.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace millrace::detail::cuda {

/// The card's `StepQueue`. A step runs eagerly until it has once run without allocating or waiting. The next step with
/// the same key is captured as a graph. From then on the host only uploads, and the graph does the rest.
class Steps {
 public:
  static constexpr std::size_t capacity = 4;

  explicit Steps(std::shared_ptr<Context> context) : context_(std::move(context)) {}
  Steps(Steps&&) noexcept = default;
  Steps& operator=(Steps&&) = delete;

  ~Steps() {
    if (context_ && waiting() > 0) cudaEventSynchronize(slots_[(submitted_ - 1) % capacity].arrived.get());
  }

  void submit(std::uint64_t key, FunctionRef<void()> work, const void* result, std::size_t bytes) {
    if (waiting() == capacity || bytes > largest_result) fail("the GPU has no room for the result of another step");
    Queue& queue = *context_->queue;
    const auto turn = queue.turn();
    Slot& slot = slots_[submitted_ % capacity];
    const std::uint64_t upheavals = queue.upheavals();
    const bool is_timed = std::exchange(times_next_, false) && !timed_step_;
    if (is_timed) timer_.clear();
    run(recording_for(key), work, slot.started, is_timed);
    if (is_timed && queue.upheavals() == upheavals) timed_step_ = submitted_;  // or else the card waited for the host
    copy_async(slot.result.get(), result, bytes, cudaMemcpyDeviceToHost, queue.stream());
    record(slot.arrived, queue.stream());
    slot.bytes = bytes;
    ++submitted_;
    queue.free_put_off();
  }

  std::size_t waiting() const { return submitted_ - collected_; }

  bool collect(void* host, bool wait) {
    if (waiting() == 0) return false;
    const auto turn = context_->queue->turn();
    const Slot& slot = slots_[collected_ % capacity];
    if (!wait && cudaEventQuery(slot.arrived.get()) == cudaErrorNotReady) {
      cudaGetLastError();
      return false;
    }
    context_->queue->wait_for(slot.arrived);
    usage_ = {usage_.busy_seconds + seconds_between(slot.started, slot.arrived), context_->queue->memory_in_use()};
    std::memcpy(host, slot.result.get(), slot.bytes);
    if (timed_step_ == collected_) {
      times_ = timer_.read();
      timed_step_.reset();
    }
    ++collected_;
    return true;
  }

  std::optional<DeviceUsage> usage() const { return usage_; }

  /// These two are described at `TimesSteps`. A timed step is captured with its events, as a graph that runs once.
  void time_next_step() { times_next_ = true; }
  const std::vector<TimedWork>& times() const { return times_; }

 private:
  static constexpr std::size_t largest_result = 256;
  static constexpr std::size_t most_recordings = 32;  // enough for the padded lengths of sequences
  static constexpr int most_failed_captures = 3;      // a capture is retried, as another thread may have broken it

  struct Slot {
    Event started = make_event(cudaEventDefault);
    Event arrived = make_event(cudaEventDefault);
    Pinned result = make_pinned(largest_result);
    std::size_t bytes = 0;
  };

  struct Recording {
    std::uint64_t key;
    std::optional<std::uint64_t> steady_at{};  // `Queue::moves()` after the last eager run, if it was capturable
    std::shared_ptr<GraphExec> graph{};
    Index capture = 0;  // the number of the capture that made the graph, from 1; 0 if there is none to replay
    int failed_captures = 0;

    void drop_graph() {
      graph = nullptr;
      capture = 0;
    }
  };

  Recording& recording_for(std::uint64_t key) {
    for (Recording& recording : recordings_) {
      if (recording.key == key) return recording;
    }
    if (recordings_.size() == most_recordings) recordings_.erase(recordings_.begin());
    return recordings_.emplace_back(Recording{key});
  }

  Ranks* ranks() const { return context_->queue->step_is_shared ? context_->queue->ranks : nullptr; }

  /// Returns the minimum and the maximum of `value` over the ranks that share the step. It also checks
  /// that no rank has failed.
  std::pair<Index, Index> range_of(Index value) const {
    return ranks() != nullptr ? ranks()->range_of(value) : std::pair(value, value);
  }

  /// NCCL needs all ranks to run a step in the same way: eagerly, or by graphs that they captured together.
  void run(Recording& recording, FunctionRef<void()> work, const Event& started, bool is_timed) {
    Queue& queue = *context_->queue;
    const bool is_steady = recording.steady_at == queue.moves() && recording.failed_captures < most_failed_captures;
    if (is_timed) recording.capture = 0;
    const auto [oldest, newest] = range_of(is_steady ? recording.capture : -1);
    if (oldest < 0) {
      record(started, queue.stream());
      return run_eagerly(recording, work, is_timed);
    }
    const bool replays = oldest > 0 && oldest == newest;
    run_in(replays ? Queue::Mode::replaying : Queue::Mode::recording, work, is_timed);
    const std::vector<std::function<void()>> operations = queue.take_recorded();
    const auto launch_all = [&] {
      for (const auto& operation : operations) operation();
    };
    range_of(0);  // a barrier, so that no card starts to wait for a rank whose host code has thrown
    if (!replays) try_capture(recording, launch_all);
    if (is_timed) recording.capture = 0;
    record(started, queue.stream());
    if (!recording.graph) return launch_all();
    check(cudaGraphLaunch(recording.graph->get(), queue.stream()), "replay a step");
    range_of(0);  // a barrier, so that no `cudaFree` waits for a graph that another thread has yet to launch
  }

  void run_eagerly(Recording& recording, FunctionRef<void()> work, bool is_timed) {
    recording.drop_graph();
    recording.steady_at.reset();
    const std::uint64_t upheavals = context_->queue->upheavals();
    run_in(Queue::Mode::eager, work, is_timed);
    if (context_->queue->upheavals() == upheavals && context_->options.graphs)
      recording.steady_at = context_->queue->moves();
  }

  void run_in(Queue::Mode mode, FunctionRef<void()> work, bool is_timed) {
    const auto leave = [&] {
      context_->queue->mode = Queue::Mode::eager;
      context_->timer = nullptr;
      context_->uploads.end_step();
    };
    context_->queue->mode = mode;
    context_->timer = is_timed ? &timer_ : nullptr;
    if (context_->options.graphs) context_->uploads.begin_step();
    try {
      work();
    } catch (...) {
      leave();
      context_->queue->take_recorded();
      throw;
    }
    leave();
  }

  [[gnu::cold]] void try_capture(Recording& recording, FunctionRef<void()> launch_all) {
    recording.capture = ++captures_;
    try {
      recording.graph = std::make_shared<GraphExec>(capture(context_->queue->stream(), launch_all));
      if (ranks() != nullptr) ranks()->list_graph(recording.graph);
    } catch (const DeviceError& error) {
      context_->queue->note(text("a step ran without a CUDA graph, which is slower, because ", error.what()));
      recording.drop_graph();
    }
    if (range_of(recording.capture).first > 0) return;
    recording.drop_graph();
    ++recording.failed_captures;
  }

  std::shared_ptr<Context> context_;
  std::array<Slot, capacity> slots_;
  StepTimer timer_;
  std::vector<Recording> recordings_;
  Index captures_ = 0;
  std::size_t submitted_ = 0;
  std::size_t collected_ = 0;
  DeviceUsage usage_;
  bool times_next_ = false;
  std::optional<std::size_t> timed_step_;  // the number of a timed step that has not been collected yet
  std::vector<TimedWork> times_;
};

}  // namespace millrace::detail::cuda
