#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <millrace/backend/attention.hpp>
#include <millrace/backend/backend.hpp>
#include <millrace/backend/cpu/grid_loops.hpp>
#include <millrace/backend/cpu/precision_log.hpp>
#include <millrace/backend/cpu/steps.hpp>
#include <millrace/backend/cpu/vector_rows.hpp>
#include <millrace/backend/output_layout.hpp>
#include <millrace/backend/pixel_loader.hpp>
#include <millrace/backend/recurrence.hpp>
#include <millrace/backend/weight_cache.hpp>
#include <millrace/core/float_mode.hpp>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace millrace {
namespace detail::cpu {

template <class T>
class Convolver;

}  // namespace detail::cpu

/// How a `Cpu` backend uses the processor.
struct CpuOptions {
  int threads = 0;                                  ///< 0 for `core_budget()`. Results never depend on it.
  std::optional<InstructionSet> instruction_set{};  ///< by default, the widest that the processor has
  bool direct_convolution = false;                  ///< never use Winograd's algorithms
  /// How long an idle thread stays ready before it sleeps. A server that predicts now and then can trade processor
  /// time for latency by raising it.
  double spin_seconds = detail::ThreadPool::default_spin_seconds;
};

/// The backend that runs on the processor. Copies share their threads, and take turns on them.
class Cpu {
 public:
  using Memory = detail::HostMemory;
  static constexpr bool shares_host_memory = true;
  static constexpr std::string_view kind = "cpu";
  static constexpr bool convolves_volumes = true;

  /// Internal. These three tell the engine which fusions the backend can run.
  static constexpr bool gelu_in_products = true;
  static constexpr bool activations_in_norms = true;
  static constexpr bool reads_strided_gradients = true;

  Cpu() : Cpu(CpuOptions{}) {}

  /// Opens the processor in fp32, with threads of its own.
  explicit Cpu(const CpuOptions& options);

  static Cpu open(std::string_view which, const DeviceOptions& options, std::string reason);

  /// The number of threads that compute, the caller's among them.
  int threads() const { return shared_->machine.threads(); }

  /// The instruction set whose kernels run.
  InstructionSet instruction_set() const { return shared_->machine.instruction_set(); }

  /// Changes the number of threads for all the copies of this backend. 0 means `core_budget()`.
  void set_threads(int count) const;

  /// Returns a backend with the same options and its own threads, for a replica.
  Cpu sibling(int number) const;

  /// Such as "CPU (avx2, 8 threads)".
  std::string description() const;

  /// The threads, the instruction set, the precision and the free memory.
  DeviceInfo info() const;

  /// With bf16, layers that use Winograd's algorithm stay in fp32, because it is faster. Without AVX-512 BF16, every
  /// layer does. `info()` lists the layers that stay in fp32. bf16-storage needs no particular instructions.
  Cpu with_precision(Precision precision) const;

  static std::size_t scratch_bytes(std::size_t largest_tensor, std::size_t /*largest_upload*/) {
    return largest_tensor + (std::size_t{64} << 20U);
  }

  static detail::cpu::Steps steps() { return {}; }

  static Memory allocate(std::size_t bytes) { return Memory(bytes); }

  static void upload(void* to, const void* host, std::size_t bytes) {
    if (bytes > 0) std::memcpy(to, host, bytes);
  }

  static void download(void* host, const void* from, std::size_t bytes) { upload(host, from, bytes); }

  template <class T, class Functor>
  void for_each(const Grid& grid, const Functor& functor) const {
    detail::cpu::for_each<T>(Turn(*shared_).machine, grid, functor);
  }

  template <class T, class Functor, class Finish>
  void reduce(const Grid& grid, const Functor& functor, const Finish& finish) const {
    detail::cpu::reduce<T>(Turn(*shared_).machine, grid, functor, finish);
  }

  template <class Functor>
  void for_each_index(Index count, const Functor& functor) const {
    detail::cpu::for_each_index(Turn(*shared_).machine, count, functor);
  }

  /// Internal. See `detail::pass_over_rows`.
  template <class T, class Functor>
  void pass_over_rows(Index rows, Index width, Index cost, const Functor& functor) const {
    detail::cpu::pass_over_rows<T>(Turn(*shared_).machine, Grid::matrix(rows, width), cost, functor);
  }

  /// Internal. See `ReducesResults`.
  template <class T, class Functor>
  void reduce_pixels(const Functor& functor, Index start, Index pixels, Index channels,
                     const detail::PartialSums<T>& partial) const {
    const detail::cpu::Run run{{0, 0, 0, 0, start}, pixels, channels};
    detail::cpu::reduction_kernel<T, Functor>(instruction_set())(&functor, &run, partial.sums, partial.stride);
  }

  /// Internal. See `TakesPixelLoader`.
  template <class T, class Functor>
  void map_pixels(const Functor& functor, Index pixels, Index channels) const {
    const detail::cpu::Run run{{}, pixels, channels};
    detail::cpu::map_kernel<T, Functor>(instruction_set())(&functor, &run);
  }

  template <class T>
  void gemm(const Gemm<T>& product) const;

  template <class T>
  void convolve(const Convolution& c, const T* input, const T* weights, T* output, const Epilogue<T>& epilogue,
                const detail::OutputLayout<T>& layout = {}, detail::WeightCache* cache = nullptr,
                const detail::PixelLoader<T>* loader = nullptr) const;

  template <class T>
  void convolve_input_gradient(const Convolution& c, const T* output_gradient, const T* weights, T* input_gradient,
                               const Epilogue<T>& epilogue, const detail::OutputLayout<T>& layout = {},
                               detail::WeightCache* cache = nullptr) const;

  template <class T>
  void convolve_weight_gradient(const Convolution& c, const T* input, const T* output_gradient, T* weight_gradient,
                                const detail::PixelLoader<T>* loader = nullptr) const;

  /// Internal. Runs the steps of an LSTM or a GRU.
  template <detail::Cell Kind, bool IsBackward, class T>
  void recur(const detail::Recurrence<T>& recurrence) const;

  /// Internal. Adds up the gradients of an LSTM's or a GRU's weights over the steps.
  template <class T>
  void add_weight_gradients(const detail::Recurrence<T>& recurrence,
                            const detail::RecurrentWeightGradients<T>& to) const;

  /// Internal. See `AttendsInTiles`.
  template <bool IsBackward, class T>
  void attend(const detail::Attention<T>& attention) const;

 private:
  struct Shared {
    explicit Shared(const CpuOptions& options);

    std::mutex mutex;
    detail::cpu::Machine machine;
    bool direct_convolution;
    std::string reason;
    detail::cpu::PrecisionLog precisions;
  };

  /// Locks the machine for one operation, and sets the kernels' floating-point mode meanwhile.
  struct Turn {
    explicit Turn(Shared& shared) : lock(shared.mutex), machine(shared.machine) {}

    std::lock_guard<std::mutex> lock;
    detail::FastFloatMode mode;
    detail::cpu::Machine& machine;
  };

  template <class T>
  detail::cpu::Convolver<T> convolver(const Turn& turn, const Convolution& convolution) const;

  std::shared_ptr<Shared> shared_;
  Precision precision_ = Precision::fp32;
  bool uses_bf16_ = false;
};

static_assert(Backend<Cpu>);

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/backend/cpu/cpu.ipp>
#include <millrace/backend/cpu/products.ipp>
#endif
