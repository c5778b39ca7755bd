#include <doctest/doctest.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>

#include "machine.hpp"

using Work = std::function<void()>;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): CUDA's names
struct CUgraph_st {
  std::vector<Work> nodes;
};

struct CUgraphExec_st {
  std::shared_ptr<const CUgraph_st> graph;
};

struct CUstream_st {
  /// A place in a stream, which has been reached once that many items have run.
  struct Mark {
    CUstream_st* stream = nullptr;
    std::size_t items = 0;

    bool reached() const { return stream == nullptr || stream->done >= items; }
  };

  struct Item {
    Work work;
    Mark awaits{};
  };

  bool copies = false;  // the backend makes its compute stream first, and its copy stream second
  std::deque<Item> waiting{};
  std::size_t done = 0;
  std::size_t graphs_waiting = 0;
};

struct CUevent_st {
  bool timed;
  CUstream_st::Mark mark{};
};

namespace fake {
namespace {

thread_local int current = 0;

constexpr std::size_t arena_size = std::size_t{16} << 30U;

struct State {
  Machine machine;
  std::byte* arena = static_cast<std::byte*>(
      ::mmap(nullptr, arena_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  std::map<const std::byte*, std::size_t> blocks;
  std::map<const std::byte*, std::size_t> pinned;
  std::deque<CUstream_st> streams;
  std::recursive_mutex mutex;
  CUstream_st* capturing = nullptr;
  CUgraph_st captured;
  bool capture_ruined = false;
};

State& state() {
  static State made;
  return made;
}

/// Lets device code at device memory while it lives. It unlocks only what is in use, which is much quicker.
struct Unlocked {
  explicit Unlocked(std::size_t extent = used()) : bytes(extent) {
    ::mprotect(state().arena, bytes, PROT_READ | PROT_WRITE);
  }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { ::mprotect(state().arena, bytes, PROT_NONE); }

  static std::size_t used() {
    if (state().blocks.empty()) return 0;
    const auto& [start, size] = *state().blocks.rbegin();
    return static_cast<std::size_t>(start - state().arena) + size;
  }

  std::size_t bytes;
};

bool inside(const std::map<const std::byte*, std::size_t>& blocks, const void* address, std::size_t bytes) {
  const auto* start = static_cast<const std::byte*>(address);
  auto block = blocks.upper_bound(start);
  if (block == blocks.begin()) return false;
  --block;
  return start + bytes <= block->first + block->second;
}

void run_next(CUstream_st& stream) {
  if (const Work& work = stream.waiting.front().work) work();
  stream.waiting.pop_front();
  ++stream.done;
}

void run_copies_ahead() {
  for (CUstream_st& stream : state().streams) {
    while (machine().copies_run_ahead && stream.copies && !stream.waiting.empty() &&
           stream.waiting[0].awaits.reached()) {
      run_next(stream);
    }
  }
}

void run_to(const CUstream_st::Mark& mark) {
  while (!mark.reached()) {
    if (!mark.stream->copies) run_copies_ahead();
    const CUstream_st::Mark awaited = mark.stream->waiting.front().awaits;
    awaited.reached() ? run_next(*mark.stream) : run_to(awaited);
  }
}

CUstream_st::Mark end_of(CUstream_st* stream) { return {stream, stream->done + stream->waiting.size()}; }

void push(cudaStream_t stream, Work work) {
  machine().callers.insert(std::this_thread::get_id());
  if (stream == nullptr) return violation("work on the default stream");
  stream == state().capturing ? state().captured.nodes.push_back(std::move(work))
                              : stream->waiting.push_back({std::move(work)});
}

/// For a call that needs a context, and that thread-local capture forbids.
cudaError_t unsafe_call(const char* name) {
  machine().callers.insert(std::this_thread::get_id());
  if (!machine().contexts.contains(fake::current)) violation(std::string(name) + " with no device selected");
  if (!is_capturing()) return cudaSuccess;
  violation(std::string(name) + " during a capture");
  state().capture_ruined = true;
  return cudaErrorStreamCaptureUnsupported;
}

Card& card(int index = fake::current) { return machine().cards.at(static_cast<std::size_t>(index)); }

}  // namespace

Machine& machine() { return state().machine; }
std::unique_lock<std::recursive_mutex> turn() { return std::unique_lock(state().mutex); }
void violation(const std::string& what) { machine().violations.push_back(what); }
bool is_capturing() { return state().capturing != nullptr; }
bool on_device(const void* address, std::size_t bytes) {
  const auto own = turn();
  return inside(state().blocks, address, bytes);
}
cudaError_t Launcher::probe() { return card().has_code ? cudaSuccess : cudaErrorNoKernelImageForDevice; }

void enqueue_jointly(const std::vector<cudaStream_t>& streams, Work work) {
  const auto own = turn();
  for (CUstream_st* other : std::span(streams).subspan(1)) streams[0]->waiting.push_back({nullptr, end_of(other)});
  push(streams[0], std::move(work));
  for (CUstream_st* other : std::span(streams).subspan(1)) other->waiting.push_back({nullptr, end_of(streams[0])});
}

void enqueue(cudaStream_t stream, Work work) {
  const auto own = turn();
  machine().kernels_launched += is_capturing() ? 0 : 1;
  push(stream, std::move(work));
}

Scene::Scene(const Machine& start) {
  CHECK(millrace::detail::joined(machine().violations) == "");
  machine() = start;
  if (state().streams.size() % 2 == 1) state().streams.emplace_back();
}

Scene::~Scene() {
  CHECK(millrace::detail::joined(machine().violations) == "");
  CHECK(state().blocks.size() + state().pinned.size() == 0);
  machine() = {};
}

}  // namespace fake

using fake::machine, fake::state, fake::unsafe_call;

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t /*error*/) { return "a pretended error"; }

cudaError_t cudaDriverGetVersion(int* version) { return *version = machine().driver, cudaSuccess; }
cudaError_t cudaRuntimeGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }

cudaError_t cudaGetDeviceCount(int* count) {
  if (machine().driver / 1000 < CUDART_VERSION / 1000) return cudaErrorInsufficientDriver;
  if (machine().cards.empty()) return cudaErrorNoDevice;
  return *count = static_cast<int>(machine().cards.size()), cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int index) {
  const fake::Card& card = fake::card(index);
  card.name.copy(properties->name, sizeof properties->name - 1);
  properties->uuid.bytes[0] = static_cast<char>(index);
  properties->major = card.capability / 10;
  properties->minor = card.capability % 10;
  properties->totalGlobalMem = card.memory;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char* id, int length, int index) {
  ("0000:0" + std::to_string(index + 1) + ":00.0").copy(id, static_cast<std::size_t>(length));
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int index) {
  *value = static_cast<int>(which == cudaDevAttrKernelExecTimeout && fake::card(index).watchdog);
  if (which == cudaDevAttrComputeMode && fake::card(index).taken) *value = cudaComputeModeExclusiveProcess;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int index) {
  const auto turn = fake::turn();
  machine().callers.insert(std::this_thread::get_id());
  if (fake::card(index).taken) return cudaErrorDevicesUnavailable;
  if (fake::card(index).memory == 0) return cudaErrorMemoryAllocation;
  machine().contexts.insert(fake::current = index);
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  const auto turn = fake::turn();
  *total = fake::card().memory;
  *free = *total - machine().bytes_allocated;
  return unsafe_call("cudaMemGetInfo");
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  const auto turn = fake::turn();
  if (const cudaError_t status = unsafe_call("cudaMalloc")) return status;
  if (bytes > fake::card().memory - machine().bytes_allocated) return cudaErrorMemoryAllocation;
  const std::size_t offset = (fake::Unlocked::used() + 511) / 256 * 256;
  const fake::Unlocked unlocked(offset + bytes);
  *memory = std::memset(state().arena + offset, 0xFF, bytes);
  state().blocks[state().arena + offset] = bytes;
  machine().bytes_allocated += bytes;
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  const auto turn = fake::turn();
  const fake::Unlocked unlocked;
  const std::size_t bytes = state().blocks.extract(static_cast<std::byte*>(memory)).mapped();
  std::memset(memory, 0xFF, bytes);
  machine().bytes_allocated -= bytes;
  return unsafe_call("cudaFree");
}

cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  const auto turn = fake::turn();
  *memory = ::operator new(bytes);
  state().pinned[static_cast<std::byte*>(*memory)] = bytes;
  return unsafe_call("cudaHostAlloc");
}

cudaError_t cudaFreeHost(void* memory) {
  const auto turn = fake::turn();
  state().pinned.erase(static_cast<std::byte*>(memory));
  ::operator delete(memory);
  return unsafe_call("cudaFreeHost");
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  const auto turn = fake::turn();
  const auto valid = [=](const void* address, bool is_host) {
    return is_host ? fake::inside(state().pinned, address, bytes) : fake::on_device(address, bytes);
  };
  const bool pageable = kind == cudaMemcpyDeviceToHost && !valid(to, true);  // slow, but allowed
  if (kind == cudaMemcpyHostToDevice) machine().bytes_uploaded += bytes;
  if (kind == cudaMemcpyHostToDevice && fake::is_capturing()) fake::violation("an upload was frozen in a graph");
  fake::push(stream, [=] {
    if (!valid(from, kind == cudaMemcpyHostToDevice) || !(pageable || valid(to, kind == cudaMemcpyDeviceToHost))) {
      return fake::violation("a copy met memory that is freed, too small or not pinned");
    }
    std::memcpy(to, from, bytes);
  });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const auto turn = fake::turn();
  *stream = &state().streams.emplace_back(CUstream_st{state().streams.size() % 2 == 1});
  return unsafe_call("cudaStreamCreate");
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const auto turn = fake::turn();
  const fake::Unlocked unlocked;
  if (machine().ignored == fake::Wait::none) fake::run_to(fake::end_of(stream));
  stream->waiting.clear();
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const auto turn = fake::turn();
  if (const cudaError_t status = unsafe_call("cudaStreamSynchronize")) return status;
  ++machine().stream_waits;
  const fake::Unlocked unlocked;
  fake::run_to(fake::end_of(stream));
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return *event = new CUevent_st{(flags & cudaEventDisableTiming) == 0}, cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, cudaSuccess; }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const auto turn = fake::turn();
  if (stream == state().capturing) fake::violation("an event was recorded in a graph");
  return event->mark = fake::end_of(stream), cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  const auto turn = fake::turn();
  if (const cudaError_t status = unsafe_call("cudaEventQuery")) return status;
  return event->mark.reached() ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const auto turn = fake::turn();
  if (const cudaError_t status = unsafe_call("cudaEventSynchronize")) return status;
  if (event->mark.reached() || (event->mark.stream->copies && machine().ignored == fake::Wait::host_for_copy)) {
    return cudaSuccess;
  }
  const fake::Unlocked unlocked;
  fake::run_to(event->mark);
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  const auto turn = fake::turn();
  if (!start->timed || !end->timed || start->mark.stream == nullptr) return cudaErrorInvalidResourceHandle;
  *milliseconds = 0.125;
  return start->mark.reached() && end->mark.reached() ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const auto turn = fake::turn();
  if (stream == state().capturing) fake::violation("a graph waits for work outside it");
  if (machine().ignored != (stream->copies ? fake::Wait::copy_for_compute : fake::Wait::compute_for_copy)) {
    stream->waiting.push_back({nullptr, event->mark});
  }
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  const auto turn = fake::turn();
  if (mode != cudaStreamCaptureModeThreadLocal) fake::violation("a capture that is not thread-local");
  if (const cudaError_t status = unsafe_call("cudaStreamBeginCapture")) return status;
  state().capturing = stream;
  state().capture_ruined = false;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t /*stream*/, cudaGraph_t* graph) {
  const auto turn = fake::turn();
  state().capturing = nullptr;
  CUgraph_st captured = std::exchange(state().captured, {});
  if (state().capture_ruined) return cudaErrorStreamCaptureInvalidated;
  return *graph = new CUgraph_st(std::move(captured)), cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* made, cudaGraph_t graph, unsigned long long /*flags*/) {
  return *made = new CUgraphExec_st{std::make_shared<const CUgraph_st>(*graph)}, cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return delete graph, cudaSuccess; }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return delete graph, cudaSuccess; }

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const auto turn = fake::turn();
  ++machine().graphs_launched;
  machine().most_behind = std::max(machine().most_behind, ++stream->graphs_waiting);
  fake::push(stream, [graph = executable->graph, stream] {
    for (const Work& node : graph->nodes) node();
    --stream->graphs_waiting;
  });
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
