#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <millrace/core/error.hpp>
#include <type_traits>

// Owners of the CUDA runtime's objects.
namespace millrace::detail::cuda {

inline void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // clears the error, which the next launch would otherwise report again
  fail<DeviceError>("CUDA failed to ", doing, ": ", cudaGetErrorString(status), " (error ", static_cast<int>(status),
                    ')');
}

/// Becomes true when the process exits, before NVIDIA's libraries destroy their static objects.
inline std::atomic<bool> libraries_are_unloading{false};

/// Call this after anything that may load a library. Exit handlers and static destructors run in reverse order. So a
/// static model that outlives that library's static objects finds the flag set, and leaves its CUDA objects for the
/// operating system to free.
inline void watch_for_exit() {
  std::atexit([] { libraries_are_unloading = true; });
}

template <auto Destroy>
struct DestroyWith {
  template <class Object>
  void operator()(Object* object) const {
    if (!libraries_are_unloading) Destroy(object);
  }
};

template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, DestroyWith<Destroy>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
using GraphExec = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;
using Pinned = Owned<std::byte*, cudaFreeHost>;

/// The new stream does not synchronise with the default stream, which other code in the process may use.
inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return Stream(stream);
}

inline Event make_event(unsigned flags = cudaEventDisableTiming) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "create an event");
  return Event(event);
}

inline Pinned make_pinned(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, bytes, cudaHostAllocDefault), "pin host memory");
  return Pinned(static_cast<std::byte*>(memory));
}

inline void record(const Event& event, cudaStream_t stream) {
  check(cudaEventRecord(event.get(), stream), "record an event");
}

/// An event that was never recorded holds up neither the host nor a stream.
inline void wait_on_host(const Event& event) { check(cudaEventSynchronize(event.get()), "finish its work"); }

inline void wait_on_stream(const Event& event, cudaStream_t stream) {
  check(cudaStreamWaitEvent(stream, event.get(), 0), "order two streams");
}

/// Both events must have been reached.
inline double seconds_between(const Event& start, const Event& end) {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "time its work");
  return 1e-3 * milliseconds;
}

inline void copy_async(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  check(cudaMemcpyAsync(to, from, bytes, kind, stream), "copy memory");
}

}  // namespace millrace::detail::cuda
