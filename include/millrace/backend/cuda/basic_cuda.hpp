#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <millrace/backend/backend.hpp>
#include <millrace/backend/cuda/convolution.hpp>
#include <millrace/backend/cuda/fused_attention.hpp>
#include <millrace/backend/cuda/late_finish.hpp>
#include <millrace/backend/cuda/steps.hpp>
#include <millrace/backend/output_layout.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace millrace::detail::cuda {

/// All of `millrace::Cuda` but its kernels, so that it is plain C++. `Kernels` is in `kernels/kernels.cuh`.
template <class Kernels>
class BasicCuda {
 public:
  using Memory = DeviceMemory;
  static constexpr bool shares_host_memory = false;
  static constexpr std::string_view kind = "gpu";
  static constexpr bool relu_mask_in_extra_pass = true;
  static constexpr bool gelu_in_products = true;
  static constexpr bool convolves_volumes = true;

  BasicCuda() : BasicCuda(CudaOptions{}) {}

  /// Opens the first card that matches and can be used, or throws a `DeviceError` that says why each card failed.
  [[gnu::cold]] explicit BasicCuda(const CudaOptions& options) {
    check_option(options.timed_engines >= 0, "timed_engines", options.timed_engines, "0 or more");
    std::string refusals;
    for (const GpuInfo& gpu : gpus_matching(options.device)) {
      try {
        precision_ = precision_on(gpu, options.precision);
        context_ = Context::open(gpu, options, &Kernels::probe);
        if (!refusals.empty()) reason_ = "passed over " + refusals;
        return;
      } catch (const DeviceError& error) {
        refusals += text(refusals.empty() ? "" : "; ", error.what());
      }
    }
    throw DeviceError(refusals);
  }

  static BasicCuda open(std::string_view which, const DeviceOptions& options, const std::string& reason) {
    BasicCuda card({.device = std::string(which),
                    .precision = options.precision,
                    .deterministic = options.deterministic,
                    .memory_limit = options.memory_limit,
                    .timed_engines = options.timed_engines});
    card.reason_ = text(reason, which.empty() ? "; this is the first usable GPU" : "", card.reason_.empty() ? "" : "; ",
                        card.reason_);
    return card;
  }

  const GpuInfo& gpu() const { return context_->queue->gpu(); }

  /// Opens the card for replica `number`, counted from 1, with the same options. Its index is this card's plus
  /// `number`, wrapping around.
  [[gnu::cold]] BasicCuda sibling(int number) const {
    const auto cards = static_cast<int>(list_gpus().size());
    if (number >= cards) fail<DeviceError>("each replica needs a GPU of its own, and this machine has ", cards);
    CudaOptions options = context_->options;
    options.device = digits((gpu().index + number) % cards);
    options.precision = precision_;
    return BasicCuda(options);
  }

  /// The backend's stream, for kernels and libraries of your own. Work on the stream is ordered with the
  /// backend's work. Call this each time and do not keep the result: the call tells the backend that the
  /// step uses the stream, so that the step is never replayed as a graph. The call also makes the card
  /// the thread's current device, as a launch needs.
  cudaStream_t stream() const {
    check(cudaSetDevice(gpu().index), "select its device");
    const auto turn = context_->queue->turn();
    context_->queue->note_unrecordable("use the stream");
    return context_->queue->stream();
  }

  /// Internal.
  Queue& queue() const { return *context_->queue; }

  std::string description() const { return to_string(gpu()); }

  [[gnu::cold]] DeviceInfo info() const {
    const auto turn = context_->queue->turn();
    DeviceInfo info{gpu().name, gpu().pci_id, precision_, context_->queue->memory_free(), {}, 0, reason_};
    if (gpu().watchdog) info.notes.emplace_back("a display watchdog ends any kernel that runs for several seconds");
    if (!context_->options.deterministic)
      info.notes.emplace_back("not deterministic: runs may differ in their last bits");
    info.has_tf32 = has_tf32(gpu());
    for (const std::string& note : context_->queue->notes()) info.notes.push_back(note);
    return info;
  }

  BasicCuda with_precision(Precision precision) const {
    BasicCuda changed = *this;
    changed.precision_ = precision_on(gpu(), precision);
    return changed;
  }

  /// Internal. The next three functions are described at `PicksEngines`.
  std::string engine_picks() const {
    const auto turn = context_->queue->turn();
    return context_->cudnn.picks();
  }

  void use_engine_picks(const std::string& picks) const {
    const auto turn = context_->queue->turn();
    context_->cudnn.use_picks(picks);
  }

  void stop_timing_engines() const {
    const auto turn = context_->queue->turn();
    context_->cudnn.stop_timing();
  }

  Memory allocate(std::size_t bytes) const { return {context_->queue, bytes}; }

  std::size_t scratch_bytes(std::size_t largest_tensor, std::size_t largest_upload) const {
    const auto turn = context_->queue->turn();
    constexpr std::size_t sums = std::size_t{1} << 20U;
    return Blas::workspace_bytes(gpu()) + context_->cudnn.workspace_bound() +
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

  /// Internal. See `TimesSteps`.
  void mark_time(Index label) const {
    const auto turn = context_->queue->turn();
    if (context_->timer == nullptr) return;
    submit([event = context_->timer->mark(label)](Context& context) {
      StepTimer::record(event, context.queue->stream());
    });
  }

  template <class T, class Functor>
  void for_each(const Grid& grid, const Functor& functor) const {
    submit([=](Context& context) { Kernels::template map<T>(context.queue->stream(), grid, functor); });
  }

  template <class T, class Functor, class Finish>
  void reduce(const Grid& grid, const Functor& functor, const Finish& finish) const {
    reduce_segments<T>(grid, 1, functor, finish);
  }

  /// Internal. See `ReducesEachSample`.
  template <class T, class Functor, class Finish>
  void reduce_each_sample(const Grid& grid, const Functor& functor, const Finish& finish) const {
    reduce_segments<T>(grid, grid.samples, functor, finish);
  }

  /// Internal. See `detail::for_each_row`.
  template <class Functor>
  void for_each_row(Index rows, Index width, const Functor& functor) const {
    submit([=](Context& context) { Kernels::for_each_row(context.queue->stream(), rows, width, functor); });
  }

  template <class Functor>
  void for_each_index(Index count, const Functor& functor) const {
    if (count > 0) submit([=](Context& context) { Kernels::for_each_index(context.queue->stream(), count, functor); });
  }

  template <class T, class Factor = T, class Result = Factor>
  void gemm(const Gemm<T, Factor, Result>& product) const {
    submit([product, precision = precision_](Context& context) { context.blas().multiply(product, precision); });
    const Destination<T, Result> in_place{product.c, product.columns, product.epilogue};
    const Grid result = Grid::matrix(product.rows, product.columns);
    if (product.gelu.pass != GeluPass::none) {
      for_each<T>(result, DeliverThroughGelu<T, Result>{product.c, product.epilogue, product.gelu});
    } else if (in_place.changes_values()) {
      for_each<T>(result, Deliver<T, Result, Result>{product.c, in_place});
    }
  }

  /// Internal. Runs a strided batch of products in one launch.
  template <class T>
  void gemm_each(const StridedGemms<T>& products) const {
    submit([products, precision = precision_](Context& context) { context.blas().multiply(products, precision); });
  }

  /// Internal. See `detail::attend`. Only attention in bf16 storage can be fused.
  template <bool IsBackward>
  bool try_attend(const Bf16Attention& attention, float* workspace) const {  // NOLINT(*-non-const-parameter)
    return FusedAttention<BasicCuda>(*this, *context_, attention, IsBackward, workspace).try_submit();
  }

  /// The convolution follows `layout.pixel_step`, and never calls a reducer.
  template <class S, class T = ArithmeticOf<S>>
  void convolve(const Convolution& c, const S* input, const S* weights, S* output, const Epilogue<T, S>& epilogue,
                const OutputLayout<T>& layout = {}) const {
    solve<T, S>(c, Unknown::output, {input, weights, nullptr},
                {output, c.filters, epilogue, false, std::max(layout.pixel_step, c.filters)});
  }

  template <class S, class T = ArithmeticOf<S>>
  void convolve_input_gradient(const Convolution& c, const S* output_gradient, const S* weights, S* input_gradient,
                               const Epilogue<T, S>& epilogue, const OutputLayout<T>& layout = {}) const {
    solve<T, S>(c, Unknown::input, {nullptr, weights, output_gradient},
                {input_gradient, c.channels, epilogue, false, std::max(layout.pixel_step, c.channels)});
  }

  template <class T>
  void convolve_weight_gradient(const Convolution& c, const T* input, const T* output_gradient,
                                T* weight_gradient) const {
    solve<T, T>(c, Unknown::weights, {input, nullptr, output_gradient},
                {weight_gradient, c.weight_elements(), {}, true});
  }

  /// Internal. See `HasBf16Kernels`.
  void write_weight_gradient(const Convolution& c, const Bfloat16* input, const Bfloat16* output_gradient,
                             Bfloat16* weight_gradient) const {
    solve<float, Bfloat16>(c, Unknown::weights, {input, nullptr, output_gradient},
                           {weight_gradient, c.weight_elements()});
  }

 private:
  /// `operation(context)` may run after this returns, so it must hold copies of its arguments.
  template <class Operation>
  void submit(const Operation& operation) const {
    context_->queue->submit([context = context_.get(), operation] { operation(*context); });
  }

  template <class T, class Functor, class Finish>
  void reduce_segments(const Grid& grid, Index segments, const Functor& functor, const Finish& finish) const {
    submit([=](Context& context) {
      constexpr int count = Functor::sums;
      cudaStream_t stream = context.queue->stream();
      const ReductionScratch<T> scratch = context.reduction_scratch<T>(count);
      if constexpr (!AsksForWideLanes<Functor>) {
        if (const Index all = segments * grid.channels; !grid.is_flat() && all > ReductionLayout::tile_channels) {
          auto* totals = context.scratch<Sums<double, count>>(Scratch::totals, all);
          Kernels::reduce(stream, scratch, grid, segments, functor, StoreTotals<count>{totals});
          return Kernels::for_each_index(stream, all, FinishStoredTotals<count, Finish>{totals, finish});
        }
      }
      Kernels::reduce(stream, scratch, grid, segments, functor, finish);
    });
  }

  template <class T, class S>
  void solve(const Convolution& c, Unknown unknown, const std::array<const S*, 3>& known,
             const Destination<T, S>& destination) const {
    submit([=, precision = precision_](Context& context) {
      Convolver<Kernels, T, S>(context, c, unknown, precision, known).run(destination);
    });
  }

  std::shared_ptr<Context> context_;
  Precision precision_ = Precision::fp32;
  std::string reason_;
};

}  // namespace millrace::detail::cuda
