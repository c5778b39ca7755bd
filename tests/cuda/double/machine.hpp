#pragma once

#include "fibers.hpp"  // first, since the kernels need CUDA's built-ins
// The rest:
#include <cstddef>
#include <functional>
#include <millrace/backend/cuda/basic_cuda.hpp>
#include <millrace/backend/cuda/kernels/kernels.cuh>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

// A stand-in for the CUDA runtime, cuBLAS, cuDNN and NCCL, for tests only. It is as unhelpful as a GPU may be:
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

/// One of cuDNN's.
struct Engine {
  std::int64_t number;
  cudnnBackendNumericalNote_t note = CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP;
  std::int64_t workspace = 0;
  bool is_compiled_at_run_time = false;
  bool refuses_to_run = false;
  bool fuses = true;
  bool relu_hides_nans = false;
  unsigned dropped_bits = note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE ? 13 : 0;  // of a float factor
  double milliseconds = 0;
};

/// What may be wrong with cuDNN's fused attention.
enum class AttentionFault : std::uint8_t {
  none,
  refuses,
  ignores_masks,
  logarithms_in_base_two,
  skips_last_row,  // of each product that it stores
  drifts,          // from run to run, whatever the graph
};

/// The kinds of wait between the host and the streams.
enum class Wait : std::uint8_t { none, host_for_copy, compute_for_copy, copy_for_compute, compute_for_compute };

/// A file and a line.
using BarrierSite = std::pair<std::string_view, unsigned>;

struct Machine {
  std::vector<Card> cards{Card{}};
  int driver = CUDART_VERSION;
  bool copies_run_ahead = false;  // the copy stream runs as early as it may, and not as late
  // In the heuristics' order, with the tempting ones first.
  std::vector<Engine> engines{{.number = 5, .is_compiled_at_run_time = true},
                              {1, CUDNN_NUMERICAL_NOTE_TENSOR_CORE},
                              {2, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC},
                              {.number = 3, .workspace = 1000},
                              {0}};
  bool engines_load = true;
  std::size_t cudnn_version = CUDNN_VERSION;
  AttentionFault attention_fault = AttentionFault::none;
  bool computes_products = true;  // if not, memory starts as zeros and every product is zero, which is quick
  Wait ignored = Wait::none;
  BarrierSite skipped_barrier{};
  int captures_to_ruin = 0;
  std::function<void()> during_capture{};
  long all_reduce_that_fails = -1;  // rank 1's, counted from 0: its call gives an error
  long all_reduce_that_hangs = -1;  // every rank's: it is launched, and then the link breaks
  /// Gets each of the backend's own kernels in place of the stream, when its turn has come.
  std::function<void(const std::function<void()>&)> run_kernel = [](const auto& kernel) { kernel(); };

  std::set<int> contexts{};
  std::set<std::thread::id> callers{};
  std::vector<std::string> violations{};
  std::set<BarrierSite> barriers_met{};
  std::set<std::int64_t> engines_used{};
  long kernels_launched = 0;  // outside graphs, the libraries' too
  long graphs_launched = 0;
  long stream_waits = 0;        // by the host, for all of a stream
  std::size_t most_behind = 0;  // graphs that were queued at once
  std::size_t bytes_uploaded = 0;
  std::size_t bytes_allocated = 0;
  long inexact_products = 0;  // on tensor cores
  long fused_attentions = 0;  // passes that have run, in graphs too
  long all_reduces = 0;
  double milliseconds = 0;  // that the engines pretend to have taken
};

Machine& machine();

/// Blocks of device and pinned memory.
std::size_t live_allocations();

/// From the first block to the end of the last.
std::span<std::byte> device_memory();

/// Makes the calling thread one that has not used CUDA.
void deselect_device();

/// As a failed CUDA call does, on this thread.
void leave_error(cudaError_t error);

void violation(const std::string& what);
void enqueue(cudaStream_t stream, std::function<void()> work);

struct Launcher {
  static cudaError_t probe();

  template <class... Arguments>
  static void launch(cudaStream_t stream, const millrace::detail::cuda::LaunchShape& shape,
                     void (*kernel)(Arguments...), const std::type_identity_t<Arguments>&... arguments) {
    static_assert((std::is_trivially_copyable_v<Arguments> && ...) && (sizeof(Arguments) + ...) <= 4096,
                  "not a kernel's arguments");
    enqueue_kernel(stream, [=] { run_grid(shape, [&] { kernel(arguments...); }); });
  }

  /// Stands in for Thrust, which reports whatever error the thread has left.
  template <class Functor>
  static void for_each_index(cudaStream_t stream, millrace::Index count, const Functor& functor) {
    static_assert(std::is_trivially_copyable_v<Functor> && sizeof(Functor) <= 4096, "not a kernel's argument");
    millrace::detail::cuda::check(cudaGetLastError(), "launch a kernel");
    enqueue_kernel(stream, [count, functor] {
      for (millrace::Index i = count / 2 * 2 - 1; i > 0; i -= 2) functor(i);
      for (millrace::Index i = 0; i < count; i += 2) functor(i);
    });
  }

 private:
  static void enqueue_kernel(cudaStream_t stream, std::function<void()> kernel);
};

using Cuda = millrace::detail::cuda::BasicCuda<millrace::detail::cuda::Kernels<Launcher>>;

}  // namespace fake
