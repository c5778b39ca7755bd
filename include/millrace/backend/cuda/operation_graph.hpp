#pragma once

#include <array>
#include <cstdint>
#include <millrace/backend/cuda/cudnn_descriptor.hpp>
#include <span>
#include <utility>
#include <vector>

namespace millrace::detail::cuda {

/// The kinds of engine that may run a graph.
struct EngineRules {
  bool allows_last_resort;
  bool allows_run_time_compilation;
  bool allows_rounding;  ///< of the factors, as tensor cores and some transforms do
};

/// One of cuDNN's operation graphs, which is not yet finalised. A derived class adds the operations.
class OperationGraph {
 public:
  const Descriptor& descriptor() const { return graph_; }
  const EngineRules& rules() const { return rules_; }

  /// What the graph computes, for messages.
  const char* subject() const { return subject_; }

  /// The identifiers of the tensors that have an address. Each is 1 more than the address's place in the list that a
  /// plan is given.
  std::span<const std::int64_t> tensor_ids() const { return tensor_ids_; }

 protected:
  using Handle = cudnnBackendDescriptor_t;
  using Numbers = std::vector<std::int64_t>;  // one for each axis

  struct Layout {
    Numbers extents;
    Numbers strides;
    std::int64_t alignment = 0;  ///< of the address, in bytes; 0 for the graph's usual one
  };

  OperationGraph(const char* subject, const EngineRules& rules, std::int64_t alignment)
      : subject_(subject), rules_(rules), alignment_(alignment) {}

  /// `place` is that of the tensor's address. With `is_on_host`, the tensor is one number that cuDNN reads at once.
  Handle stored_tensor(std::int64_t place, cudnnDataType_t type, const Layout& layout, bool is_on_host = false) {
    Descriptor tensor = describe(tensor_ids_.emplace_back(place + 1), type, layout);
    tensor.set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, false);
    if (is_on_host) tensor.set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, true);
    return keep(std::move(tensor));
  }

  /// A virtual tensor passes from one operation to the next, and is never stored.
  Handle virtual_tensor(cudnnDataType_t type, const Layout& layout) {
    Descriptor tensor = describe(next_virtual_id_++, type, layout);
    tensor.set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, true);
    return keep(std::move(tensor));
  }

  static Descriptor pointwise(cudnnPointwiseMode_t mode, cudnnDataType_t compute_type) {
    Descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    function.set(CUDNN_ATTR_POINTWISE_MODE, mode);
    function.set(CUDNN_ATTR_POINTWISE_MATH_PREC, compute_type);
    function.set(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_PROPAGATE_NAN);
    return function;
  }

  /// Gives `result`. The arguments that the function does not take are null.
  Handle add_pointwise(Descriptor function, const std::array<Handle, 3>& arguments, Handle result) {
    Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, keep(std::move(function)));
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, arguments[0]);
    if (arguments[1] != nullptr) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, arguments[1]);
    if (arguments[2] != nullptr) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_TDESC, arguments[2]);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result);
    add(std::move(operation));
    return result;
  }

  Handle keep(Descriptor part) {
    part.finalize();
    return parts_.emplace_back(std::move(part)).get();
  }

  void add(Descriptor operation) { operations_.push_back(keep(std::move(operation))); }

  /// Call this after the last operation. `handle` is null when planning for a description of a card.
  void complete(cudnnHandle_t handle) const {
    graph_.set_all<Handle>(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations_);
    if (handle != nullptr) graph_.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, handle);
  }

 private:
  Descriptor describe(std::int64_t id, cudnnDataType_t type, const Layout& layout) const {
    Descriptor tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    tensor.set(CUDNN_ATTR_TENSOR_DATA_TYPE, type);
    tensor.set_all<std::int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS, layout.extents);
    tensor.set_all<std::int64_t>(CUDNN_ATTR_TENSOR_STRIDES, layout.strides);
    tensor.set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id);
    tensor.set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, layout.alignment > 0 ? layout.alignment : alignment_);
    return tensor;
  }

  const char* subject_;
  EngineRules rules_;
  std::int64_t alignment_;  // the usual one, in bytes
  std::int64_t next_virtual_id_ = 100;
  std::vector<std::int64_t> tensor_ids_;
  std::vector<Descriptor> parts_;  // what the graph refers to
  std::vector<Handle> operations_;
  Descriptor graph_{CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR};
};

}  // namespace millrace::detail::cuda
