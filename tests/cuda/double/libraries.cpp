// cuBLAS and cuDNN, as plain loops that believe only what their arguments and descriptors say.

#include <array>
#include <bit>
#include <cstring>
#include <map>

#include "machine.hpp"

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): NVIDIA's names
struct cublasContext {
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
};

struct cudnnContext {
  cudaStream_t stream = nullptr;
};

namespace {

using fake::machine;
using Numbers = std::array<std::int64_t, 4>;

float rounded(float value, unsigned dropped_bits) {
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + (1U << dropped_bits >> 1U)) >>
                              dropped_bits << dropped_bits);
}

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

template <class T>
void multiply(int m, int n, int k, T alpha, Matrix<T> a, Matrix<T> b, T beta, T* c, int leading,
              unsigned dropped_bits) {
  const auto factor = [&](T value) -> double {
    return dropped_bits > 0 ? rounded(static_cast<float>(value), dropped_bits) : value;
  };
  for (long i = 0; i < long{m} * n; ++i) {
    double sum = 0;
    for (long j = 0; j < k; ++j) sum += factor(a.at(i % m, j)) * factor(b.at(j, i / m));
    T& out = c[i / m * leading + i % m];
    out = static_cast<T>(alpha * sum + (beta != 0 ? beta * out : 0));
  }
}

struct Descriptor {
  template <class T = std::int64_t>
  T get(cudnnBackendAttributeName_t name) const {
    T value{};
    const std::vector<std::byte>& bytes = attributes.at(name);
    std::memcpy(static_cast<void*>(&value), bytes.data(), std::min(bytes.size(), sizeof value));
    return value;
  }

  const Descriptor& part(cudnnBackendAttributeName_t name) const { return *static_cast<Descriptor*>(get<void*>(name)); }

  cudnnBackendDescriptorType_t type;
  std::map<int, std::vector<std::byte>> attributes{};
  bool finalized = false;
  std::size_t engine = 0;
  const Descriptor* graph = nullptr;
};

struct Engine {
  cudnnBackendNumericalNote_t note;
  std::int64_t workspace;
};

// In the heuristics' order, with the tempting ones first.
constexpr std::array engines{
    Engine{CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP, std::int64_t{1} << 40U}, Engine{CUDNN_NUMERICAL_NOTE_TENSOR_CORE, 0},
    Engine{CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC, 0}, Engine{CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP, 1000}};

struct Tensor {
  Numbers extents;  // N, C, H, W
  Numbers strides;
  bool is_bf16;
  std::byte* data;

  std::size_t bytes() const { return static_cast<std::size_t>(extents[0] * strides[0]) * (is_bf16 ? 2 : 4); }
  std::size_t place(const Numbers& at) const {
    return static_cast<std::size_t>(at[0] * strides[0] + at[1] * strides[1] + at[2] * strides[2] + at[3] * strides[3]);
  }

  std::vector<double> read(unsigned dropped_bits) const {
    std::vector<double> values(static_cast<std::size_t>(extents[0] * strides[0]));
    for (std::size_t i = 0; i < values.size(); ++i) {
      float value = 0;
      std::memcpy(reinterpret_cast<std::byte*>(&value) + (is_bf16 ? 2 : 0), data + i * (is_bf16 ? 2 : 4),
                  is_bf16 ? 2 : 4);
      values[i] = rounded(value, dropped_bits);
    }
    return values;
  }

  void write(const std::vector<double>& values) const {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const float value = rounded(static_cast<float>(values[i]), is_bf16 ? 16 : 0);
      std::memcpy(data + i * (is_bf16 ? 2 : 4), reinterpret_cast<const std::byte*>(&value) + (is_bf16 ? 2 : 0),
                  is_bf16 ? 2 : 4);
    }
  }
};

Tensor tensor_of(const Descriptor& described, const Descriptor& arguments) {
  Tensor tensor{described.get<Numbers>(CUDNN_ATTR_TENSOR_DIMENSIONS), described.get<Numbers>(CUDNN_ATTR_TENSOR_STRIDES),
                described.get<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE) == CUDNN_DATA_BFLOAT16, nullptr};
  for (std::size_t i = 0; i < 3; ++i) {
    if (arguments.get<Numbers>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS)[i] != described.get(CUDNN_ATTR_TENSOR_UNIQUE_ID))
      continue;
    tensor.data = arguments.get<std::array<std::byte*, 3>>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)[i];
  }
  if (reinterpret_cast<std::intptr_t>(tensor.data) % described.get(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT) != 0) {
    fake::violation("a tensor is less aligned than its descriptor says");
  }
  return tensor;
}

struct Convolution {
  std::array<Tensor, 3> tensors;  // x, w, y
  std::size_t unknown;
  Numbers padding;
  Numbers stride;
  Numbers dilation;
  unsigned dropped_bits;

  void operator()() const {
    for (const Tensor& tensor : tensors) {
      if (!fake::on_device(tensor.data, tensor.bytes())) return fake::violation("a convolution left its memory");
    }
    const auto& [x, w, y] = tensors;
    std::array values{x.read(dropped_bits), w.read(dropped_bits), y.read(dropped_bits)};
    std::fill(values[unknown].begin(), values[unknown].end(), 0);
    const auto [samples, filters, rows, columns] = y.extents;
    const std::int64_t group_filters = filters / (x.extents[1] / w.extents[1]);
    for (std::int64_t i = 0; i < samples * filters * rows * columns; ++i) {
      const Numbers out{i / columns / rows / filters, i / columns / rows % filters, i / columns % rows, i % columns};
      for (std::int64_t tap = 0; tap < w.extents[2] * w.extents[3]; ++tap) {
        const std::int64_t row = out[2] * stride[0] - padding[0] + tap / w.extents[3] * dilation[0];
        const std::int64_t column = out[3] * stride[1] - padding[1] + tap % w.extents[3] * dilation[1];
        if (row < 0 || row >= x.extents[2] || column < 0 || column >= x.extents[3]) continue;
        for (std::int64_t c = 0; c < w.extents[1]; ++c) {
          const std::array at{&values[0][x.place({out[0], out[1] / group_filters * w.extents[1] + c, row, column})],
                              &values[1][w.place({out[1], c, tap / w.extents[3], tap % w.extents[3]})],
                              &values[2][y.place(out)]};
          *at[unknown] += *at[(unknown + 1) % 3] * *at[(unknown + 2) % 3];
        }
      }
    }
    tensors[unknown].write(values[unknown]);
  }
};

Descriptor& descriptor(void* handle) { return *static_cast<Descriptor*>(handle); }

}  // namespace

const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "a pretended error"; }
cublasStatus_t cublasDestroy(cublasHandle_t handle) { return delete handle, CUBLAS_STATUS_SUCCESS; }

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  if (fake::is_capturing()) fake::violation("cublasCreate during a capture");
  return *handle = new cublasContext, CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return *handle = {stream, false}, CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, std::size_t bytes) {
  return handle->has_workspace = fake::on_device(workspace, bytes), CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int m, int n, int k,
                            const void* alpha, const void* a, cudaDataType type, int lda, const void* b,
                            cudaDataType /*type*/, int ldb, const void* beta, void* c, cudaDataType /*type*/, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  const auto turn = fake::turn();
  if (!handle->has_workspace) fake::violation("cuBLAS has no workspace, so it would allocate");
  if (lda < (on_a == CUBLAS_OP_N ? m : k) || ldb < (on_b == CUBLAS_OP_N ? k : n) || ldc < m ||
      (type == CUDA_R_64F) != (compute == CUBLAS_COMPUTE_64F)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  unsigned dropped = compute == CUBLAS_COMPUTE_32F_FAST_TF32 ? 13 : 0;
  if (compute == CUBLAS_COMPUTE_32F_FAST_16BF) dropped = 16;
  machine().inexact_products += dropped > 0 ? 1 : 0;
  const auto run = [&]<class T>(T* out) {
    fake::enqueue(handle->stream, [=, scale = *static_cast<const T*>(alpha), kept = *static_cast<const T*>(beta)] {
      multiply<T>(m, n, k, scale, {a, on_a, lda}, {b, on_b, ldb}, kept, out, ldc, dropped);
    });
  };
  type == CUDA_R_64F ? run(static_cast<double*>(c)) : run(static_cast<float*>(c));
  return CUBLAS_STATUS_SUCCESS;
}

const char* cudnnGetErrorString(cudnnStatus_t /*status*/) { return "a pretended error"; }
void cudnnGetLastErrorString(char* message, std::size_t /*size*/) { *message = '\0'; }
cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) { return *handle = new cudnnContext, CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) { return delete handle, CUDNN_STATUS_SUCCESS; }

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return handle->stream = stream, CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, cudnnBackendDescriptor_t* made) {
  if (type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR && fake::is_capturing())
    fake::violation("planning during a capture");
  return *made = new Descriptor{type}, CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t handle) {
  return delete &descriptor(handle), CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t handle) {
  if (descriptor(handle).type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR && !machine().engines_load)
    return CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED;
  return descriptor(handle).finalized = true, CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, std::int64_t count, const void* values) {
  if (descriptor(handle).finalized) return CUDNN_STATUS_NOT_INITIALIZED;
  const bool wide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE ||
                    type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  const auto* bytes = static_cast<const std::byte*>(values);
  descriptor(handle).attributes[name].assign(bytes, bytes + count * (wide ? 8 : 4));
  return CUDNN_STATUS_SUCCESS;
}

// NOLINTNEXTLINE(misc-misplaced-const): as cuDNN declares it
cudnnStatus_t cudnnBackendGetAttribute(const cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t /*type*/, std::int64_t room, std::int64_t* count,
                                       void* values) {
  const Descriptor& from = descriptor(handle);
  auto* const* parts = static_cast<void**>(values);
  *count = name == CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE ? 0 : 1;
  if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
    *count = machine().has_engines ? engines.size() : 0;
    for (std::size_t i = 0; std::cmp_less(i, std::min(room, *count)); ++i) {
      descriptor(parts[i]) = {
          CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, {}, true, i, &from.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH)};
    }
  } else if (name == CUDNN_ATTR_ENGINECFG_ENGINE) {
    descriptor(parts[0]).engine = from.engine;
  } else if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
    *static_cast<cudnnBackendNumericalNote_t*>(values) = engines[from.engine].note;
  } else if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
    *static_cast<std::int64_t*>(values) = engines[from.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).engine].workspace;
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan, cudnnBackendDescriptor_t pack) {
  const auto turn = fake::turn();
  const Descriptor& configuration = descriptor(plan).part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  const Descriptor& operation = configuration.graph->part(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  const Descriptor& arguments = descriptor(pack);
  const Engine engine = engines[configuration.engine];
  if (engine.workspace > 0 && !fake::on_device(arguments.get<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE),
                                               static_cast<std::size_t>(engine.workspace))) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  machine().inexact_products += engine.note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE ? 1 : 0;
  machine().unrepeatable_products += engine.note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC ? 1 : 0;

  std::size_t unknown = 2;
  std::array names{CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                   CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC};
  if (operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR) {
    unknown = 0;
    names = {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC};
  } else if (operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR) {
    unknown = 1;
    names = {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC};
  }
  const auto tensor = [&](std::size_t i) { return tensor_of(operation.part(names[i]), arguments); };
  const Descriptor& windows = operation.part(names[3]);
  fake::enqueue(handle->stream, Convolution{{tensor(0), tensor(1), tensor(2)},
                                            unknown,
                                            windows.get<Numbers>(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
                                            windows.get<Numbers>(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES),
                                            windows.get<Numbers>(CUDNN_ATTR_CONVOLUTION_DILATIONS),
                                            engine.note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE ? 13U : 0U});
  return CUDNN_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
