// The CUDA runtime's streams, events and graphs.

#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>

#include "runtime.hpp"

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): NVIDIA's names
struct CUgraph_st {
  std::vector<std::function<fake::Item(cudaStream_t)>> nodes;
};

struct CUgraphExec_st {
  CUgraph_st graph;
};

namespace {

struct Capture {
  CUgraph_st graph;
  bool ruined = false;
  std::set<cudaStream_t> unjoined{};  // the other streams that have work which the first has not waited for
  cudaStream_t origin = nullptr;
};

}  // namespace

struct CUstream_st {
  struct Waiting {
    fake::Item work;
    fake::Mark awaits{};
  };

  bool copies = false;  // large uploads, which only the backend's copy stream gets
  std::deque<Waiting> waiting{};
  std::size_t done = 0;
  std::size_t graphs_waiting = 0;
  std::weak_ptr<Capture> capture{};
};

struct CUevent_st {
  std::shared_ptr<double> milliseconds;  // null unless it is timed
  fake::Mark mark{};
  bool is_captured = false;
};

namespace fake {
namespace {

thread_local std::shared_ptr<Capture> own_capture;
bool libraries_are_gone = false;

std::deque<CUstream_st>& streams() {
  static auto* const made = new std::deque<CUstream_st>;
  return *made;
}

bool reached(const Mark& mark) { return mark.stream == nullptr || mark.stream->done >= mark.items; }

bool run_next(CUstream_st& stream) {
  if (const Item& work = stream.waiting.front().work; work && !work()) return false;
  stream.waiting.pop_front();
  ++stream.done;
  return true;
}

void run_copies_ahead() {
  if (!machine().copies_run_ahead) return;
  for (CUstream_st& stream : streams()) {
    while (stream.copies && !stream.waiting.empty() && reached(stream.waiting[0].awaits)) run_next(stream);
  }
}

void push(cudaStream_t stream, std::function<void()> work) {
  enqueue_made(stream, [work = std::move(work)](cudaStream_t /*stream*/) { return [work] { return work(), true; }; });
}

cudaError_t wait_for(const Mark& mark) {
  const Unlocked unlocked;
  if (!run_to(mark)) violation("the host waits for ever, for a card that waits for another rank");
  return cudaSuccess;
}

Wait kind_of_wait(const CUstream_st& waiter, const CUstream_st* awaited) {
  if (waiter.copies) return Wait::copy_for_compute;
  return awaited != nullptr && awaited->copies ? Wait::compute_for_copy : Wait::compute_for_compute;
}

}  // namespace

bool is_capturing() { return own_capture != nullptr; }
Mark end_of(cudaStream_t stream) { return {stream, stream->done + stream->waiting.size()}; }

void ruin_captures() {
  for (const CUstream_st& stream : streams()) {
    if (const auto capture = stream.capture.lock()) capture->ruined = true;
  }
}

bool run_to(const Mark& mark) {
  while (!reached(mark)) {
    if (!mark.stream->copies) run_copies_ahead();
    const Mark awaited = mark.stream->waiting.front().awaits;
    if (!(reached(awaited) ? run_next(*mark.stream) : run_to(awaited))) return false;
  }
  return true;
}

void run_all_streams() {
  const Unlocked unlocked;
  for (CUstream_st& stream : streams()) run_to(end_of(&stream));
}

void enqueue_made(cudaStream_t stream, std::function<Item(cudaStream_t)> make) {
  const auto own = turn();
  machine().callers.insert(std::this_thread::get_id());
  if (stream == nullptr) return violation("work on the default stream");
  const auto capture = stream->capture.lock();
  if (!capture && is_capturing()) violation("work escapes a capture, on another stream");
  if (!capture) return stream->waiting.push_back({make(stream)});
  capture->graph.nodes.push_back(std::move(make));
  if (stream != capture->origin) capture->unjoined.insert(stream);
}

void enqueue(cudaStream_t stream, std::function<void()> work) {
  const auto own = turn();
  machine().kernels_launched += is_capturing() ? 0 : 1;
  push(stream, std::move(work));
}

void Launcher::enqueue_kernel(cudaStream_t stream, std::function<void()> kernel) {
  enqueue(stream, [kernel = std::move(kernel)] { machine().run_kernel(kernel); });
}

void load_library() {
  std::atexit([] { libraries_are_gone = true; });
}

void destroy_library_handle() {
  if (libraries_are_gone) std::abort();
  const auto own = turn();
  ruin_captures();
}

}  // namespace fake

using fake::machine, fake::unsafe_call;

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  const auto turn = fake::turn();
  const auto valid = [=](const void* address, bool is_host) {
    return is_host ? fake::is_pinned(address, bytes) : fake::on_device(address, bytes);
  };
  const bool pageable = kind == cudaMemcpyDeviceToHost && !valid(to, true);  // slow, but allowed
  if (kind == cudaMemcpyHostToDevice) {
    machine().bytes_uploaded += bytes;
    stream->copies = stream->copies || bytes > millrace::detail::cuda::Uploads::small_size;
    if (fake::is_capturing()) fake::violation("an upload was frozen in a graph");
  }
  fake::push(stream, [=] {
    if (!valid(from, kind == cudaMemcpyHostToDevice) || !(pageable || valid(to, kind == cudaMemcpyDeviceToHost))) {
      return fake::violation("a copy met memory that is freed, too small or not pinned");
    }
    std::memcpy(to, from, bytes);
  });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  if (!fake::on_device(to, bytes)) return cudaErrorInvalidValue;
  return fake::push(stream, [=] { std::memset(to, value, bytes); }), cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const auto turn = fake::turn();
  *stream = &fake::streams().emplace_back();
  return unsafe_call("cudaStreamCreate");
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const auto turn = fake::turn();
  if (machine().ignored == fake::Wait::none) fake::wait_for(fake::end_of(stream));
  stream->done += std::exchange(stream->waiting, {}).size();
  return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  const auto turn = fake::turn();
  if (const cudaError_t status = unsafe_call("cudaStreamQuery")) return status;
  return stream->waiting.empty() ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const auto turn = fake::turn();
  if (const cudaError_t status = unsafe_call("cudaStreamSynchronize")) return status;
  ++machine().stream_waits;
  return fake::wait_for(fake::end_of(stream));
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return *event = new CUevent_st{(flags & cudaEventDisableTiming) == 0 ? std::make_shared<double>() : nullptr},
         cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, cudaSuccess; }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const auto turn = fake::turn();
  event->is_captured = !stream->capture.expired();
  if (event->milliseconds && event->is_captured) fake::violation("a timed event was recorded in a graph");
  if (event->milliseconds) fake::push(stream, [time = event->milliseconds] { *time = machine().milliseconds; });
  return event->mark = fake::end_of(stream), cudaSuccess;
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  if (flags != cudaEventRecordExternal) return cudaEventRecord(event, stream);
  const auto turn = fake::turn();
  if (stream->capture.expired()) return cudaErrorIllegalState;
  fake::enqueue_made(stream, [event](cudaStream_t runner) {  // Each launch of the graph records the event.
    event->mark = {runner, fake::end_of(runner).items + 1};
    return [time = event->milliseconds] { return *time = machine().milliseconds, true; };
  });
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  const auto turn = fake::turn();
  if (const cudaError_t status = unsafe_call("cudaEventQuery")) return status;
  return fake::reached(event->mark) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const auto turn = fake::turn();
  if (const cudaError_t status = unsafe_call("cudaEventSynchronize")) return status;
  if (fake::reached(event->mark) || (event->mark.stream->copies && machine().ignored == fake::Wait::host_for_copy)) {
    return cudaSuccess;
  }
  return fake::wait_for(event->mark);
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  const auto turn = fake::turn();
  if (!start->milliseconds || !end->milliseconds || start->mark.stream == nullptr)
    return cudaErrorInvalidResourceHandle;
  *milliseconds = static_cast<float>(0.125 + *end->milliseconds - *start->milliseconds);
  return fake::reached(start->mark) && fake::reached(end->mark) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const auto turn = fake::turn();
  if (event->is_captured) {  // a graph here runs its nodes in one row, so this only has to track its branches
    const auto capture = event->mark.stream->capture.lock();
    if (!capture) return cudaErrorCapturedEvent;
    stream->capture = capture;
    if (stream == capture->origin) capture->unjoined.erase(event->mark.stream);
  } else if (!stream->capture.expired()) {
    fake::violation("a graph waits for work outside it");
  } else if (machine().ignored != fake::kind_of_wait(*stream, event->mark.stream)) {
    stream->waiting.push_back({nullptr, event->mark});
  }
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  const auto turn = fake::turn();
  if (mode != cudaStreamCaptureModeThreadLocal) fake::violation("a capture that is not thread-local");
  if (const cudaError_t status = unsafe_call("cudaStreamBeginCapture")) return status;
  stream->capture = fake::own_capture =
      std::make_shared<Capture>(Capture{{}, machine().captures_to_ruin-- > 0, {}, stream});
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  const auto turn = fake::turn();
  return *status = stream->capture.expired() ? cudaStreamCaptureStatusNone : cudaStreamCaptureStatusActive, cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t /*stream*/, cudaGraph_t* graph) {
  if (machine().during_capture) machine().during_capture();
  const auto turn = fake::turn();
  const auto capture = std::exchange(fake::own_capture, nullptr);
  if (capture->ruined) return cudaErrorStreamCaptureInvalidated;
  if (!capture->unjoined.empty()) return cudaErrorStreamCaptureUnjoined;
  return *graph = new CUgraph_st(std::move(capture->graph)), cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* made, cudaGraph_t graph, unsigned long long /*flags*/) {
  return *made = new CUgraphExec_st{*graph}, cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return delete graph, cudaSuccess; }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return delete graph, cudaSuccess; }

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const auto turn = fake::turn();
  ++machine().graphs_launched;
  machine().most_behind = std::max(machine().most_behind, ++stream->graphs_waiting);
  for (const auto& node : executable->graph.nodes) fake::enqueue_made(stream, node);
  fake::push(stream, [stream] { --stream->graphs_waiting; });
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
