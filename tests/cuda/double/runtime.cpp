// The CUDA runtime's devices, memory and errors.

#include "runtime.hpp"

#include <sys/mman.h>

#include <cstring>
#include <map>
#include <memory>
#include <string_view>

namespace fake {
namespace {

thread_local int current = 0;
thread_local bool has_context = false;
thread_local cudaError_t last_error = cudaSuccess;

constexpr std::size_t arena_size = std::size_t{16} << 30U;

// The arena's protection changes at each wait. With huge pages, that touches 512 times fewer entries of the page table.
constexpr std::size_t huge_page = std::size_t{2} << 20U;

std::size_t in_whole_pages(std::size_t bytes) { return (bytes + huge_page - 1) / huge_page * huge_page; }

std::byte* map_arena() {
  std::size_t room = arena_size + huge_page;
  void* start = ::mmap(nullptr, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ::madvise(std::align(huge_page, arena_size, start, room), arena_size, MADV_HUGEPAGE);
  return static_cast<std::byte*>(start);
}

using Blocks = std::map<const std::byte*, std::size_t>;

struct State {
  Machine machine;
  std::byte* arena = map_arena();
  Blocks blocks;
  Blocks pinned;
  std::recursive_mutex mutex;
};

State& state() {
  static auto* const made = new State;  // static models outlive everything else
  return *made;
}

bool inside(const Blocks& blocks, const void* address, std::size_t bytes) {
  const auto* start = static_cast<const std::byte*>(address);
  auto block = blocks.upper_bound(start);
  if (block == blocks.begin()) return false;
  --block;
  return start + bytes <= block->first + block->second;
}

Card& card(int index = current) { return machine().cards.at(static_cast<std::size_t>(index)); }

// The driver's view of the current device. A context is its card's index plus one.
int get_context(std::intptr_t* context) { return *context = has_context ? current + 1 : 0, 0; }
int set_context(std::intptr_t context) { return current = static_cast<int>(context) - 1, 0; }

}  // namespace

Machine& machine() { return state().machine; }
std::unique_lock<std::recursive_mutex> turn() { return std::unique_lock(state().mutex); }
void violation(const std::string& what) { machine().violations.push_back(what); }
void deselect_device() {
  current = 0;
  has_context = false;
}
void leave_error(cudaError_t error) { last_error = error; }
std::size_t live_allocations() { return state().blocks.size() + state().pinned.size(); }
bool is_pinned(const void* address, std::size_t bytes) { return inside(state().pinned, address, bytes); }
cudaError_t Launcher::probe() { return card().has_code ? cudaSuccess : cudaErrorNoKernelImageForDevice; }

bool on_device(const void* address, std::size_t bytes) {
  const auto own = turn();
  return inside(state().blocks, address, bytes);
}

std::span<std::byte> device_memory() {
  if (state().blocks.empty()) return {state().arena, 0};
  const auto& [start, size] = *state().blocks.rbegin();
  return {state().arena, static_cast<std::size_t>(start - state().arena) + size};
}

Unlocked::Unlocked(std::size_t bytes) : bytes_(in_whole_pages(bytes)) {
  ::mprotect(state().arena, bytes_, PROT_READ | PROT_WRITE);
}
Unlocked::~Unlocked() { ::mprotect(state().arena, bytes_, PROT_NONE); }

cudaError_t unsafe_call(const char* name) {
  machine().callers.insert(std::this_thread::get_id());
  if (!machine().contexts.contains(current)) violation(std::string(name) + " with no device selected");
  if (!is_capturing()) return cudaSuccess;
  violation(std::string(name) + " during a capture");
  ruin_captures();
  return cudaErrorStreamCaptureUnsupported;
}

}  // namespace fake

using fake::machine, fake::state, fake::unsafe_call;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): NVIDIA's names
cudaError_t cudaGetLastError() { return std::exchange(fake::last_error, cudaSuccess); }
cudaError_t cudaGetDevice(int* index) { return *index = fake::current, cudaSuccess; }

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned /*version*/,
                                             unsigned long long /*flags*/, cudaDriverEntryPointQueryResult* /*found*/) {
  if (name == std::string_view("cuCtxGetCurrent")) *function = reinterpret_cast<void*>(fake::get_context);
  if (name == std::string_view("cuCtxSetCurrent")) *function = reinterpret_cast<void*>(fake::set_context);
  return cudaSuccess;
}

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
  fake::has_context = true;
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
  const std::size_t offset = (fake::device_memory().size() + 511) / 256 * 256;
  const fake::Unlocked unlocked(offset + bytes);
  *memory = std::memset(state().arena + offset, machine().computes_products ? 0xFF : 0, bytes);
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
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
