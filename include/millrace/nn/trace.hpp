#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <millrace/core/linkage.hpp>
#include <millrace/core/parts.hpp>
#include <millrace/core/type_list.hpp>
#include <millrace/nn/fusion.hpp>
#include <millrace/nn/shape_rule.hpp>
#include <string>
#include <utility>
#include <vector>

// Shape inference. The compiler runs it on the static extents, and the model runs it again on the run-time extents.
namespace millrace {

/// One layer of a network whose shapes are known.
struct LayerInfo {
  std::string path;  ///< its position, such as "4" or "7.body.1". Its parameters' names start with this.
  std::string name;  ///< its kind and options, such as "Dense(10)"
  /// These two are the shapes of one sample.
  Shape input;
  Shape output;
  double flops = 0;  ///< of the forward pass, for one sample
  /// The radius of the layer's receptive field in input pixels, or `dynamic` if it is unknown or unlimited.
  Index reach = dynamic;
  double rate = 1;  ///< the factor on its learning rate; 0 if it is frozen
  /// The layer's time in training so far, on the CPU only. A fused layer's time counts towards the layer before it.
  double seconds_forward = 0;
  double seconds_backward = 0;  ///< likewise, for the backward passes
  /// Inside a later use of a `Shared`, the position of the layer whose parameters it uses.
  std::string shares_with{};
  /// The ids of an `Embedding`, or the steps of a sequence's `LearnedPositions`. It is 0 for other layers.
  Index table_rows = 0;
};

/// A factor on the learning rate of a layer and of all the layers inside it. `layer` is a position, or
/// "" for every layer.
struct LayerRate {
  std::string layer;  ///< a position in the summary, such as "4" or "7.body"
  double factor = 1;  ///< 0 freezes the layer

  friend bool operator==(const LayerRate&, const LayerRate&) = default;
};

namespace detail {

/// The layers that a trace passes at run time, with their positions.
class TraceLog {
 public:
  void enter_branch(const Piece& name);
  void leave_branch();

  /// Adds a layer. If `result` is a refusal, it throws a `ShapeError` that names `arrived`, the shape
  /// that the layer got.
  void record(std::string name, const Shape& input, double flops, Index reach, const Shape& arrived,
              const Inferred& result);

  /// Makes the layers from `start` on use the parameters of those in `first_use`.
  void share(Interval first_use, std::size_t start);

  std::vector<LayerInfo> layers;

 private:
  struct Branch {
    std::string prefix;
    Index next = 0;
  };

  std::string path() const;

  std::vector<Branch> branches_{1};
};

/// How a combinator makes one tensor of several.
enum class Merging : std::uint8_t {
  concatenate,
  add,
  multiply,
  concatenate_skip,  // The second tensor is padded or cropped to the first.
};

/// A layer that is made of others.
template <class Layer>
concept Combinator = requires { typename Layer::Layers; };

/// The layers under `Layer` that have a `LayerInfo`, in the order in which a trace finishes them.
template <class Layer>
constexpr auto layers_of() {
  if constexpr (Combinator<Layer>) {
    return typename Layer::Layers{};
  } else {
    return TypeList<Layer>{};
  }
}

template <class Layer>
concept OffersJacobian = Layer::offers_jacobian;

template <class Layer>
concept VariesInTraining = Layer::varies_in_training;

template <class... Layers>
constexpr bool all_offer_jacobian(TypeList<Layers...> /*layers*/) {
  return (OffersJacobian<Layers> && ...);
}

template <class... Layers>
constexpr bool any_varies(TypeList<Layers...> /*layers*/) {
  return (VariesInTraining<Layers> || ...);
}

/// Whether every layer treats the samples independently, and can give per-sample parameter gradients.
template <class Net>
inline constexpr bool offers_jacobian = all_offer_jacobian(layers_of<Net>());

/// Whether a layer's output for a sample depends on chance or on the rest of the batch.
template <class Net>
inline constexpr bool varies_in_training = any_varies(layers_of<Net>());

/// A layer's output for an input, through whichever form of `infer` it has.
template <class Layer>
constexpr Inferred infer_output(Shape shape, [[maybe_unused]] Widths& widths) {
  if constexpr (requires { Layer::infer(shape, widths); }) {
    return Layer::infer(shape, widths);
  } else if constexpr (requires { Layer::infer(shape); }) {
    return Layer::infer(shape);
  } else {
    return shape;
  }
}

/// A tensor on its way through a network.
struct TracedValue {
  static constexpr std::size_t no_layer = std::numeric_limits<std::size_t>::max();

  Shape shape;
  std::size_t layer = no_layer;  // the layer that gave it, counted as in `layers_of`
  unsigned input_bit = 0;        // 1 << k if the value is the network's input k, and otherwise 0
};

using TracedValues = Parts<TracedValue>;

inline constexpr std::size_t most_shared_keys = 32;

/// Carries shapes through a network, up to the first layer that refuses them.
struct Trace {
  struct FirstUse {
    Interval layers{};
    std::size_t first_width = 0;
  };

  TracedValues values{};
  Widths widths{};
  TraceLog* log = nullptr;
  std::size_t finished = 0;
  Inferred last{Shape{}};
  Shape refused{};  // what the last layer got, if it failed
  bool seems_channels_first = false;
  std::array<FirstUse, most_shared_keys> shared{};
  unsigned id_inputs = 0;  // the bits of the inputs that an `Embedding` reads

  constexpr bool failed() const { return last.misfit != Misfit::none; }

  template <class Layer>
  constexpr void through() {
    static_assert(
        Combinator<Layer> ||
            requires {
              { Layer::name() } -> std::convertible_to<std::string>;
            },
        "millrace: this type is not a layer; a layer has `static std::string name()` and a `Bound` "
        "template, and an activation function goes in Elementwise<Function> (see docs/extending.md)");
    if (failed()) return;
    if constexpr (Combinator<Layer>) {
      Layer::trace(*this);
    } else if (takes_one<Layer>()) {
      const Shape input = values[0].shape;
      Inferred result = infer_output<Layer>(input, widths);
      if constexpr (requires { requires Layer::role.kind == LayerKind::embedding; }) {
        id_inputs |= values[0].input_bit;
        if (values[0].input_bit == 0) result = Inferred::refuse({dynamic, 1}, Misfit::needs_ids);
      } else if (log == nullptr && result.table_rows > 0 && input[0] > result.table_rows) {
        // At run time the steps may include padding, so the model checks each sample's length instead.
        result = Inferred::refuse({result.table_rows, input.back()}, Misfit::too_long);
      }
      finish<Layer>(input, result);
    }
  }

  /// Traces a branch of the combinator at hand from `input`, and gives the values at its end.
  template <class Branch>
  constexpr TracedValues through_branch(const auto& name, const TracedValues& input) {
    if (failed()) return values;
    if (log != nullptr) log->enter_branch(name);
    values = input;
    through<Branch>();
    if (log != nullptr) log->leave_branch();
    return values;
  }

  /// Traces layers whose parameters are those of the first use of `key`. They get that use's dynamic widths too.
  template <class Body>
  constexpr void through_shared(std::size_t key) {
    const FirstUse first = shared[key];
    const std::size_t start = finished;
    const std::size_t next_width = widths.wanted();
    const bool is_first = first.layers.size() == 0;
    if (!is_first) widths.seek(first.first_width);
    through<Body>();
    if (is_first) shared[key] = {{to_index(start), to_index(finished)}, next_width};
    if (!is_first) widths.seek(next_width);
    if (!is_first && log != nullptr) log->share(first.layers, start);
  }

  /// Whether there is exactly one value. If there are more, `Layer` refuses them. `unfinished` counts the layers inside
  /// it that have not been traced.
  template <class Layer>
  constexpr bool takes_one(std::size_t unfinished = 0) {
    if (values.size() != 1) refuse_count<Layer>(values.size(), 1, Misfit::needs_one_tensor, unfinished);
    return !failed();
  }

  template <class Layer>
  constexpr void refuse_count(std::size_t got, std::size_t needed, Misfit why, std::size_t unfinished = 0) {
    if (failed()) return;
    finished += unfinished;
    finish<Layer>({got}, Inferred::refuse({needed}, why));
  }

  /// Accepts or refuses a layer that gives one value.
  template <class Layer>
  constexpr void finish(const Shape& input, const Inferred& result) {
    finish<Layer>(input, result, input);
  }

  /// The same, where a refusal is about the shape `arrived`, which is the end of a branch.
  template <class Layer>
  constexpr void finish(const Shape& input, const Inferred& result, const Shape& arrived) {
    if (failed()) return;
    last = result;
    refused = arrived;
    if (last.misfit == Misfit::too_small && seems_channels_first) last.misfit = Misfit::channels_first;
    if (log != nullptr) record<Layer>(input);
    if (!failed()) values = TracedValue{last.shape, finished++};
  }

  /// Accepts a combinator that only hands values on. Its `LayerInfo` has shapes with no axes.
  template <class Layer>
  constexpr void finish_routing(const TracedValues& outputs) {
    finish<Layer>({}, Shape{});
    values = outputs;
  }

 private:
  template <class Layer>
  static double flops_of(const Shape& input, const Shape& output) {
    if constexpr (requires { Layer::flops(input, output); }) {
      return Layer::flops(input, output);
    } else {
      return 0;
    }
  }

  template <class Layer>
  static constexpr Index reach_of() {
    if constexpr (requires { Layer::reach; }) {
      return Layer::reach;
    } else {
      return dynamic;
    }
  }

  template <class Layer>
  void record(const Shape& input) const {
    log->record(Layer::name(), input, failed() ? 0 : flops_of<Layer>(input, last.shape), reach_of<Layer>(), refused,
                last);
  }
};

template <class Net>
constexpr Trace traced(const Shapes& inputs, Widths widths = Widths(), TraceLog* log = nullptr) {
  Trace trace{.widths = widths, .log = log};
  for (const Shape& input : inputs) {
    trace.values.push_back({.shape = input, .input_bit = 1U << trace.values.size()});
    trace.seems_channels_first |= input.rank() > 1 && input[0] > 0 && input[0] <= 4 && input.back() > 4;
  }
  trace.through<Net>();
  return trace;
}

}  // namespace detail
}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/nn/trace.ipp>
#endif
