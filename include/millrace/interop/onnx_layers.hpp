#pragma once

#include <cmath>
#include <concepts>
#include <millrace/core/axes.hpp>
#include <millrace/core/function_ref.hpp>
#include <millrace/interop/onnx_layer.hpp>
#include <millrace/interop/onnx_padding.hpp>
#include <millrace/nn/concat_skip.hpp>
#include <millrace/nn/layers/activations.hpp>
#include <millrace/nn/layers/batch_norm.hpp>
#include <millrace/nn/layers/dense.hpp>
#include <millrace/nn/layers/dropout.hpp>
#include <millrace/nn/layers/flatten.hpp>
#include <millrace/nn/layers/group_norm.hpp>
#include <millrace/nn/layers/pixel_shuffle.hpp>
#include <millrace/nn/layers/pooling.hpp>
#include <millrace/nn/layers/prelu.hpp>
#include <millrace/nn/layers/rescale.hpp>
#include <millrace/nn/layers/reshape.hpp>
#include <millrace/nn/layers/softmax.hpp>
#include <millrace/nn/layers/transposed_convolution.hpp>
#include <millrace/nn/layers/upsampling.hpp>
#include <millrace/nn/residual.hpp>
#include <numbers>
#include <string>

namespace millrace {

namespace detail::onnx {

/// The order of axes that moves a batch's channels from last to second, or back.
inline Shape channel_move(Index rank, bool to_front) {
  Shape order{0};
  for (Index axis = 1; axis < rank; ++axis) order.push_back(1 + (axis + (to_front ? rank - 3 : 0)) % (rank - 1));
  return order;
}

inline Value with_channels_moved(OnnxGraph& graph, const Value& batch, Index sample_rank, bool to_front) {
  return sample_rank < 2 ? batch
                         : graph.node("Transpose", {batch}, {{"perm", channel_move(sample_rank + 1, to_front)}});
}

inline Shape on_each_axis(const OnnxLayer& layer, const Windows& windows, Index Window::* field, int times = 1) {
  const Index axes = layer.info.input.rank() - 1;
  Shape values;
  for (Index i = 0; i < times * axes; ++i) values.push_back(windows.along(i % axes, axes).*field);
  return values;
}

/// A layer without a bias may share its weight with one that has a bias.
inline Value bias_of(const OnnxLayer& layer, bool with_bias) { return with_bias ? layer.parameter("bias") : Value(); }

inline Value convolution(const OnnxLayer& layer, const ConvolutionOptions& options, bool transposed) {
  const Windows& w = options.windows;
  const Shape& input = layer.info.input;
  const Value weight = layer.parameter("weight", channel_move(input.rank() + 1, true));
  const Value bias = bias_of(layer, options.with_bias);
  const OnnxAttribute strides{"strides", on_each_axis(layer, w, &Window::stride)};
  const OnnxAttribute pads{"pads", on_each_axis(layer, w, &Window::padding, 2)};
  const OnnxAttribute groups{"group", options.groups};
  if (!transposed) {
    slide_lengths(layer, w.horizontal);
    return layer.graph.node("Conv", {layer.input, weight, bias},
                            {strides, pads, groups, {"dilations", on_each_axis(layer, w, &Window::dilation)}});
  }
  Shape extra;
  for (Index axis = 0; axis + 1 < input.rank(); ++axis) {
    const Window& window = w.along(axis, input.rank() - 1);
    extra.push_back(layer.info.output[axis] - ((input[axis] - 1) * window.stride + window.size - 2 * window.padding));
  }
  return layer.graph.node("ConvTranspose", {layer.input, weight, bias},
                          {strides, pads, groups, {"output_padding", extra}});
}

inline Value pooling(const OnnxLayer& layer, const Windows& w, bool is_max) {
  const Value input = is_max ? with_last_step_repeated(layer) : layer.input;
  slide_lengths(layer, w.horizontal);
  return layer.graph.node(is_max ? "MaxPool" : "AveragePool", {input},
                          {{"kernel_shape", on_each_axis(layer, w, &Window::size)},
                           {"strides", on_each_axis(layer, w, &Window::stride)},
                           {"pads", on_each_axis(layer, w, &Window::padding, 2)},
                           is_max ? OnnxAttribute{"ceil_mode", 0} : OnnxAttribute{"count_include_pad", 1}});
}

/// The body's output is padded or cropped at its far ends by the difference of the two shapes.
inline Value concatenation(OnnxGraph& graph, const Value& input, const Value& body, Index sample_rank) {
  if (sample_rank == 1) return graph.node("Concat", {input, body}, {{"axis", 1}});
  const Value gap =
      graph.node("Sub", {graph.node("Shape", {input}, {{"start", 2}}), graph.node("Shape", {body}, {{"start", 2}})});
  const Value pads = graph.node("Concat", {graph.constant(Tensor<Index>({sample_rank + 3})), gap}, {{"axis", 0}});
  return graph.node("Concat", {input, graph.node("Pad", {body, pads})}, {{"axis", 1}});
}

/// Gives a factor the axes of its product. NumPy adds axes at the front, which here is just after the channels.
inline Value with_rank(OnnxGraph& graph, const Value& factor, Index own_rank, Index rank) {
  Shape axes;
  while (own_rank + axes.rank() < rank) axes.push_back(2 + axes.rank());
  return axes.rank() > 0 ? graph.node("Unsqueeze", {factor, graph.integers(axes)}) : factor;
}

inline Value dense_per_step(const OnnxLayer& layer, const DenseOptions& options) {
  OnnxGraph& g = layer.graph;
  const Value product =
      g.node("MatMul", {layer.parameter("weight", options.transposed ? Shape{0, 1} : Shape{1, 0}), layer.input});
  return options.with_bias ? g.node("Add", {product, layer.per_channel("bias")}) : product;
}

/// Each group becomes one channel of an instance norm.
inline Value group_norm(const OnnxLayer& layer, Index count, double epsilon, bool affine) {
  OnnxGraph& g = layer.graph;
  const auto normalised = [&] {
    const auto groups = g.node("Reshape", {layer.input, g.integers({0, count, -1})});
    const auto normed = g.node("InstanceNormalization",
                               {groups, g.constant(Tensor<float>({count}, 1)), g.constant(Tensor<float>({count}))},
                               {{"epsilon", epsilon}});
    return g.node("Reshape", {normed, g.node("Shape", {layer.input})});
  };
  const Value restored = layer.is_padded() ? normalised_real_steps(layer, count, epsilon) : normalised();
  return affine ? g.node("Add", {g.node("Mul", {restored, layer.per_channel("weight")}), layer.per_channel("bias")})
                : restored;
}

}  // namespace detail::onnx

template <Index Outputs, class... Tags>
OnnxGraph::Value to_onnx(Dense<Outputs, Tags...> kind, const OnnxLayer& layer) {
  if (kind.is_per_step) return detail::onnx::dense_per_step(layer, kind.options);
  return layer.graph.node(
      "Gemm", {layer.input, layer.parameter("weight"), detail::onnx::bias_of(layer, kind.options.with_bias)},
      {{"transB", kind.options.transposed ? 1 : 0}});
}

template <std::derived_from<detail::AnyConvolution> Layer>
OnnxGraph::Value to_onnx(Layer /*kind*/, const OnnxLayer& layer) {
  return detail::onnx::convolution(layer, Layer::options, Layer::is_transposed);
}

template <bool IsMax, Index Size, class... Tags>
OnnxGraph::Value to_onnx(detail::PoolingLayer<IsMax, Size, Tags...> kind, const OnnxLayer& layer) {
  return detail::onnx::pooling(layer, kind.windows, IsMax);
}

template <bool IsMax>
OnnxGraph::Value to_onnx(detail::GlobalPoolingLayer<IsMax> /*kind*/, const OnnxLayer& layer) {
  OnnxGraph& g = layer.graph;
  if (IsMax) return g.node("Flatten", {g.node("GlobalMaxPool", {detail::onnx::with_last_step_repeated(layer)})});
  return g.node("Flatten", {layer.is_padded() ? detail::onnx::mean_of_real_steps(layer, layer.input)
                                              : g.node("GlobalAveragePool", {layer.input})});
}

template <double Momentum, double Epsilon>
OnnxGraph::Value to_onnx(BatchNormWith<Momentum, Epsilon> /*kind*/, const OnnxLayer& layer) {
  return layer.graph.node("BatchNormalization",
                          {layer.input, layer.parameter("weight"), layer.parameter("bias"),
                           layer.parameter("running_mean"), layer.parameter("running_var")},
                          {{"epsilon", Epsilon}});
}

template <Index Count, double Epsilon>
OnnxGraph::Value to_onnx(GroupNorm<Count, Epsilon> /*kind*/, const OnnxLayer& layer) {
  return detail::onnx::group_norm(layer, Count, Epsilon, true);
}

template <bool Affine, double Epsilon>
OnnxGraph::Value to_onnx(InstanceNormWith<Affine, Epsilon> /*kind*/, const OnnxLayer& layer) {
  return detail::onnx::group_norm(layer, layer.info.input.back(), Epsilon, Affine);
}

template <Index... Extents>
OnnxGraph::Value to_onnx(Reshape<Extents...> /*kind*/, const OnnxLayer& layer) {
  using detail::onnx::with_channels_moved;
  OnnxGraph& g = layer.graph;
  const auto in_order = with_channels_moved(g, layer.input, layer.info.input.rank(), false);
  return with_channels_moved(g, g.node("Reshape", {in_order, g.integers(layer.info.output.stacked(0))}),
                             layer.info.output.rank(), true);
}

template <double Rate>
OnnxGraph::Value to_onnx(StochasticDepth<Rate> /*kind*/, const OnnxLayer& layer) {
  return layer.input;
}

template <double Alpha>
OnnxGraph::Value to_onnx(ELUWith<Alpha> /*kind*/, const OnnxLayer& layer) {
  return layer.graph.node("Elu", {layer.input}, {{"alpha", Alpha}});
}

template <Index Factor, class... Tags>
OnnxGraph::Value to_onnx(Upsample<Factor, Tags...> kind, const OnnxLayer& layer) {
  Tensor<float> scales({layer.info.input.rank() + 1}, Factor);
  scales[0] = scales[1] = 1;
  scales[2] = kind.depth_factor;
  const auto input = kind.smooth ? detail::onnx::with_last_step_repeated(layer) : layer.input;
  if (layer.is_padded())
    *layer.lengths = layer.graph.node("Mul", {*layer.lengths, detail::onnx::integer(layer.graph, Factor)});
  return layer.graph.node("Resize", {input, "", layer.graph.constant(scales)},
                          {{"mode", kind.smooth ? "linear" : "nearest"}});
}

template <Index Factor>
OnnxGraph::Value to_onnx(PixelShuffle<Factor> /*kind*/, const OnnxLayer& layer) {
  return layer.graph.node("DepthToSpace", {layer.input}, {{"blocksize", Factor}, {"mode", "CRD"}});
}

template <double Rate>
OnnxGraph::Value to_onnx(Dropout<Rate> /*kind*/, const OnnxLayer& layer) {
  return layer.input;
}

template <double Slope>
OnnxGraph::Value to_onnx(LeakyReLUWith<Slope> /*kind*/, const OnnxLayer& layer) {
  return layer.graph.node("LeakyRelu", {layer.input}, {{"alpha", Slope}});
}

inline OnnxGraph::Value to_onnx(GELU /*kind*/, const OnnxLayer& layer) {
  OnnxGraph& g = layer.graph;
  const auto erf = g.node("Erf", {g.node("Div", {layer.input, g.scalar(std::numbers::sqrt2)})});
  return g.node("Mul", {g.node("Mul", {layer.input, g.node("Add", {erf, g.scalar(1)})}), g.scalar(0.5)});
}

inline OnnxGraph::Value to_onnx(Flatten /*kind*/, const OnnxLayer& layer) {
  return layer.graph.node(
      "Flatten", {detail::onnx::with_channels_moved(layer.graph, layer.input, layer.info.input.rank(), false)});
}

inline OnnxGraph::Value to_onnx(PReLU /*kind*/, const OnnxLayer& layer) {
  return layer.graph.node("PRelu", {layer.input, layer.per_channel("weight")});
}
inline OnnxGraph::Value to_onnx(Rescale /*kind*/, const OnnxLayer& layer) {
  const OnnxGraph::Value scaled = layer.graph.node("Mul", {layer.input, layer.per_channel("scale")});
  return layer.graph.node("Add", {scaled, layer.per_channel("shift")});
}
inline OnnxGraph::Value to_onnx(ReLU /*kind*/, const OnnxLayer& layer) {
  return layer.graph.node("Relu", {layer.input});
}
inline OnnxGraph::Value to_onnx(ReLU6 /*kind*/, const OnnxLayer& layer) {
  return layer.graph.node("Clip", {layer.input, layer.graph.scalar(0), layer.graph.scalar(6)});
}

inline OnnxGraph::Value to_onnx(SiLU /*kind*/, const OnnxLayer& layer) {
  return layer.graph.node("Mul", {layer.input, layer.graph.node("Sigmoid", {layer.input})});
}

inline OnnxGraph::Value to_onnx(HardSigmoid /*kind*/, const OnnxLayer& layer) {
  return layer.graph.node("HardSigmoid", {layer.input}, {{"alpha", 1.0 / 6}});
}

inline OnnxGraph::Value to_onnx(HardSwish /*kind*/, const OnnxLayer& layer) {
  return layer.graph.node("HardSwish", {layer.input});
}

inline OnnxGraph::Value to_onnx(Softplus /*kind*/, const OnnxLayer& layer) {
  return layer.graph.node("Softplus", {layer.input});
}

inline OnnxGraph::Value to_onnx(Tanh /*kind*/, const OnnxLayer& layer) {
  return layer.graph.node("Tanh", {layer.input});
}
inline OnnxGraph::Value to_onnx(Sigmoid /*kind*/, const OnnxLayer& layer) {
  return layer.graph.node("Sigmoid", {layer.input});
}
inline OnnxGraph::Value to_onnx(Softmax /*kind*/, const OnnxLayer& layer) {
  return layer.graph.node("Softmax", {layer.input}, {{"axis", 1}});
}

}  // namespace millrace
