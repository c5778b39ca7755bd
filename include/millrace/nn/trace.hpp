#pragma once

#include <concepts>
#include <cstddef>
#include <millrace/core/linkage.hpp>
#include <millrace/core/type_list.hpp>
#include <millrace/nn/shape_rule.hpp>
#include <string>
#include <utility>
#include <vector>

// Shape inference. The compiler runs it on the static extents, and the model runs it again on the run-time extents.
namespace millrace {

/// One layer of a network whose shapes are known.
struct LayerInfo {
  std::string path;  ///< its position, such as "4" or "7.body.1". Its parameters' names start with this.
  std::string name;
  Shape input;
  Shape output;
  double flops = 0;  ///< of the forward pass, for one sample
  /// The radius of the layer's receptive field in input pixels, or `dynamic` if it is unknown or unlimited.
  Index reach = dynamic;
  double rate = 1;  ///< the factor on its learning rate; 0 if it is frozen
  /// The layer's time in training so far, on the CPU only. A fused layer's time counts towards the layer before it.
  double seconds_forward = 0;
  double seconds_backward = 0;
};

/// A factor on the learning rate of a layer and of all the layers inside it. `layer` is a position, or
/// "" for every layer.
struct LayerRate {
  std::string layer;
  double factor = 1;

  friend bool operator==(const LayerRate&, const LayerRate&) = default;
};

namespace detail {

/// The layers that a trace passes at run time, with their positions.
class TraceLog {
 public:
  void enter_branch(const char* name);
  void leave_branch();

  /// Adds a layer. If `result` is a refusal, it throws a `ShapeError` that names `arrived`, the shape
  /// that the layer got.
  void record(std::string name, const Shape& input, double flops, Index reach, const Shape& arrived,
              const Inferred& result);

  std::vector<LayerInfo> layers;

 private:
  struct Branch {
    std::string prefix;
    Index next = 0;
  };

  std::string path() const;

  std::vector<Branch> branches_{1};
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

/// Carries a shape through a network, up to the first layer that refuses it.
struct Trace {
  Shape shape;
  Widths widths{};
  TraceLog* log = nullptr;
  std::size_t finished = 0;
  Inferred last{Shape{}};
  bool seems_channels_first = false;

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
    } else if constexpr (requires { Layer::infer(shape, widths); }) {
      finish<Layer>(shape, Layer::infer(shape, widths));
    } else if constexpr (requires { Layer::infer(shape); }) {
      finish<Layer>(shape, Layer::infer(shape));
    } else {
      finish<Layer>(shape, shape);
    }
  }

  /// Traces a branch of the combinator at hand from `input`, and gives the shape at its end.
  template <class Branch>
  constexpr Shape through_branch(const char* name, const Shape& input) {
    if (failed()) return shape;
    if (log != nullptr) log->enter_branch(name);
    shape = input;
    through<Branch>();
    if (log != nullptr) log->leave_branch();
    return shape;
  }

  /// Accepts or refuses a layer. After a refusal, `shape` is still the shape that the layer got.
  template <class Layer>
  constexpr void finish(const Shape& input, const Inferred& result) {
    if (failed()) return;
    last = result;
    if (last.misfit == Misfit::too_small && seems_channels_first) last.misfit = Misfit::channels_first;
    if (log != nullptr) record<Layer>(input);
    if (failed()) return;
    shape = last.shape;
    ++finished;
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
    log->record(Layer::name(), input, failed() ? 0 : flops_of<Layer>(input, last.shape), reach_of<Layer>(), shape,
                last);
  }
};

template <class Net>
constexpr Trace traced(const Shape& input, Widths widths = Widths(), TraceLog* log = nullptr) {
  Trace trace{input, widths, log};
  trace.seems_channels_first = input.rank() > 1 && input[0] > 0 && input[0] <= 4 && input.back() > 4;
  trace.through<Net>();
  return trace;
}

}  // namespace detail
}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/nn/trace.ipp>
#endif
