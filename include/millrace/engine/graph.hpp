#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <millrace/core/linkage.hpp>
#include <millrace/nn/layer.hpp>
#include <millrace/nn/shape_rule.hpp>
#include <vector>

// A network as flat lists of operations over numbered values. Nothing here knows the network's type or the backend.
namespace millrace::detail {

/// A position in `Graph::values`.
using ValueId = std::size_t;
/// A position in `Graph::layers`, which is also the layer's position in the model's `layers()`.
using LayerId = std::size_t;
/// A position in `Graph::length_rules`.
using LengthsId = std::size_t;

inline constexpr std::size_t none = std::numeric_limits<std::size_t>::max();

enum class StorageType : std::uint8_t { bf16, f32, f64 };

constexpr std::size_t bytes_of(StorageType type) {
  if (type == StorageType::bf16) return 2;
  return type == StorageType::f64 ? 8 : 4;
}

/// A tensor with one entry for each sample of the batch. It is written once.
struct Value {
  Shape shape{0};  // of one sample: any number of spatial axes, and then the channels
  StorageType storage = StorageType::f32;
  LengthsId lengths = none;  // In a padded batch, the steps beyond these lengths hold zeros.
  Index fixed_elements = 0;  // further elements, whose number does not depend on the batch
  bool pinned = false;       // It lasts until the next forward pass, and is never fused away.
  bool optional = false;     // It is a gradient that matters only if the inputs' gradients are wanted.

  ValueId owner = none;     // the value whose memory it shares, if it is a view
  Index first_channel = 0;  // of a view, among its owner's channels
  Index pixel_step = 0;     // between the pixels of a view that holds only some of its owner's channels
};

enum class OperationKind : std::uint8_t {
  forward,       // a layer's forward pass
  backward,      // a layer's backward pass, from the gradient of its output to that of its input
  relu_mask,     // the backward pass of a ReLU
  reshape,       // no work: the output is a view of the input
  add,           // the sum of two inputs
  multiply,      // the product of two inputs, which are broadcast
  sum_products,  // the same product, summed over the axes that the output lacks
  concatenate,   // the channels of all the inputs
  slice,         // some of the input's channels, from `first_channel` on
  convert,       // the input in the output's storage type
  removed,       // fused into another operation, and dropped at the end of the rewrite
};

struct Operation {
  OperationKind kind = OperationKind::removed;
  LayerId layer = none;
  std::vector<ValueId> inputs{};
  std::vector<ValueId> outputs{};
  LayerMemory memory{};
  Index first_channel = 0;
  bool in_bf16 = false;     // It runs the kernel that reads and writes bf16.
  bool fits_parts = false;  // A concatenation pads or crops its other parts to the first.

  // As in `ForwardPass` and `BackwardPass`.
  ValueId saved_input = none;
  ValueId saved_output = none;
  ValueId kept = none;
  ValueId scratch = none;
  ValueId workspace = none;
  bool finishes_gradients = false;  // No later operation adds to the gradients of `Graph::parameter_owner`.

  // What the rewrites have fused into it, in the order in which they apply to the result.
  LayerId folded_norm = none;
  ValueId residual = none;
  LayerId relu = none;    // In a backward operation, this ReLU's mask applies to the incoming gradient.
  LayerId gelu = none;    // In a backward operation, this is the GELU before the layer.
  ValueId slopes = none;  // of that GELU. The forward pass writes them in training, and the backward pass reads them.
  LayerId activation = none;  // any other activation, after a batch norm
  LayerId pooling = none;
  ValueId relu_mask = none;
  std::size_t sums_for = none;  // the position in the same list of a batch norm that needs sums over the result

  // The convolution after a deferred batch norm applies that norm, in both directions: see `Graph::is_deferred`.
  std::size_t deferred_norm = none;  // the position of that norm in the forward list
  ValueId norm_factors = none;       // that norm's `kept`

  /// How many of its operands that it only reads are `value`.
  int times_read(ValueId value) const;

  /// Every value that it reads or writes. The results come last.
  std::vector<ValueId> operands() const;

  /// The operands whose memory `result` may take over.
  std::vector<ValueId> overwritable_by(ValueId result) const;
};

/// What binding a layer has told the engine about it.
struct BoundLayer {
  LayerRole role{};
  LayerMemory memory{};
  Interval parameters{};  // its range of the flat buffer of trained values
  bool learns = false;    // It has trained tensors, and its rate is not 0.
  bool frozen = false;    // It has tensors, and its rate is 0.
  bool is_built_in = false;
  bool varies_in_training = false;
  LayerId shares_with = none;  // the earlier layer whose parameters it uses
  bool is_shared = false;      // It uses another layer's parameters, or another layer uses its own.
  Inferred (*infer)(const Shape& input) = nullptr;  // null for a combinator
  bool takes_lengths = false;  // It gives each sequence of a padded batch the result that it gives it alone.
  bool keeps_length = false;   // Its output has as many steps as its input, whatever their number.
  bool is_stepwise = false;    // Each step of its output depends on the same step of its input alone.
  Index first_state = 0;       // where its part of a sample's carried state starts
  Index first_cached = 0;      // where its part of a step's cache starts

  bool keeps_values() const { return memory.kept + memory.kept_per_sample > 0; }

  /// An inspection runs a backward pass after an inference pass. But a layer such as a max pooling fills in what it
  /// keeps only if it is told that it is training.
  bool trains_in_inspection() const { return !frozen && !varies_in_training && keeps_values(); }
};

/// What the rewrites may ask of a backend.
struct BackendTraits {
  bool strided_output = false;           // See `TakesOutputLayout`.
  bool reduces_results = false;          // See `ReducesResults`.
  bool relu_mask_in_extra_pass = false;  // See `MasksInExtraPass`.
  bool bf16_kernels = false;             // See `HasBf16Kernels`.
  bool fuses_gelu = false;               // See `FusesGelu`.
  bool fuses_activations = false;        // See `FusesActivations`.
  bool pixel_loader = false;             // See `TakesPixelLoader`.
  bool strided_gradients = false;        // See `ReadsStridedGradients`.
};

/// How the lengths of some values in a padded batch follow from the batch.
struct LengthRule {
  ValueId input = none;  // an input of the graph, or the input of `layer`
  LayerId layer = none;  // the layer that changes the lengths; `none` if they are those of an input
};

/// Two sequences that a layer merges, and whose lengths must therefore be equal.
struct EqualLengths {
  LayerId layer;
  LengthsId first;
  LengthsId second;
};

struct Graph {
  BackendTraits backend{};
  std::vector<BoundLayer> layers{};
  std::vector<Value> values{};
  std::vector<Operation> forward{};
  std::vector<Operation> backward{};  // empty at inference
  std::vector<ValueId> inputs{};
  std::vector<ValueId> outputs{};
  std::vector<ValueId> output_gradients{};  // one for each output, in training
  std::vector<ValueId> input_gradients{};   // one for each input, or `none` if no output depends on that input
  ValueId watched = none;                   // a pinned value whose gradient is wanted too
  ValueId watched_gradient = none;          // `none` if no output depends on the watched value
  std::vector<const char*> fusions{};       // the name of a rewrite pass, for each time that it applied

  std::vector<LengthRule> length_rules{};  // empty unless the graph is for padded batches
  std::vector<EqualLengths> equal_lengths{};
  Index state_size = 0;  // the elements that the recurrent layers can carry from pass to pass, for each sample
  Index cache_size = 0;  // the elements that the attention layers keep for each step that is streamed

  ValueId add_value(const Value& value);

  /// The value that owns a view's memory, or else the value itself.
  ValueId owner_of(ValueId value) const;

  /// The layer that declared the parameters which `layer` uses.
  LayerId parameter_owner(LayerId layer) const {
    return layers[layer].shares_with != none ? layers[layer].shares_with : layer;
  }

  /// The kind of layer that a forward or a backward operation runs. It is `other` for every other operation.
  LayerKind kind_of(const Operation& operation) const;

  /// Whether an operation runs a dense or a convolution layer, in either direction.
  bool is_product(const Operation& operation) const;

  /// Whether an operation is a batch norm that only sets its factors, so that its output is a view of its input.
  bool is_deferred(const Operation& operation) const {
    return operation.kind == OperationKind::forward && values[operation.outputs[0]].owner == operation.inputs[0];
  }

  /// Whether a layer is a convolution or a transposed one.
  bool convolves(LayerId layer) const {
    return layers[layer].role.kind == LayerKind::convolution ||
           layers[layer].role.kind == LayerKind::transposed_convolution;
  }

  /// Whether an operation works out gradients of parameters, and so must run even if nothing needs its result.
  bool learns_in(const Operation& operation) const {
    return operation.kind == OperationKind::backward && layers[operation.layer].learns;
  }

  /// Whether an operation makes one axis of several, and keeps all the elements.
  bool flattens(const Operation& operation) const;

  /// The operation that has `value` among its outputs. Null for an input of the graph.
  const Operation* producer_of(ValueId value) const;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/engine/graph.ipp>
#endif
