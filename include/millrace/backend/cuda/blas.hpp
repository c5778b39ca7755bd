#pragma once

#include <cublas_v2.h>

#include <limits>
#include <memory>
#include <millrace/backend/cuda/capture.hpp>
#include <millrace/backend/cuda/device_memory.hpp>
#include <millrace/backend/operations.hpp>
#include <type_traits>

namespace millrace::detail::cuda {

inline void check(cublasStatus_t status, const char* doing) {
  if (status != CUBLAS_STATUS_SUCCESS)
    fail<DeviceError>("cuBLAS failed to ", doing, ": ", cublasGetStatusString(status));
}

/// The precision of a product whose factors are stored as `S`. With bf16 storage, only a user's layer multiplies
/// floats.
template <class S>
Precision product_precision(Precision asked) {
  if (std::is_same_v<S, double>) return Precision::fp32;
  if (std::is_same_v<S, Bfloat16>) return Precision::bf16;
  return asked == Precision::bf16_storage ? Precision::tf32 : asked;
}

/// cuBLAS on a queue's stream. It is given a workspace so that it never allocates, and so can be captured in a graph.
class Blas {
 public:
  static std::size_t workspace_bytes(const GpuInfo& gpu) { return std::size_t{gpu.capability >= 90 ? 32U : 4U} << 20U; }

  [[gnu::cold]] explicit Blas(const std::shared_ptr<Queue>& queue) : workspace_(queue, workspace_bytes(queue->gpu())) {
    cublasHandle_t handle = nullptr;
    check(cublasCreate(&handle), "start");
    handle_.reset(handle);
    watch_for_exit();
    check(cublasSetStream(handle, queue->stream()), "take a stream");  // first: it resets the workspace
    check(cublasSetWorkspace(handle, workspace_.data(), workspace_.size()), "take a workspace");
    // Otherwise cuBLAS may add up the parts of a long sum in the result's type, which can be bf16.
    check(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), "keep its sums in fp32");
  }

  /// Computes the product without its epilogue. cuBLAS is column-major, so it is asked for the transpose: c' = b' a'.
  template <class T, class Factor, class Result>
  void multiply(const Gemm<T, Factor, Result>& g, Precision precision) const {
    const cudaDataType type = type_of<Factor>();
    const int rows = narrowed(g.rows);
    const int columns = narrowed(g.columns);
    const int depth = narrowed(g.depth);
    const T one = 1;
    const T kept = g.accumulate ? 1 : 0;
    check(cublasGemmEx(handle_.get(), operation(g.b), operation(g.a), columns, rows, depth, &one,  //
                       g.b.data, type, g.b.transposed ? depth : columns,                           //
                       g.a.data, type, g.a.transposed ? rows : depth, &kept,                       //
                       g.c, type_of<Result>(), columns, compute_type(type, product_precision<Factor>(precision)),
                       CUBLAS_GEMM_DEFAULT),
          "multiply matrices");
  }

  template <class T>
  void multiply(const StridedGemms<T>& all, Precision precision) const {
    const Gemm<T>& g = all.first;
    const cudaDataType type = type_of<T>();
    const int rows = narrowed(g.rows);
    const int columns = narrowed(g.columns);
    const int depth = narrowed(g.depth);
    const T one = 1;
    const T kept = g.accumulate ? 1 : 0;
    check(cublasGemmStridedBatchedEx(handle_.get(), operation(g.b), operation(g.a), columns, rows, depth, &one,  //
                                     g.b.data, type, g.b.transposed ? depth : columns, all.b_step,               //
                                     g.a.data, type, g.a.transposed ? rows : depth, all.a_step, &kept,           //
                                     g.c, type, columns, all.c_step, narrowed(all.count),
                                     compute_type(type, product_precision<T>(precision)), CUBLAS_GEMM_DEFAULT),
          "multiply a batch of matrices");
  }

 private:
  static int narrowed(Index extent) {
    if (extent > std::numeric_limits<int>::max()) fail<DeviceError>("cuBLAS cannot take a matrix side of ", extent);
    return static_cast<int>(extent);
  }

  template <class T>
  static cublasOperation_t operation(const Operand<T>& operand) {
    return operand.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  }

  template <class S>
  static cudaDataType type_of() {
    if (std::is_same_v<S, Bfloat16>) return CUDA_R_16BF;
    return std::is_same_v<S, float> ? CUDA_R_32F : CUDA_R_64F;
  }

  static cublasComputeType_t compute_type(cudaDataType factors, Precision precision) {
    if (factors == CUDA_R_64F) return CUBLAS_COMPUTE_64F;
    if (factors == CUDA_R_16BF || precision == Precision::fp32) return CUBLAS_COMPUTE_32F;
    return precision == Precision::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F_FAST_16BF;
  }

  DeviceMemory workspace_;
  Owned<cublasHandle_t, destroy_between_captures<cublasDestroy, cublasContext>> handle_;
};

}  // namespace millrace::detail::cuda
