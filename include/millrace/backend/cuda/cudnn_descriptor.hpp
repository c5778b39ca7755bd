#pragma once

#include <cudnn.h>

#include <array>
#include <cstdint>
#include <millrace/backend/cuda/handles.hpp>
#include <span>
#include <type_traits>

// A thin typed wrapper of cuDNN's graph API. NVIDIA's own wrapper would add half a minute to each compilation.
namespace millrace::detail::cuda {

inline void check(cudnnStatus_t status, const char* doing) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> details{};
  cudnnGetLastErrorString(details.data(), details.size());
  fail<DeviceError>("cuDNN failed to ", doing, ": ", cudnnGetErrorString(status), details[0] != '\0' ? ": " : "",
                    static_cast<const char*>(details.data()));
}

template <class T>
constexpr cudnnBackendAttributeType_t attribute_type() {
  using std::is_same_v;
  if (is_same_v<T, std::int64_t>) return CUDNN_TYPE_INT64;
  if (is_same_v<T, float>) return CUDNN_TYPE_FLOAT;
  if (is_same_v<T, double>) return CUDNN_TYPE_DOUBLE;
  if (is_same_v<T, bool>) return CUDNN_TYPE_BOOLEAN;
  if (is_same_v<T, char>) return CUDNN_TYPE_CHAR;
  if (is_same_v<T, const void*>) return CUDNN_TYPE_VOID_PTR;
  if (is_same_v<T, cudnnHandle_t>) return CUDNN_TYPE_HANDLE;
  if (is_same_v<T, cudnnDataType_t>) return CUDNN_TYPE_DATA_TYPE;
  if (is_same_v<T, cudnnConvolutionMode_t>) return CUDNN_TYPE_CONVOLUTION_MODE;
  if (is_same_v<T, cudnnPointwiseMode_t>) return CUDNN_TYPE_POINTWISE_MODE;
  if (is_same_v<T, cudnnReduceTensorOp_t>) return CUDNN_TYPE_REDUCTION_OPERATOR_TYPE;
  if (is_same_v<T, cudnnNanPropagation_t>) return CUDNN_TYPE_NAN_PROPOGATION;
  if (is_same_v<T, cudnnBackendHeurMode_t>) return CUDNN_TYPE_HEUR_MODE;
  if (is_same_v<T, cudnnBackendNumericalNote_t>) return CUDNN_TYPE_NUMERICAL_NOTE;
  if (is_same_v<T, cudnnBackendBehaviorNote_t>) return CUDNN_TYPE_BEHAVIOR_NOTE;
  return CUDNN_TYPE_BACKEND_DESCRIPTOR;
}

class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t made = nullptr;
    check(cudnnBackendCreateDescriptor(type, &made), "make a descriptor");
    owned_.reset(made);
  }

  cudnnBackendDescriptor_t get() const { return owned_.get(); }

  template <class T>
  void set_all(cudnnBackendAttributeName_t name, std::span<const T> values) const {
    check(cudnnBackendSetAttribute(get(), name, attribute_type<T>(), static_cast<std::int64_t>(values.size()),
                                   static_cast<const void*>(values.data())),
          "describe an operation");
  }

  template <class T>
  void set(cudnnBackendAttributeName_t name, T value) const {
    set_all(name, std::span<const T>(&value, 1));
  }

  /// Fills the front of `values`, and returns the filled part. Any descriptors in `values` must exist already.
  template <class T>
  std::span<T> read(cudnnBackendAttributeName_t name, std::span<T> values) const {
    std::int64_t count = 0;
    check(cudnnBackendGetAttribute(get(), name, attribute_type<T>(), static_cast<std::int64_t>(values.size()), &count,
                                   static_cast<void*>(values.data())),
          "read a descriptor");
    return values.first(std::min(static_cast<std::size_t>(count), values.size()));
  }

  std::int64_t read_number(cudnnBackendAttributeName_t name) const {
    std::int64_t number = 0;
    read(name, std::span(&number, 1));
    return number;
  }

  /// Returns false if cuDNN does not accept the descriptor. If the cause is a broken installation or a lack of memory,
  /// and not a lack of support, the status is stored in `trouble`.
  bool try_finalize(cudnnStatus_t& trouble) const {
    const cudnnStatus_t status = cudnnBackendFinalize(get());
    for (const cudnnStatus_t fault :
         {CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH, CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED,
          CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE, CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED,
          CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED}) {
      if (status == fault) trouble = status;
    }
    return status == CUDNN_STATUS_SUCCESS;
  }

  void finalize() const { check(cudnnBackendFinalize(get()), "accept an operation"); }

 private:
  Owned<cudnnBackendDescriptor_t, cudnnBackendDestroyDescriptor> owned_;
};

}  // namespace millrace::detail::cuda
