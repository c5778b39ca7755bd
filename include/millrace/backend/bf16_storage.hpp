#pragma once

#include <concepts>
#include <millrace/backend/buffer.hpp>
#include <millrace/backend/output_layout.hpp>

// What `Precision::bf16_storage` asks of a backend. Code that serves both storage types calls the arithmetic's type `T`
// and the stored type `S`.
namespace millrace::detail {

/// The backend's lanes and products read and write `Bfloat16` themselves. `write_weight_gradient` is like
/// `convolve_weight_gradient`, but overwrites its result. On any other backend, the engine widens each operation's
/// operands to fp32 and rounds its results.
template <class B, class T>
concept HasBf16Kernels = std::same_as<T, float> &&
                         requires(const B backend, Convolution c, Bfloat16* data, Epilogue<float, Bfloat16> epilogue) {
                           backend.write_weight_gradient(c, data, data, data);
                           backend.convolve(c, data, data, data, epilogue, OutputLayout<float>{});
                           backend.convolve_input_gradient(c, data, data, data, epilogue, OutputLayout<float>{});
                           backend.gemm(Gemm<float, Bfloat16>{});
                           backend.gemm(Gemm<float, Bfloat16, float>{});
                         };

/// Copies one block of an array, and rounds each element to bf16 on the way.
template <class From, class To>
struct RoundBlock {
  static constexpr Index size = 256;

  const From* from;
  To* to;
  Index count;

  MILLRACE_PORTABLE void operator()(Index block) const {
    const Index first = block * size;
    if (first + size <= count) return round(from + first, to + first, size);  // At -O2, only a fixed count vectorises.
    round(from + first, to + first, count - first);
  }

  MILLRACE_PORTABLE static void round(const From* __restrict source, To* __restrict target, Index elements) {
    for (Index i = 0; i < elements; ++i) target[i] = static_cast<To>(static_cast<Bfloat16>(source[i]));
  }
};

/// Copies an array with its values rounded to bf16. Each side is `float` or `Bfloat16`, and the two do not overlap.
template <Backend B, class From, class To>
void copy_rounded(const B& backend, const From* from, To* to, Index count) {
  if constexpr (HasBf16Kernels<B, float> && !std::same_as<From, To>) {
    backend.template for_each<float>(Grid::flat(count), Copy<From, To>{from, to});
  } else {
    backend.for_each_index(divide_up(count, RoundBlock<From, To>::size), RoundBlock<From, To>{from, to, count});
  }
}

}  // namespace millrace::detail
