#pragma once

#include <cstddef>
#include <millrace/nn/trace.hpp>
#include <utility>

namespace millrace {

/// The shape of one sample at a network's input. Any extent may be `dynamic`.
template <Index... Extents>
struct Input {
  static_assert(sizeof...(Extents) > 0 && ((Extents > 0 || Extents == dynamic) && ...),
                "millrace: an Input needs at least one extent, and each must be positive or millrace::dynamic");

  /// The extents as a `Shape`, with any `dynamic` ones.
  static constexpr Shape shape() { return {Extents...}; }
};

/// The shapes of a network's several inputs, each an `Input`. A sample's input is then a `std::tuple`.
template <class... Each>
struct Inputs {
  static_assert(sizeof...(Each) > 0 && sizeof...(Each) <= detail::most_parts && (requires { Each::shape(); } && ...),
                "millrace: Inputs takes from 1 to 8 of Input, as in Inputs<Input<64, 64, 3>, Input<5>>");
};

// These three types exist to be read in the compiler's error message, where -1 means any extent.
/// Internal. The shape that a layer was given.
template <Index... Extents>
struct Gets {};

/// Internal. The shape that the layer needs.
template <Index... Extents>
struct Needs {};

/// Internal. Its assertion gives the reason in words.
template <class Layer, class Got, class Needed, Misfit Why>
struct LayerDoesNotFit {
#define MILLRACE_ASSERT(name, reason)                                     \
  static_assert(Why != Misfit::name || detail::never<Layer, Got, Needed>, \
                "millrace: the layer named here does not fit its input: " reason);
  MILLRACE_MISFITS(MILLRACE_ASSERT)
#undef MILLRACE_ASSERT
};

namespace detail {

template <class In>
inline constexpr Shapes declared_shapes = In::shape();

template <class... Each>
inline constexpr Shapes declared_shapes<Inputs<Each...>> = [] {
  Shapes shapes;
  (shapes.push_back(Each::shape()), ...);
  return shapes;
}();

template <class In, class Net>
inline constexpr Trace static_trace = traced<Net>(declared_shapes<In>);

/// The type of the layer that gives one of a network's outputs, or void if that output is an input.
template <class In, class Net, std::size_t Output>
constexpr auto last_layer_of() {
  constexpr std::size_t layer = static_trace<In, Net>.values[Output].layer;
  if constexpr (layer == TracedValue::no_layer) {
    return std::type_identity<void>{};
  } else {
    return std::type_identity<typename decltype(layers_of<Net>())::template At<layer>>{};
  }
}

template <class In, class Net, std::size_t Output>
using LastLayer = typename decltype(last_layer_of<In, Net, Output>())::type;

template <class In, class Net, Index... Got, Index... Needed>
constexpr bool report_misfit(std::integer_sequence<Index, Got...> /*axes*/,
                             std::integer_sequence<Index, Needed...> /*axes*/) {
  constexpr Trace trace = static_trace<In, Net>;
  using Layer = typename decltype(layers_of<Net>())::template At<trace.finished>;
  return std::is_empty_v<
      LayerDoesNotFit<Layer, Gets<trace.refused[Got]...>, Needs<trace.last.shape[Needed]...>, trace.last.misfit>>;
}

/// Returns true, or fails to compile with an error that names the first layer that does not fit.
template <class In, class Net>
constexpr bool check_fit() {
  constexpr Trace trace = static_trace<In, Net>;
  if constexpr (trace.failed()) {
    return report_misfit<In, Net>(std::make_integer_sequence<Index, trace.refused.rank()>{},
                                  std::make_integer_sequence<Index, trace.last.shape.rank()>{});
  } else {
    return true;
  }
}

}  // namespace detail
}  // namespace millrace
