#pragma once

#include <cstddef>
#include <memory>
#include <millrace/backend/backend.hpp>
#include <millrace/backend/cuda/convolution.hpp>
#include <millrace/backend/cuda/grid_kernels.hpp>
#include <millrace/backend/cuda/steps.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace millrace::detail::cuda {

/// All of `millrace::Cuda` but the launch of a kernel, so that it is plain C++ and can be tested with no card.
/// `Launcher` has `launch(stream, count, kernel)`, and a `probe()` for whether the card can run our code.
template <class Launcher>
class BasicCuda {
 public:
  using Memory = DeviceMemory;
  static constexpr bool shares_host_memory = false;
  static constexpr std::string_view kind = "gpu";

  BasicCuda() : BasicCuda(CudaOptions{}) {}

  /// Opens the first card that matches and can be used, or throws a `DeviceError` with the cause for each.
  [[gnu::cold]] explicit BasicCuda(const CudaOptions& options) : precision_(options.precision) {
    std::string refusals;
    for (const GpuInfo& gpu : gpus_matching(options.device)) {
      try {
        check_precision(gpu, precision_);
        context_ = std::make_shared<Context>(gpu, options, &Launcher::probe);
        if (!refusals.empty()) reason_ = "passed over " + refusals;
        return;
      } catch (const DeviceError& error) {
        refusals += text(refusals.empty() ? "" : "; ", error.what());
      }
    }
    throw DeviceError(refusals);
  }

  static BasicCuda open(std::string_view which, const DeviceOptions& options, const std::string& reason) {
    BasicCuda card({std::string(which), options.precision, options.deterministic, options.memory_limit});
    card.reason_ = text(reason, which.empty() ? "; this is the first usable GPU" : "", card.reason_.empty() ? "" : "; ",
                        card.reason_);
    return card;
  }

  const GpuInfo& gpu() const { return context_->queue->gpu(); }

  /// For replica `number`, counted from 1: the card that many places after this one, with the same options.
  [[gnu::cold]] BasicCuda sibling(int number) const {
    const auto cards = static_cast<int>(list_gpus().size());
    if (number >= cards) fail<DeviceError>("each replica needs a GPU of its own, and this machine has ", cards);
    CudaOptions options = context_->options;
    options.device = digits((gpu().index + number) % cards);
    options.precision = precision_;
    return BasicCuda(options);
  }

  /// For kernels and libraries of your own. Work on it is ordered with the backend's. Ask for it each time and do
  /// not keep it: that is how a step that uses it is known, and is never replayed as a graph.
  cudaStream_t stream() const {
    const auto turn = context_->queue->turn();
    context_->queue->note_unrecordable("use the stream");
    return context_->queue->stream();
  }

  std::string description() const { return to_string(gpu()); }

  [[gnu::cold]] DeviceInfo info() const {
    const auto turn = context_->queue->turn();
    DeviceInfo info{gpu().name, gpu().pci_id, precision_, context_->queue->memory_free(), {}, 0, reason_};
    if (gpu().watchdog) info.notes.emplace_back("a display watchdog ends any kernel that runs for several seconds");
    if (!context_->options.deterministic)
      info.notes.emplace_back("not deterministic: runs may differ in their last bits");
    if (const std::size_t count = context_->convolutions_without_engine(); count > 0) {
      info.notes.push_back(text(count, " convolution(s) have no fitting cuDNN engine, and run on a slow plain kernel"));
    }
    return info;
  }

  BasicCuda with_precision(Precision precision) const {
    check_precision(gpu(), precision);
    BasicCuda changed = *this;
    changed.precision_ = precision;
    return changed;
  }

  Memory allocate(std::size_t bytes) const { return {context_->queue, bytes}; }

  std::size_t scratch_bytes(std::size_t largest_tensor, std::size_t largest_upload) const {
    constexpr std::size_t sums = std::size_t{8} << 20U;
    return Blas::workspace_bytes(gpu()) + context_->workspace_limit() +
           context_->uploads.landing_bytes(largest_upload) + sums +
           largest_tensor * (precision_ == Precision::bf16 ? 3 : 2) / 2;
  }

  void upload(void* to, const void* host, std::size_t bytes) const {
    if (bytes == 0) return;
    const auto turn = context_->queue->turn();
    context_->uploads.send(to, {static_cast<const std::byte*>(host), bytes});
  }

  void download(void* host, const void* from, std::size_t bytes) const {
    const auto turn = context_->queue->turn();
    context_->queue->finish();
    if (bytes > 0) copy_async(host, from, bytes, cudaMemcpyDeviceToHost, context_->queue->stream());
    context_->queue->finish();
  }

  Steps steps() const {
    const auto turn = context_->queue->turn();
    return Steps(context_);
  }

  template <class T, class Functor>
  void for_each(const Grid& grid, const Functor& functor) const {
    for_each_index(grid.elements(), MapElement<T, Functor>{grid, functor});
  }

  template <class T, class Functor, class Finish>
  void reduce(const Grid& grid, const Functor& functor, const Finish& finish) const {
    enqueue([&] { cuda::reduce<Launcher, T>(*context_, grid, functor, finish); });
  }

  template <class Functor>
  void for_each_index(Index count, const Functor& functor) const {
    if (count > 0) enqueue([&] { Launcher::launch(context_->queue->stream(), count, functor); });
  }

  template <class T>
  void gemm(const Gemm<T>& product) const {
    enqueue([&] { context_->blas().multiply(product, precision_); });
    const Destination<T> in_place{product.c, product.columns, product.epilogue, false};
    if (in_place.changes_values()) for_each_index(product.rows * product.columns, Deliver<T, T>{product.c, in_place});
  }

  template <class T>
  void convolve(const Convolution& c, const T* input, const T* weights, T* output, const Epilogue<T>& epilogue) const {
    solve<T>(c, Unknown::output, {input, weights, nullptr}, {output, c.filters, epilogue, false});
  }

  template <class T>
  void convolve_input_gradient(const Convolution& c, const T* output_gradient, const T* weights, T* input_gradient,
                               const Epilogue<T>& epilogue) const {
    solve<T>(c, Unknown::input, {nullptr, weights, output_gradient}, {input_gradient, c.channels, epilogue, false});
  }

  template <class T>
  void convolve_weight_gradient(const Convolution& c, const T* input, const T* output_gradient,
                                T* weight_gradient) const {
    solve<T>(c, Unknown::weights, {input, nullptr, output_gradient}, {weight_gradient, 1, {}, true});
  }

 private:
  void enqueue(FunctionRef<void()> operation) const {
    const auto turn = context_->queue->turn();
    if (context_->queue->mode != Queue::Mode::replaying) operation();
  }

  template <class T>
  void solve(const Convolution& c, Unknown unknown, const std::array<const T*, 3>& known,
             const Destination<T>& destination) const {
    enqueue([&] { Convolver<Launcher, T>(*context_, {c, unknown, precision_}, known).run(destination); });
  }

  std::shared_ptr<Context> context_;
  Precision precision_;
  std::string reason_;
};

}  // namespace millrace::detail::cuda
