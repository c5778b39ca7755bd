#pragma once

// The CUDA backend. It needs nvcc, cuDNN 9, cuBLAS and Thrust: link `millrace::cuda`.
#if !defined(__CUDACC__)
#error "millrace: a file that includes <millrace/cuda.hpp> must be compiled by nvcc; name it .cu"
#elif !__has_include(<cudnn.h>)
#error "millrace: <millrace/cuda.hpp> needs cuDNN 9 (pip: nvidia-cudnn-cu13)"
#endif

#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system_error.h>

#include <millrace/backend/cuda/basic_cuda.hpp>
#include <millrace/backend/cuda/kernels/kernels.cuh>

namespace millrace {

namespace detail::cuda {

template <int = 0>  // a template, so that several files may hold it
__global__ void do_nothing() {}

struct DeviceLauncher {
  static cudaError_t probe() {
    cudaFuncAttributes attributes{};
    return cudaFuncGetAttributes(&attributes, do_nothing<>);
  }

  template <class... Arguments>
  static void launch(cudaStream_t stream, const LaunchShape& shape, void (*kernel)(Arguments...),
                     const std::type_identity_t<Arguments>&... arguments) {
    cudaLaunchConfig_t configuration{};
    configuration.gridDim = static_cast<unsigned>(shape.blocks);
    configuration.blockDim = static_cast<unsigned>(shape.threads);
    configuration.dynamicSmemBytes = shape.shared_bytes;
    configuration.stream = stream;
    check(cudaLaunchKernelEx(&configuration, kernel, arguments...), "launch a kernel");
  }

  /// Under `par_nosync`, `for_each_n` neither allocates nor waits, so it can be captured.
  template <class Functor>
  static void for_each_index(cudaStream_t stream, Index count, const Functor& functor) {
    try {
      thrust::for_each_n(thrust::cuda::par_nosync.on(stream), thrust::counting_iterator<Index>(0), count, functor);
    } catch (const thrust::system_error& error) {
      fail<DeviceError>("CUDA failed to launch a kernel: ", error.what());
    }
  }
};

}  // namespace detail::cuda

/// The backend that runs on an NVIDIA GPU, made from `CudaOptions`. Copies share the card and its stream. It has the
/// members that `Backend` describes.
using Cuda = detail::cuda::BasicCuda<detail::cuda::Kernels<detail::cuda::DeviceLauncher>>;

static_assert(Backend<Cuda>);

}  // namespace millrace
