#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <millrace/backend/cuda/attention_plans.hpp>
#include <millrace/backend/cuda/blas.hpp>
#include <millrace/backend/cuda/cudnn.hpp>
#include <millrace/backend/cuda/launch_shapes.hpp>
#include <millrace/backend/cuda/step_timer.hpp>
#include <millrace/backend/cuda/uploads.hpp>
#include <optional>
#include <utility>

namespace millrace::detail::cuda {

/// Temporary arrays that one operation may hold at once. The first three are in the order of `Unknown`.
enum class Scratch : std::uint8_t { input, weights, output, partial_sums, totals, count };

/// What the copies of a CUDA backend share. The libraries start when they are first needed.
class Context {
 public:
  /// Use `open` instead, which makes the card the current device while the context is constructed and destroyed.
  Context(std::shared_ptr<Queue> opened, CudaOptions chosen)
      : options(std::move(chosen)), queue(std::move(opened)), uploads(queue), cudnn(queue, options) {}

  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { cudaStreamSynchronize(queue->stream()); }

  [[gnu::cold]] static std::shared_ptr<Context> open(const GpuInfo& gpu, const CudaOptions& options, Probe probe) {
    const auto queue = std::make_shared<Queue>(gpu, options.memory_limit, probe);
    const auto turn = queue->turn();
    return {new Context(queue, options), [index = gpu.index](const Context* context) {
              const SelectedDevice selected(index);
              delete context;
            }};
  }

  template <class T>
  T* scratch(Scratch which, Index count) {
    return static_cast<T*>(scratch_[static_cast<std::size_t>(which)].reserve(queue, to_size(count) * sizeof(T)));
  }

  template <class T>
  ReductionScratch<T> reduction_scratch(int sums) {
    constexpr Index blocks = ReductionLayout::wanted_blocks;
    return {scratch<T>(Scratch::partial_sums, blocks * sums * ReductionLayout::tile_channels),
            static_cast<std::uint32_t*>(zeroed(tickets_, blocks * sizeof(std::uint32_t)))};
  }

  /// Returns an array of zeros, for a fusion that needs a bias where the layer has none.
  template <class T>
  const T* zeros(Index count) {
    return static_cast<const T*>(zeroed(zeros_, to_size(count) * sizeof(T)));
  }

  const Blas& blas() { return blas_ ? *blas_ : blas_.emplace(queue); }

  const CudaOptions options;
  const std::shared_ptr<Queue> queue;
  Uploads uploads;
  Cudnn cudnn;
  AttentionPlans attention_plans{*queue, cudnn};
  StepTimer* timer = nullptr;  ///< set while a timed step is submitted

 private:
  /// Clears the memory only when it grows.
  void* zeroed(DeviceMemory& memory, std::size_t bytes) const {
    if (bytes > memory.size())
      check(cudaMemsetAsync(memory.reserve(queue, bytes), 0, bytes, queue->stream()), "clear memory");
    return memory.data();
  }

  std::array<DeviceMemory, static_cast<std::size_t>(Scratch::count)> scratch_;
  DeviceMemory tickets_;
  DeviceMemory zeros_;
  std::optional<Blas> blas_;
};

}  // namespace millrace::detail::cuda
