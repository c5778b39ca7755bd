#pragma once

#include <exception>
#include <millrace/backend/cuda/handles.hpp>
#include <millrace/backend/cuda/selected_device.hpp>
#include <millrace/core/function_ref.hpp>
#include <mutex>
#include <utility>
#include <vector>

namespace millrace::detail::cuda {

/// Marks a stream capture as under way, for all the threads of the process.
///
/// Destroying a cuBLAS or cuDNN handle waits for the whole device, which ruins any thread's capture. So such a handle
/// is destroyed only when there is no capture, if need be by the thread whose capture ends last.
class CaptureUnderWay {
 public:
  CaptureUnderWay() {
    const std::lock_guard lock(shared().mutex);
    ++shared().captures;
  }

  CaptureUnderWay(const CaptureUnderWay&) = delete;
  CaptureUnderWay& operator=(const CaptureUnderWay&) = delete;

  ~CaptureUnderWay() {
    const std::lock_guard lock(shared().mutex);
    if (--shared().captures > 0) return;
    for (const auto& [device, destroy, handle] : std::exchange(shared().put_off, {})) {
      const SelectedDevice selected(device);
      destroy(handle);
    }
  }

  /// The handle belongs to the current device.
  static void destroy_when_none(void (*destroy)(void*), void* handle) {
    const std::lock_guard lock(shared().mutex);
    if (shared().captures == 0) return destroy(handle);
    int device = 0;
    cudaGetDevice(&device);
    shared().put_off.push_back({device, destroy, handle});
  }

 private:
  struct PutOff {
    int device;
    void (*destroy)(void*);
    void* handle;
  };

  struct Shared {
    std::mutex mutex;
    int captures = 0;
    std::vector<PutOff> put_off;
  };

  /// The state is never destroyed, because the destructor of a static model may still need it.
  static Shared& shared() {
    static auto* const state = new Shared;
    return *state;
  }
};

template <auto Destroy, class Object>
void destroy_between_captures(Object* handle) {
  CaptureUnderWay::destroy_when_none([](void* own) { Destroy(static_cast<Object*>(own)); }, handle);
}

/// Captures the work that `launch_all` puts on the stream as a graph, without running it. If `launch_all` throws, the
/// stream is usable again. The capture is thread-local, so other threads may use CUDA meanwhile, as long as they do not
/// synchronise the whole device.
[[gnu::cold]] inline GraphExec capture(cudaStream_t stream, FunctionRef<void()> launch_all) {
  const CaptureUnderWay under_way;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "start a capture");
  std::exception_ptr failure;
  try {
    launch_all();
  } catch (...) {
    failure = std::current_exception();
  }
  cudaGraph_t captured = nullptr;
  const cudaError_t status = cudaStreamEndCapture(stream, &captured);
  const Graph graph(captured);
  cudaGetLastError();
  if (failure) std::rethrow_exception(failure);
  check(status, "capture a graph");

  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiateWithFlags(&executable, graph.get(), 0), "prepare a captured graph");
  return GraphExec(executable);
}

}  // namespace millrace::detail::cuda
