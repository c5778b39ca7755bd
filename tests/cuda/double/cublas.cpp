// cuBLAS, as plain loops that believe only what their arguments say.

#include <algorithm>

#include "runtime.hpp"

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): NVIDIA's names
struct cublasContext {
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
};

namespace {

using fake::machine, fake::rounded, millrace::detail::Bfloat16;

/// A column-major matrix, used as it is or transposed.
template <class T>
struct Matrix {
  const void* data;
  cublasOperation_t operation;
  int leading;

  T at(long row, long column) const {
    return static_cast<const T*>(data)[operation == CUBLAS_OP_N ? column * leading + row : row * leading + column];
  }
};

template <class T, class Factor, class Result>
void multiply(int m, int n, int k, T alpha, Matrix<Factor> a, Matrix<Factor> b, T beta, Result* c, int leading,
              unsigned dropped_bits) {
  const auto factor = [&](Factor value) -> double {
    return dropped_bits > 0 ? rounded(static_cast<float>(value), dropped_bits) : static_cast<T>(value);
  };
  for (long i = 0; i < long{m} * n; ++i) {
    double sum = 0;
    for (long j = 0; j < k && machine().computes_products; ++j) sum += factor(a.at(i % m, j)) * factor(b.at(j, i / m));
    Result& out = c[i / m * leading + i % m];
    out = static_cast<Result>(static_cast<T>(alpha * sum + (beta != 0 ? beta * static_cast<T>(out) : 0)));
  }
}

/// The rows of cublasGemmEx's table of types that the backend may use.
bool is_supported(cudaDataType a, cudaDataType b, cudaDataType c, cublasComputeType_t compute) {
  if (a != b || (a == CUDA_R_64F) != (compute == CUBLAS_COMPUTE_64F)) return false;
  if (a == CUDA_R_16BF) return compute == CUBLAS_COMPUTE_32F && (c == CUDA_R_16BF || c == CUDA_R_32F);
  return c == a;
}

}  // namespace

const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "a pretended error"; }
cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  fake::destroy_library_handle();
  return delete handle, CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  if (fake::is_capturing()) fake::violation("cublasCreate during a capture");
  fake::load_library();
  return *handle = new cublasContext, CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return *handle = {stream, false}, CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t math) {
  return handle->math = math, CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, std::size_t bytes) {
  return handle->has_workspace = fake::on_device(workspace, bytes), CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int m, int n, int k,
                            const void* alpha, const void* a, cudaDataType type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  const auto turn = fake::turn();
  if (cudaGetLastError() != cudaSuccess) return CUBLAS_STATUS_EXECUTION_FAILED;
  if (!handle->has_workspace) fake::violation("cuBLAS has no workspace, so it would allocate");
  if (lda < (on_a == CUBLAS_OP_N ? m : k) || ldb < (on_b == CUBLAS_OP_N ? k : n) || ldc < m ||
      !is_supported(type, b_type, c_type, compute)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  if (c_type == CUDA_R_16BF && handle->math != CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)
    fake::violation("cuBLAS may add up its partial sums in bf16");
  unsigned dropped = compute == CUBLAS_COMPUTE_32F_FAST_TF32 ? 13 : 0;
  if (compute == CUBLAS_COMPUTE_32F_FAST_16BF) dropped = 16;
  machine().inexact_products += dropped > 0 ? 1 : 0;
  const auto run = [&]<class Factor, class Result>(Factor /*factor*/, Result* out) {
    using T = millrace::detail::ArithmeticOf<Factor>;
    fake::enqueue(handle->stream, [=, scale = *static_cast<const T*>(alpha), kept = *static_cast<const T*>(beta)] {
      multiply<T, Factor>(m, n, k, scale, {a, on_a, lda}, {b, on_b, ldb}, kept, out, ldc, dropped);
    });
  };
  if (type == CUDA_R_16BF) {
    c_type == type ? run(Bfloat16{}, static_cast<Bfloat16*>(c)) : run(Bfloat16{}, static_cast<float*>(c));
  } else {
    type == CUDA_R_64F ? run(0.0, static_cast<double*>(c)) : run(0.0F, static_cast<float*>(c));
  }
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int m,
                                          int n, int k, const void* alpha, const void* a, cudaDataType type, int lda,
                                          long long a_step, const void* b, cudaDataType b_type, int ldb,
                                          long long b_step, const void* beta, void* c, cudaDataType c_type, int ldc,
                                          long long c_step, int count, cublasComputeType_t compute,
                                          cublasGemmAlgo_t algorithm) {
  if (count > 1 && c_step < static_cast<long long>(ldc) * n)
    fake::violation("the results of a batch of products overlap");
  const auto moved = [](const void* matrix, cudaDataType of, long long elements) {
    return const_cast<char*>(static_cast<const char*>(matrix)) + elements * (of == CUDA_R_64F ? 8 : 4);
  };
  cublasStatus_t status = type == CUDA_R_16BF ? CUBLAS_STATUS_NOT_SUPPORTED : CUBLAS_STATUS_SUCCESS;
  for (int i = 0; i < count && status == CUBLAS_STATUS_SUCCESS; ++i) {
    status = cublasGemmEx(handle, on_a, on_b, m, n, k, alpha, moved(a, type, i * a_step), type, lda,
                          moved(b, b_type, i * b_step), b_type, ldb, beta, moved(c, c_type, i * c_step), c_type, ldc,
                          compute, algorithm);
  }
  return status;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
