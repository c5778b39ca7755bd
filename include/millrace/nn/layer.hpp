#pragma once

#include <cstdint>
#include <millrace/backend/draw.hpp>
#include <millrace/backend/parameters.hpp>
#include <millrace/backend/pixel_loader.hpp>
#include <millrace/core/lengths.hpp>
#include <millrace/nn/fusion.hpp>
#include <millrace/nn/initializers.hpp>
#include <millrace/nn/peers.hpp>
#include <millrace/nn/trace.hpp>
#include <optional>
#include <string_view>
#include <vector>

// What a layer sees of its model. See docs/extending.md.
namespace millrace {

/// A layer's handle on one of its trained tensors.
struct Parameter {
  Index offset = 0;  ///< where the tensor starts in the flat buffers of values and of gradients
  Index column = 0;  ///< the tensor's first column in the Jacobian
};

/// A layer's handle on one of its statistics, which are like PyTorch's buffers.
struct Statistic {
  Index offset = 0;  ///< where the tensor starts in the flat buffer of statistics
};

/// Which of a backward pass's tensors the input gradient may be written over.
enum class Replaces : std::uint8_t { nothing, output_gradient, input };

/// What a layer tells the memory planner. The defaults are always safe.
struct LayerMemory {
  /// These two say what must last until the backward pass. With false, the planner may reuse that tensor's memory.
  bool backward_reads_input = true;
  bool backward_reads_output = true;
  bool forward_in_place = false;  ///< the output may overwrite the input, unless backward reads the input
  Replaces input_gradient_replaces = Replaces::nothing;  ///< lets the backward pass work in place
  bool backward_scratch = false;                         ///< wants `BackwardPass::scratch`
  bool only_reshapes = false;                            ///< has no work to do in either direction
  Index kept = 0;             ///< elements that last from the forward pass to the backward one
  Index kept_per_sample = 0;  ///< further elements that are kept for each sample of the batch
  Index state = 0;            ///< Internal. The elements of a sample's state, which may be carried to the next pass.
  Index cache = 0;            ///< Internal. The elements that a streaming predictor keeps for each step.
  Index workspace_per_sample = 0;  ///< Internal. These elements last for one pass, in either direction.
};

namespace detail {

/// Everything about a network that follows from its type, its input's shape and its widths.
struct Blueprint {
  std::vector<LayerInfo> layers;
  ParameterTable parameters;
  std::vector<Initializer> initializers;  // one for each parameter
  Shapes inputs;
  Shapes outputs;
  Index learning = 0;  // the elements of the trained tensors that are not frozen
};

}  // namespace detail

/// Given to the constructor of a layer's `Bound`. Shapes are those of one sample, with no dynamic extent.
class LayerSetup {
 public:
  /// Internal.
  LayerSetup(detail::Blueprint& blueprint, const LayerInfo& layer)
      : input(layer.input), output(layer.output), blueprint_(blueprint), layer_(layer) {}

  /// Declares a trained tensor that weight decay applies to.
  Parameter weight(std::string_view name, const Shape& shape, const Initializer& initializer,
                   std::optional<ParameterLayout> layout = {}) {
    return declare(name, shape, ParameterKind::weight, initializer, layout);
  }

  /// Declares a trained tensor that weight decay spares.
  Parameter offset(std::string_view name, const Shape& shape, const Initializer& initializer,
                   std::optional<ParameterLayout> layout = {}) {
    return declare(name, shape, ParameterKind::offset, initializer, layout);
  }

  /// Declares a tensor that is saved with the model, but not trained.
  Statistic statistic(std::string_view name, const Shape& shape, const Initializer& initializer) {
    return {declare(name, shape, ParameterKind::statistic, initializer, ParameterLayout::plain).offset};
  }

  /// Different for each layer of the network.
  std::uint64_t random_key() const { return detail::derive_key(0, layer_.path); }

  /// Internal. See `LayerInfo::table_rows`.
  Index table_rows() const { return layer_.table_rows; }

  Shape input;         ///< what the layer gets
  Shape output;        ///< what the layer gives, as its `infer` said
  LayerMemory memory;  ///< The layer may change this, to save memory or to ask for some.

 private:
  Parameter declare(std::string_view name, const Shape& shape, ParameterKind kind, const Initializer& initializer,
                    std::optional<ParameterLayout> layout);

  detail::Blueprint& blueprint_;
  const LayerInfo& layer_;
};

/// The Jacobian has a row for each sample, and a column for each parameter that is not frozen, in the table's order.
template <class T>
struct JacobianRows {
  T* data = nullptr;   ///< in the backend's memory. It is null if no Jacobian is wanted.
  Index row_step = 0;  ///< the elements from one sample's row to the next
};

namespace detail {

template <class T, Backend B>
class FusableActivation;

}  // namespace detail

/// What a forward and a backward pass have in common. All pointers are in the backend's memory.
template <class T, Backend B>
struct LayerPass {
  const B& backend;                    ///< runs the layer's functors and products
  const Parameters<T, B>& parameters;  ///< the whole model's; `value` finds the layer's own
  Index batch;                         ///< the number of samples
  bool training;                       ///< whether to apply dropout, use the batch's statistics and the like
  const Draw* draw;                    ///< null outside training
  detail::Peers* peers = nullptr;      ///< Internal. The other replicas, for a synchronised batch norm.
  /// If this is set, a backward pass writes each sample's parameter gradients to its rows, and does not add them up.
  /// It is set only for layers with `offers_jacobian`.
  JacobianRows<T> jacobian{};
  /// Whether the layer's learning rate is 0, so that it may skip its parameters' gradients. `training` is then false.
  bool frozen = false;

  /// In a padded batch, the real steps of each sample of the layer's input, and then their sum. Otherwise it is null.
  /// The padding of inputs and of gradients holds zeros, and what a layer writes there is replaced by zeros.
  const Length* lengths = nullptr;

  /// Internal. If the pass goes on from an earlier one, this has a row with each sample's `LayerMemory::state`.
  detail::StridedRows<T> state{};

  /// Internal. A streaming predictor's pass is step `first_step` of one sequence. `cache` then has a row with
  /// `LayerMemory::cache` for each step up to that one.
  Index first_step = 0;
  detail::StridedRows<T> cache{};  ///< Internal.

  T* workspace = nullptr;  ///< Internal. See `LayerMemory::workspace_per_sample`.

  detail::WeightCache* weight_cache = nullptr;  ///< Internal. It is set for predictions of a few samples.

  /// Internal. The activation that is fused into a batch norm.
  const detail::FusableActivation<T, B>* activation = nullptr;
  /// Internal. A convolution reads its input through this loader, unless the loader is null.
  const detail::PixelLoader<T>* loader = nullptr;

  /// The elements of a tensor that the layer declared with `LayerSetup::weight` or `LayerSetup::offset`.
  const T* value(Parameter parameter) const { return parameters.master_values() + parameter.offset; }

  /// Internal. A parameter as a built-in product reads it, which is rounded if the activations are stored in bf16.
  template <class S>
  const S* factor(Parameter parameter) const {
    const auto* rounded = parameters.rounded().data();
    if constexpr (!std::is_same_v<S, T>) {
      return rounded + parameter.offset;
    } else if constexpr (detail::HasBf16Kernels<B, T>) {
      return value(parameter);
    } else {
      return rounded != nullptr ? rounded + parameter.offset : value(parameter);
    }
  }

  /// In training, a layer reads and updates the statistic. Otherwise the layer only reads it.
  T* value(Statistic statistic) const {
    return (training ? parameters.master_pending_statistics() : parameters.master_statistics()) + statistic.offset;
  }
};

/// The argument of a layer's `Bound::forward`. `S` is the type that the activations are stored in. Only a built-in
/// layer is ever given another type than `T`.
template <class T, Backend B, class S = T>
struct ForwardPass : LayerPass<T, B> {
  const S* input;                       ///< `batch` samples of `LayerSetup::input`
  S* output;                            ///< The layer writes `batch` samples of `LayerSetup::output` here.
  T* kept;                              ///< see `LayerMemory::kept`
  detail::ForwardFusion<T, S> fused{};  ///< Internal
};

/// The argument of a layer's `Bound::backward`. `S` is as in `ForwardPass`.
template <class T, Backend B, class S = T>
struct BackwardPass : LayerPass<T, B> {
  const S* input;            ///< of the forward pass, if `LayerMemory::backward_reads_input` is set
  const S* output;           ///< of the forward pass, if `LayerMemory::backward_reads_output` is set
  const S* output_gradient;  ///< of the loss, with the output's shape
  S* input_gradient;  ///< The layer overwrites this. For a layer with parameters, it is null if it is not needed.
  T* kept;            ///< what the forward pass wrote to `ForwardPass::kept`
  S* scratch;         ///< as large as the output gradient, and possibly the same memory
  detail::BackwardFusion<T, S> fused{};  ///< Internal

  /// The parameter's gradient. Add to it, and never overwrite it.
  T* gradient(Parameter parameter) const { return this->parameters.gradients() + parameter.offset; }
};

namespace detail {

/// The `Bound` of a built-in layer. `Kernel` does the work, and is shared by all layers of one kind,
/// whatever their `options`. The engine fuses a layer only if its `Bound` is exactly this type, so a
/// user's derived class is not fused. `Kernel`'s passes are templates on the storage type.
template <class Kernel, class Layer>
struct BuiltIn : Kernel {
  explicit BuiltIn(LayerSetup& setup) : Kernel(setup, Layer::options) {}
};

/// The `options` of a layer that has none.
struct NoOptions {};

/// The interface through which a batch norm is fused with a neighbouring convolution or dense layer.
template <class T, Backend B>
class FusableNorm {
 public:
  FusableNorm() = default;
  FusableNorm(const FusableNorm&) = default;
  FusableNorm& operator=(const FusableNorm&) = default;
  virtual ~FusableNorm() = default;

  /// At inference, returns the norm as a scale for each channel and then a shift for each, for a product's epilogue.
  /// They lie in `kept` or in the pass's cache.
  virtual const T* fold(const LayerPass<T, B>& pass, T* kept) const = 0;

  /// Applies the factors that a deferred pass has set to some pixels, on the calling thread.
  virtual void normalise_pixels(const ForwardPass<T, B>& pass, Index pixels) const = 0;

  /// Returns the reducer for the convolution that writes the input of the norm's next forward pass.
  virtual ResultReducer<T>* input_reducer(const B& backend) = 0;

  /// Returns the reducer for the convolution that writes the output gradient of `pass`, the norm's next backward pass.
  virtual ResultReducer<T>* gradient_reducer(const BackwardPass<T, B>& pass) = 0;
};

}  // namespace detail
}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/nn/layer.ipp>
#endif
