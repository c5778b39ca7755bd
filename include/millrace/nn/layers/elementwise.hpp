#pragma once

#include <millrace/core/dual.hpp>
#include <millrace/nn/layer.hpp>
#include <millrace/nn/layers/normalised_activation.hpp>
#include <string>

namespace millrace {
namespace detail {

template <class Function>
concept SlopeFromOutput = requires(const Function function, float y) { function.slope_from_output(y); };

/// The engine knows some of the built-in functions by name.
template <class Function>
inline constexpr LayerKind kind_of_function = LayerKind::other;

template <class Function>
struct SlopeOf {
  Function function;

  template <class V>
  MILLRACE_PORTABLE V at_input(const V& x) const {
    if constexpr (SlopeFromOutput<Function>) {
      return function.slope_from_output(function.value(x));
    } else if constexpr (HasSlope<Function, V>) {
      return function.slope(x);
    } else {
      return function.value(Dual<V>::variable(x)).slope;
    }
  }
};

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
        gpu_lane(gradient, i) *= SlopeOf<Function>{function}.at_input(gpu_lane(at, i));
      }
    }
    lanes.store(input_gradient + site.index, gradient);
  }
};

template <class Function, class T, Backend B>
class ElementwiseKernel : public FusableActivation<T, B> {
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

  void normalise(const B& backend, const Grid& grid, const Normalise<T, T>& norm) const override {
    if constexpr (follows_norms) backend.template for_each<T>(grid, NormaliseAndActivate<T, Function>{{}, norm});
  }

  void normalise_pixels(const B& backend, [[maybe_unused]] Index pixels, const Normalise<T, T>& norm) const override {
    if constexpr (follows_norms && TakesPixelLoader<B>)
      backend.template map_pixels<T>(NormaliseAndActivate<T, Function>{{}, norm}, pixels, norm.output_step);
  }

  void sum_gradients(const B& backend, const Grid& grid, const SumNormGradients<T>& terms, [[maybe_unused]] T* passed,
                     const SetGradientFactors<T>& finish) const override {
    if constexpr (follows_norms)
      backend.template reduce<T>(grid, SumActivatedGradients<T, SlopeOf<Function>>{{}, terms, passed}, finish);
  }

 private:
  static constexpr bool from_output = SlopeFromOutput<Function>;
  // A batch norm applies a ReLU itself.
  static constexpr bool follows_norms = FusesActivations<B> && kind_of_function<Function> != LayerKind::relu;

  Index size_;
};

}  // namespace detail

/// A layer that applies one function to every element. `Function` has a `name()`, and the
/// `MILLRACE_PORTABLE` template `value(x)`. Dual numbers give the slope, unless the function has `slope(x)`, or has
/// `slope_from_output(y)`, with which the layer can work in place.
template <class Function>
struct Elementwise {
  static constexpr detail::NoOptions options{};
  static constexpr detail::LayerRole role{.kind = detail::kind_of_function<Function>, .elementwise = true};
  static constexpr bool offers_jacobian = true;
  static constexpr Index reach = 0;

  static std::string name() { return Function::name(); }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::ElementwiseKernel<Function, T, B>, Elementwise>;
};

}  // namespace millrace
