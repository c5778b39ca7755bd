#pragma once

#include <cstddef>
#include <cstdint>
#include <millrace/backend/cuda/convolution_problem.hpp>
#include <millrace/backend/cuda/operation_graph.hpp>
#include <utility>

namespace millrace::detail::cuda {

/// A convolution and its fusion. Its plans take `ConvolutionTensors`.
class ConvolutionGraph : public OperationGraph {
 public:
  /// `handle` is null when planning for a description of a card, and not for an open card.
  [[gnu::cold]] ConvolutionGraph(const ConvolutionProblem& problem, cudnnHandle_t handle)
      : OperationGraph("a convolution", rules_for(problem), problem.alignment), problem_(problem) {
    const Convolution& c = problem.geometry;
    const Layout result =
        channels_last(c.samples, problem.spatial(c.output_depth(), c.output_height(), c.output_width()), c.filters);
    const Handle input = tensor(0, channels_last(c.samples, problem.spatial(c.depth, c.height, c.width), c.channels));
    const Handle weights = tensor(1, channels_last(c.filters, problem.spatial(&Window::size), c.group_channels()));
    const Handle output = tensor(2, result);
    const Handle bias = problem.has_bias() ? tensor(3, channels_last(1, problem.spatial(1, 1, 1), c.filters)) : nullptr;
    const auto output_if = [&](bool is_last) { return is_last ? output : virtual_tensor(compute_type(), result); };

    Handle value = output_if(!problem.has_bias());
    add_convolution(input, weights, value);
    const auto apply = [&](cudnnPointwiseMode_t mode, Handle second, bool is_last) {
      value = add_pointwise(pointwise(mode, compute_type()), {value, second}, output_if(is_last));
    };
    // The precompiled engines accept the residual, the bias and the ReLU in this order only.
    if (problem.has_residual()) apply(CUDNN_POINTWISE_ADD, tensor(4, result), false);
    if (problem.has_bias()) apply(CUDNN_POINTWISE_ADD, bias, !problem.has_relu());
    if (problem.has_relu()) apply(CUDNN_POINTWISE_RELU_FWD, nullptr, true);
    complete(handle);
  }

 private:
  /// A fusion is not worth a slow engine, because the caller can run the plain product instead. An engine that is
  /// compiled at run time is slow to plan, and only grouped convolutions have no good engine otherwise.
  static EngineRules rules_for(const ConvolutionProblem& problem) {
    return {.allows_last_resort = problem.fusion == Fusion::none,
            .allows_run_time_compilation = problem.geometry.groups > 1,
            .allows_rounding = problem.precision != Precision::fp32};
  }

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

  /// `count` is the samples or the filters. cuDNN lists channels second, and the strides say that they come last.
  static Layout channels_last(Index count, const Numbers& spatial, Index channels) {
    Layout layout{{count, channels}, Numbers(spatial.size() + 2, 1)};
    for (const Index extent : spatial) layout.extents.push_back(extent);
    Index step = channels;
    for (std::size_t axis = layout.extents.size() - 1; axis >= 2; --axis) {
      layout.strides[axis] = step;
      step *= layout.extents[axis];
    }
    layout.strides[0] = step;
    return layout;
  }

  /// `place` is the tensor's in `ConvolutionTensors`.
  Handle tensor(std::int64_t place, const Layout& layout) {
    const bool is_bf16 = problem_.precision == Precision::bf16;
    return stored_tensor(place, is_bf16 ? CUDNN_DATA_BFLOAT16 : compute_type(), layout);
  }

  Handle windows() {
    const Numbers paddings = problem_.spatial(&Window::padding);
    Descriptor windows(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    windows.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, compute_type());
    windows.set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION);
    windows.set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, static_cast<std::int64_t>(paddings.size()));
    windows.set_all<std::int64_t>(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, paddings);
    windows.set_all<std::int64_t>(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, paddings);
    windows.set_all<std::int64_t>(CUDNN_ATTR_CONVOLUTION_DILATIONS, problem_.spatial(&Window::dilation));
    windows.set_all<std::int64_t>(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, problem_.spatial(&Window::stride));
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
    add(std::move(operation));
  }

  ConvolutionProblem problem_;
};

}  // namespace millrace::detail::cuda
