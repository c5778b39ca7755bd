#pragma once

#include <array>
#include <cstdint>
#include <millrace/backend/cuda/convolution_problem.hpp>
#include <millrace/backend/cuda/cudnn_descriptor.hpp>
#include <utility>
#include <vector>

namespace millrace::detail::cuda {

/// A convolution and its fusion, described as one of cuDNN's operation graphs, which is not yet finalised.
class ConvolutionGraph {
 public:
  /// The identifiers of `ConvolutionTensors`, in their order.
  static constexpr std::array<std::int64_t, 5> tensor_ids{1, 2, 3, 4, 5};

  /// `handle` is null when planning for a description of a card, and not for an open card.
  [[gnu::cold]] ConvolutionGraph(const ConvolutionProblem& problem, cudnnHandle_t handle) : problem_(problem) {
    const Convolution& c = problem.geometry;
    const auto [input_id, weights_id, output_id, bias_id, residual_id] = tensor_ids;
    const Extents result{c.samples, c.output_height(), c.output_width(), c.filters};
    const Handle output = tensor(output_id, result);
    const auto output_if = [&](bool is_last) { return is_last ? output : tensor(next_virtual_id_++, result, true); };

    Handle value = output_if(!problem.has_bias());
    add_convolution(tensor(input_id, {c.samples, c.height, c.width, c.channels}),
                    tensor(weights_id, {c.filters, c.vertical.size, c.horizontal.size, c.group_channels()}), value);
    // The precompiled engines accept the residual, the bias and the ReLU in this order only.
    if (problem.has_residual())
      value = add_pointwise(CUDNN_POINTWISE_ADD, value, tensor(residual_id, result), output_if(false));
    if (problem.has_bias()) {
      value = add_pointwise(CUDNN_POINTWISE_ADD, value, tensor(bias_id, {1, 1, 1, c.filters}),
                            output_if(!problem.has_relu()));
    }
    if (problem.has_relu()) add_pointwise(CUDNN_POINTWISE_RELU_FWD, value, nullptr, output);

    graph_.set_all<Handle>(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations_);
    if (handle != nullptr) graph_.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, handle);
  }

  const Descriptor& descriptor() const { return graph_; }
  const ConvolutionProblem& problem() const { return problem_; }

 private:
  using Handle = cudnnBackendDescriptor_t;
  using Extents = std::array<Index, 4>;  // samples or filters, height, width, channels

  /// cuDNN names the same attributes differently for each kind of convolution operation.
  struct OperationNames {
    cudnnBackendDescriptorType_t type;
    cudnnBackendAttributeName_t input, weights, output, windows, alpha, beta;
  };

  static OperationNames names_for(Unknown unknown) {
#define MILLRACE_NAMES(type, prefix, x, w, y)                                                                     \
  OperationNames {                                                                                                \
    CUDNN_BACKEND_OPERATION_CONVOLUTION_##type##_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##x,     \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##w, CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##y,         \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_ALPHA, \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_BETA                                                          \
  }
    if (unknown == Unknown::input) return MILLRACE_NAMES(BACKWARD_DATA, BWD_DATA, DX, W, DY);
    if (unknown == Unknown::weights) return MILLRACE_NAMES(BACKWARD_FILTER, BWD_FILTER, X, DW, DY);
    return MILLRACE_NAMES(FORWARD, FORWARD, X, W, Y);
#undef MILLRACE_NAMES
  }

  cudnnDataType_t compute_type() const { return problem_.is_double ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT; }

  Handle keep(Descriptor part) {
    part.finalize();
    return parts_.emplace_back(std::move(part)).get();
  }

  /// cuDNN lists channels second, and the strides say that they come last. A virtual tensor is never stored.
  Handle tensor(std::int64_t id, const Extents& extents, bool is_virtual = false) {
    const auto [count, height, width, channels] = extents;
    const bool is_bf16 = problem_.precision == Precision::bf16 && !is_virtual;
    Descriptor tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    tensor.set(CUDNN_ATTR_TENSOR_DATA_TYPE, is_bf16 ? CUDNN_DATA_BFLOAT16 : compute_type());
    tensor.set(CUDNN_ATTR_TENSOR_DIMENSIONS, {count, channels, height, width});
    tensor.set(CUDNN_ATTR_TENSOR_STRIDES, {height * width * channels, 1, width * channels, channels});
    tensor.set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id);
    tensor.set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, problem_.alignment);
    tensor.set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, is_virtual);
    return keep(std::move(tensor));
  }

  Handle windows() {
    const Convolution& c = problem_.geometry;
    Descriptor windows(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    windows.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, compute_type());
    windows.set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION);
    windows.set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::int64_t{2});
    windows.set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {c.vertical.padding, c.horizontal.padding});
    windows.set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {c.vertical.padding, c.horizontal.padding});
    windows.set(CUDNN_ATTR_CONVOLUTION_DILATIONS, {c.vertical.dilation, c.horizontal.dilation});
    windows.set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {c.vertical.stride, c.horizontal.stride});
    return keep(std::move(windows));
  }

  void add_convolution(Handle input, Handle weights, Handle output) {
    const OperationNames names = names_for(problem_.unknown);
    Descriptor operation(names.type);
    const auto set_factor = [&](cudnnBackendAttributeName_t name, float factor) {
      problem_.is_double ? operation.set<double>(name, factor) : operation.set(name, factor);
    };
    operation.set(names.input, input);
    operation.set(names.weights, weights);
    operation.set(names.output, output);
    operation.set(names.windows, windows());
    set_factor(names.alpha, 1);
    set_factor(names.beta, problem_.fusion == Fusion::accumulate ? 1 : 0);
    operations_.push_back(keep(std::move(operation)));
  }

  /// Gives `result`. `second` is null for a function of one argument.
  Handle add_pointwise(cudnnPointwiseMode_t mode, Handle first, Handle second, Handle result) {
    Descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    function.set(CUDNN_ATTR_POINTWISE_MODE, mode);
    function.set(CUDNN_ATTR_POINTWISE_MATH_PREC, compute_type());
    function.set(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_PROPAGATE_NAN);
    Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, keep(std::move(function)));
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, first);
    if (second != nullptr) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, second);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result);
    operations_.push_back(keep(std::move(operation)));
    return result;
  }

  ConvolutionProblem problem_;
  std::int64_t next_virtual_id_ = tensor_ids.back() + 1;
  std::vector<Descriptor> parts_;  // what the graph refers to
  std::vector<Handle> operations_;
  Descriptor graph_{CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR};
};

}  // namespace millrace::detail::cuda
