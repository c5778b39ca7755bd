#pragma once

#include <cstdint>
#include <millrace/backend/output_layout.hpp>
#include <millrace/nn/layers/windows.hpp>

// What the engine knows about the built-in layers, and the extra work that its rewrites can give them.
namespace millrace::detail {

enum class LayerKind : std::uint8_t {
  other,  // any layer that the rewrites leave alone, such as a user's
  dense,
  convolution,
  transposed_convolution,
  batch_norm,
  max_pool,
  average_pool,
  relu,
  recurrent,
  gelu,
  layer_norm,
  embedding,
  positions,
  attention,
};

struct LayerRole {
  LayerKind kind = LayerKind::other;
  bool has_bias = false;
  bool tiles = false;  // whether the layer is a pooling whose `windows` lie side by side, with no padding
  Windows windows{};
  bool transposed = false;   // whether a dense layer's weight is outputs x inputs
  bool causal = false;       // whether the layer can take a sequence piece by piece, although it looks at earlier steps
  bool elementwise = false;  // whether the layer is a `FusableActivation`
  Index groups = 1;          // of a convolution
};

/// The work of other layers that a built-in layer does in its forward pass.
template <class T, class S = T>
struct ForwardFusion {
  Epilogue<T, S> epilogue{};         // a folded batch norm, a residual and a ReLU
  Index input_step = 0;              // the step between pixels, if the input is a slice of a wider image
  OutputLayout<T> layout{};          // the output's layout
  const Windows* pooling = nullptr;  // a max pooling that follows a batch norm's ReLU
  GeluStage<S> gelu{};               // the GELU after a dense layer
  bool is_deferred = false;          // A batch norm only sets its factors, and the convolution after it applies them.
};

/// An array that is laid out as a layer's input, or as some channels of a wider image.
template <class T>
struct StridedArray {
  const T* data = nullptr;
  Index pixel_step = 0;
};

/// The work of other layers that a built-in layer does in its backward pass. Only a pooling layer is given a
/// residual or a mask that is some channels of a wider image.
template <class T, class S = T>
struct BackwardFusion {
  bool relu = false;                    // The output's gradient has still to go through the ReLU after this layer.
  StridedArray<S> residual{};           // to be added to the input's gradient
  StridedArray<S> relu_mask{};          // The input's gradient is then zero where this is not positive.
  ResultReducer<T>* reducer = nullptr;  // reduces the input's gradient
  const Windows* pooling = nullptr;     // as in the forward pass
  const S* other_gradient = nullptr;    // A batch norm has still to add this to the output's gradient.
  GeluStage<S> gelu{};                  // the GELU before a dense layer
  // If the output's gradient, or the output, is some channels of a wider image, these are the numbers of its other
  // channels. Only a batch norm, and a product that is given `scratch`, have to allow for that.
  Index gradient_gap = 0;
  Index output_gap = 0;

  Epilogue<T, S> epilogue() const { return {.added = residual.data, .gate = relu_mask.data}; }
};

}  // namespace millrace::detail
