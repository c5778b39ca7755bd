#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>
#include <millrace/backend/cuda/basic_cuda.hpp>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

// A stand-in for the CUDA runtime, cuBLAS and cuDNN, for tests only. It is as unhelpful as a GPU may be:
//   - work waits in its stream until something forces it to run, and a kernel's threads run out of order;
//   - device memory starts as NaNs, and the host crashes if it touches it;
//   - a graph replays frozen arguments, and whatever a capture forbids ruins that capture.
namespace fake {

struct Card {
  std::string name = "Pretend H100";
  int capability = 90;
  std::size_t memory = std::size_t{1} << 30U;
  bool taken = false;  // by another process, in exclusive mode
  bool has_code = true;
  bool watchdog = false;
};

/// The kinds of wait between the host, the copy stream and the compute stream.
enum class Wait : std::uint8_t { none, host_for_copy, compute_for_copy, copy_for_compute };

struct Machine {
  std::vector<Card> cards{Card{}};
  int driver = CUDART_VERSION;
  bool copies_run_ahead = false;  // the copy stream runs as early as it may, and not as late
  bool has_engines = true;
  bool engines_load = true;
  Wait ignored = Wait::none;

  std::set<int> contexts{};
  std::set<std::thread::id> callers{};
  std::vector<std::string> violations{};
  long kernels_launched = 0;  // outside graphs
  long graphs_launched = 0;
  long stream_waits = 0;        // by the host, for all of a stream
  std::size_t most_behind = 0;  // graphs that were queued at once
  std::size_t bytes_uploaded = 0;
  std::size_t bytes_allocated = 0;
  long inexact_products = 0;  // on tensor cores
  long unrepeatable_products = 0;
  long all_reduces = 0;
};

Machine& machine();

/// Makes the machine a new one for as long as it lives, and fails the test if a rule was broken.
class Scene {
 public:
  explicit Scene(const Machine& start = {});
  Scene(const Scene&) = delete;
  Scene& operator=(const Scene&) = delete;
  ~Scene();
};

void violation(const std::string& what);
void enqueue(cudaStream_t stream, std::function<void()> work);
/// The work runs when all the streams have reached it, and they all wait for it.
void enqueue_jointly(const std::vector<cudaStream_t>& streams, std::function<void()> work);
/// The sole use of the double, for replicas on several threads.
std::unique_lock<std::recursive_mutex> turn();
bool is_capturing();

/// Whether `bytes` at `address` lie inside one allocation.
bool on_device(const void* address, std::size_t bytes);

struct Launcher {
  static cudaError_t probe();

  template <class Kernel>
  static void launch(cudaStream_t stream, millrace::Index count, const Kernel& kernel) {
    static_assert(std::is_trivially_copyable_v<Kernel> && sizeof(Kernel) <= 4096, "not a kernel's argument");
    enqueue(stream, [count, kernel] {
      for (millrace::Index i = count / 2 * 2 - 1; i > 0; i -= 2) kernel(i);
      for (millrace::Index i = 0; i < count; i += 2) kernel(i);
    });
  }
};

using Cuda = millrace::detail::cuda::BasicCuda<Launcher>;

}  // namespace fake
