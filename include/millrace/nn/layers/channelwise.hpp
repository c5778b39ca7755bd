#pragma once

#include <millrace/core/dual.hpp>
#include <millrace/core/math.hpp>
#include <millrace/nn/layer.hpp>
#include <string>

namespace millrace {

namespace detail {

template <class T, class S, class Function>
struct ChannelwiseForward {
  const T* parameters;
  const S* input;
  S* output;

  bool allows_wide_lanes() const { return wide_aligned(parameters, input, output); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    const auto x = lanes.stream(input + site.index);
    const auto parameter = lanes.load(parameters + site.channel);
    ValueOf<decltype(lanes)> y;
    for (int i = 0; i < gpu_lanes<decltype(y)>; ++i)
      gpu_lane(y, i) = Function::value(gpu_lane(x, i), gpu_lane(parameter, i));
    lanes.store(output + site.index, y);
  }
};

template <class T, class S, class Function>
struct ChannelwiseBackward {
  static constexpr int sums = 1;

  const T* parameters;
  const S* input;
  const S* output_gradient;
  S* input_gradient;

  bool allows_wide_lanes() const { return wide_aligned(parameters, input, output_gradient, input_gradient); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, auto& total) const {
    const auto x = lanes.stream(input + site.index);
    const auto parameter = lanes.load(parameters + site.channel);
    auto gradient = lanes.stream(output_gradient + site.index);
    for (int i = 0; i < gpu_lanes<decltype(gradient)>; ++i) {
      gpu_lane(total[0], i) += gpu_lane(gradient, i) * parameter_slope(gpu_lane(x, i), gpu_lane(parameter, i));
      gpu_lane(gradient, i) *= slope(gpu_lane(x, i), gpu_lane(parameter, i));
    }
    if (input_gradient != nullptr) lanes.store(input_gradient + site.index, gradient);
  }

  template <class V>
  MILLRACE_PORTABLE static V slope(const V& x, const V& parameter) {
    if constexpr (requires { Function::slope(x, parameter); }) {
      return Function::slope(x, parameter);
    } else {
      return Function::value(Dual<V>::variable(x), Dual<V>::constant(parameter)).slope;
    }
  }

  template <class V>
  MILLRACE_PORTABLE static V parameter_slope(const V& x, const V& parameter) {
    if constexpr (requires { Function::parameter_slope(x, parameter); }) {
      return Function::parameter_slope(x, parameter);
    } else {
      return Function::value(Dual<V>::constant(x), Dual<V>::variable(parameter)).slope;
    }
  }
};

template <class Function, class T, Backend B>
class ChannelwiseKernel {
 public:
  ChannelwiseKernel(LayerSetup& setup, NoOptions /*options*/)
      : channels_(setup.input.back()),
        pixels_(setup.input.elements() / channels_),
        weight_(
            setup.offset("weight", {channels_}, Initializer::constant(Function::initial), ParameterLayout::channels)) {
    setup.memory = LayerMemory{
        .backward_reads_output = false, .forward_in_place = true, .input_gradient_replaces = Replaces::output_gradient};
  }

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    pass.backend.template for_each<T>(Grid::matrix(pass.batch * pixels_, channels_),
                                      ChannelwiseForward<T, S, Function>{pass.value(weight_), pass.input, pass.output});
  }

  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    pass.backend.template reduce<T>(
        Grid::matrix(pass.batch * pixels_, channels_),
        ChannelwiseBackward<T, S, Function>{pass.value(weight_), pass.input, pass.output_gradient, pass.input_gradient},
        AddTotals<T>{pass.frozen ? nullptr : pass.gradient(weight_)});
  }

 private:
  Index channels_;
  Index pixels_;
  Parameter weight_;
};

}  // namespace detail

/// A layer that applies one function to every element, with a learned parameter `p` for each channel (the last axis).
/// `Function` has a `name()`, the parameter's `initial` value, and the static `MILLRACE_PORTABLE` template `value(x,
/// p)`. Dual numbers stand in for `slope(x, p)` and `parameter_slope(x, p)` if the function lacks them. The parameters
/// are named "weight", and weight decay spares them.
template <class Function>
struct Channelwise {
  static constexpr detail::NoOptions options{};
  static constexpr detail::LayerRole role{};
  static constexpr Index reach = 0;

  static std::string name() { return Function::name(); }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::ChannelwiseKernel<Function, T, B>, Channelwise>;
};

}  // namespace millrace
