#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <millrace/backend/cuda/gpus.hpp>
#include <millrace/backend/cuda/ranks.hpp>
#include <millrace/backend/cuda/selected_device.hpp>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace millrace::detail::cuda {

/// Tells whether the program has code for the current device.
using Probe = cudaError_t (*)();

/// An open card, with its compute stream and a count of its allocated memory. Hold a `turn()` to use the queue.
class Queue {
 public:
  /// What `submit` does with an operation.
  enum class Mode : std::uint8_t {
    eager,      ///< launches the operation
    recording,  ///< stores the operation, to be captured in a graph once the host's part of the step is over
    replaying,  ///< drops the operation, because a graph holds it already
  };

  [[gnu::cold]] Queue(GpuInfo gpu, std::size_t memory_limit, Probe probe) : gpu_(std::move(gpu)), limit_(memory_limit) {
    constexpr int oldest = CUDART_VERSION >= 13000 ? 75 : 50;
    if (gpu_.capability < oldest) {
      fail<DeviceError>(gpu_, " is too old: it is sm_", gpu_.capability, ", and CUDA ", version_text(CUDART_VERSION),
                        " starts at sm_", oldest, gpu_.capability >= 50 ? "; build with CUDA 12.9 and cuDNN 9.10" : "");
    }
    const SelectedDevice selected(gpu_.index);  // this creates the context
    watch_for_exit();
    if (const cudaError_t status = selected.status() == cudaSuccess ? probe() : selected.status();
        status != cudaSuccess)
      explain_refusal(status);
    stream_ = make_stream();
  }

  /// A lock on the card. While the lock is held, the card is the calling thread's current device.
  class Turn {
   public:
    explicit Turn(Queue& queue) : lock_(queue.mutex_), queue_(queue) {
      if (queue.turns_ == 0) {
        queue.take_callers_error();
        check(selected_.emplace(queue.gpu_.index).status(), "select its device");
      }
      ++queue.turns_;
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { --queue_.turns_; }

   private:
    std::lock_guard<std::recursive_mutex> lock_;
    Queue& queue_;
    std::optional<SelectedDevice> selected_;
  };

  [[nodiscard]] Turn turn() { return Turn(*this); }

  /// Launches, stores or drops an operation, according to `mode`. The operation must hold copies of all that it needs.
  template <class Operation>
  void submit(const Operation& operation) {
    const Turn own(*this);
    if (mode == Mode::recording) recorded_.emplace_back(operation);
    if (mode != Mode::eager) return;
    take_callers_error();
    operation();
  }

  std::vector<std::function<void()>> take_recorded() { return std::exchange(recorded_, {}); }

  /// Adds a line to the resources report, unless the line is there already. The number of lines is limited, because
  /// images of ever new sizes could fill the report.
  [[gnu::cold]] void note(std::string line) {
    constexpr std::size_t most_notes = 32;
    if (notes_.size() > most_notes || std::find(notes_.begin(), notes_.end(), line) != notes_.end()) return;
    notes_.push_back(notes_.size() < most_notes ? std::move(line) : "further notes are left out");
  }

  const std::vector<std::string>& notes() const { return notes_; }

  const GpuInfo& gpu() const { return gpu_; }
  cudaStream_t stream() const { return stream_.get(); }

  /// Records an action that a graph cannot capture. It throws unless the mode is eager.
  void note_unrecordable(const char* action) {
    require_eager(action);
    ++upheavals_;
  }

  void finish() {
    note_unrecordable("wait for the GPU");
    poll_ranks_until([&] { return cudaStreamQuery(stream()); });
    check(cudaStreamSynchronize(stream()), "finish its work");
  }

  void wait_for(const Event& event) {
    poll_ranks_until([&] { return cudaEventQuery(event.get()); });
    wait_on_host(event);
  }

  void* allocate(std::size_t bytes) {
    require_eager("allocate GPU memory");
    if (limit_ > 0 && bytes > limit_ - in_use_) out_of_memory(bytes, text("the memory limit is ", byte_size(limit_)));
    void* memory = nullptr;
    const cudaError_t status = cudaMalloc(&memory, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      out_of_memory(bytes, text(byte_size(memory_free()), " is free"));
    }
    check(status, "allocate memory");
    in_use_ += bytes;
    ++moves_;
    return memory;
  }

  /// Waits first, because work that is queued may still use the memory.
  void free(void* memory, std::size_t bytes) noexcept {
    const std::lock_guard lock(mutex_);
    if (mode != Mode::eager) {  // the step's graph may still use the memory
      put_off_.emplace_back(memory, bytes);
      return;
    }
    const SelectedDevice selected(gpu_.index);
    cudaStreamSynchronize(stream());
    cudaFree(memory);
    in_use_ -= bytes;
    ++moves_;
  }

  /// Frees the memory whose release was deferred. Call this once a recorded step has been launched.
  void free_put_off() {
    for (const auto& [memory, bytes] : std::exchange(put_off_, {})) free(memory, bytes);
  }

  std::size_t memory_in_use() const { return in_use_; }
  std::size_t memory_limit() const { return limit_; }

  std::size_t memory_free() const {
    std::size_t bytes = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&bytes, &total), "measure its memory");
    return limit_ > 0 ? std::min(bytes, limit_ - in_use_) : bytes;
  }

  /// Counts allocations and releases. A graph holds addresses, so it is valid only while this count is unchanged.
  std::uint64_t moves() const { return moves_; }

  void retire_graphs() { ++moves_; }

  /// Counts all the actions that a graph cannot capture, such as allocations, releases and waits for results.
  std::uint64_t upheavals() const { return moves_ + upheavals_; }

  Mode mode = Mode::eager;
  Ranks* ranks = nullptr;       ///< the NCCL ranks that the card's work may be waiting for, or null
  bool step_is_shared = false;  ///< whether the step that is being submitted runs on all of `ranks`

 private:
  /// Clears any error that the program's own CUDA calls left behind, which Thrust and cuDNN would report as their own.
  void take_callers_error() {
    if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess && status != cudaErrorNotReady)
      note(text("a CUDA call outside Millrace had failed: ", cudaGetErrorString(status)));
  }

  /// A blocking wait would never end if another rank had failed.
  void poll_ranks_until(const auto& query) const {
    while (ranks != nullptr && query() == cudaErrorNotReady) {
      ranks->check_health();
      std::this_thread::yield();
    }
  }

  void require_eager(const char* action) const {
    if (mode == Mode::eager) return;
    fail<DeviceError>("a layer or loss tried to ", action,
                      " in one step but not in the one before, which a replayed step cannot do; turn off CudaOptions' "
                      "graphs");
  }

  [[noreturn, gnu::cold]] void out_of_memory(std::size_t bytes, const std::string& room) const {
    fail<DeviceError>(gpu_, " is out of memory: ", byte_size(bytes), " more is needed beside the ", byte_size(in_use_),
                      " in use, and ", room, "; use a smaller batch (see largest_batch_size)");
  }

  [[noreturn, gnu::cold]] void explain_refusal(cudaError_t status) const {
    cudaGetLastError();
    switch (status) {
      case cudaErrorDevicesUnavailable:
        fail<DeviceError>(gpu_, " is busy: ", gpu_.exclusive ? "it is in exclusive mode, and " : "",
                          "another process holds it; end that process (nvidia-smi lists it), or use another card");
      case cudaErrorMemoryAllocation:
        fail<DeviceError>(gpu_, " is out of memory, with no room even to start; end other processes on it");
      case cudaErrorNoKernelImageForDevice:
      case cudaErrorInvalidDeviceFunction:
      case cudaErrorUnsupportedPtxVersion:
        fail<DeviceError>("this program has no code for ", gpu_, ", which is sm_", gpu_.capability,
                          "; build it with -arch=sm_", gpu_.capability,
                          ", or CMAKE_CUDA_ARCHITECTURES=", gpu_.capability);
      default:
        fail<DeviceError>(gpu_, " cannot be opened: ", cudaGetErrorString(status));
    }
  }

  GpuInfo gpu_;
  std::size_t limit_;
  std::recursive_mutex mutex_;
  int turns_ = 0;  // how many nested turns the thread with the mutex holds
  Stream stream_;
  std::vector<std::function<void()>> recorded_;
  std::vector<std::string> notes_;
  std::size_t in_use_ = 0;
  std::vector<std::pair<void*, std::size_t>> put_off_;
  std::uint64_t moves_ = 0;
  std::uint64_t upheavals_ = 0;
};

}  // namespace millrace::detail::cuda
