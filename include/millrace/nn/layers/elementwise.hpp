#pragma once

#include <millrace/core/dual.hpp>
#include <millrace/nn/layer.hpp>
#include <string>

namespace millrace {
namespace detail {

template <class Function>
concept SlopeFromOutput = requires(const Function function, float y) { function.slope_from_output(y); };

template <class S, class Function>
struct ApplyValue {
  static constexpr Index cost = 2;

  Function function;
  const S* input;
  S* output;

  bool allows_wide_lanes() const { return wide_aligned(input, output); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    const auto x = lanes.stream(input + site.index);
    ValueOf<decltype(lanes)> y;
    for (int i = 0; i < gpu_lanes<decltype(y)>; ++i) gpu_lane(y, i) = function.value(gpu_lane(x, i));
    lanes.store(output + site.index, y);
  }
};

template <class S, class Function>
struct ApplySlope {
  static constexpr Index cost = 2;

  Function function;
  const S* point;  // the layer's output if the function has `slope_from_output`, and otherwise its input
  const S* output_gradient;
  S* input_gradient;

  bool allows_wide_lanes() const { return wide_aligned(point, output_gradient, input_gradient); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    const auto at = lanes.stream(point + site.index);
    auto gradient = lanes.stream(output_gradient + site.index);
    for (int i = 0; i < gpu_lanes<decltype(gradient)>; ++i) {
      if constexpr (SlopeFromOutput<Function>) {
        gpu_lane(gradient, i) *= function.slope_from_output(gpu_lane(at, i));
      } else {
        gpu_lane(gradient, i) *= slope_at(gpu_lane(at, i));
      }
    }
    lanes.store(input_gradient + site.index, gradient);
  }

  template <class V>
  MILLRACE_PORTABLE V slope_at(const V& x) const {
    if constexpr (HasSlope<Function, V>) {
      return function.slope(x);
    } else {
      return function.value(Dual<V>::variable(x)).slope;
    }
  }
};

template <class Function, class T, Backend B>
class ElementwiseKernel {
 public:
  ElementwiseKernel(LayerSetup& setup, NoOptions /*options*/) : size_(setup.input.elements()) {
    setup.memory = LayerMemory{.backward_reads_input = !from_output,
                               .backward_reads_output = from_output,
                               .forward_in_place = true,
                               .input_gradient_replaces = Replaces::output_gradient};
  }

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    pass.backend.template for_each<T>(Grid::flat(pass.batch * size_),
                                      ApplyValue<S, Function>{{}, pass.input, pass.output});
  }

  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    pass.backend.template for_each<T>(
        Grid::flat(pass.batch * size_),
        ApplySlope<S, Function>{{}, from_output ? pass.output : pass.input, pass.output_gradient, pass.input_gradient});
  }

 private:
  static constexpr bool from_output = SlopeFromOutput<Function>;

  Index size_;
};

/// The engine knows some of the built-in functions by name.
template <class Function>
inline constexpr LayerKind kind_of_function = LayerKind::other;

}  // namespace detail

/// A layer that applies one function to every element. `Function` has a `name()`, and the
/// `MILLRACE_PORTABLE` template `value(x)`. Dual numbers give the slope, unless the function has `slope(x)`, or has
/// `slope_from_output(y)`, with which the layer can work in place.
template <class Function>
struct Elementwise {
  static constexpr detail::NoOptions options{};
  static constexpr detail::LayerRole role{detail::kind_of_function<Function>};
  static constexpr bool offers_jacobian = true;
  static constexpr Index reach = 0;

  static std::string name() { return Function::name(); }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::ElementwiseKernel<Function, T, B>, Elementwise>;
};

}  // namespace millrace
