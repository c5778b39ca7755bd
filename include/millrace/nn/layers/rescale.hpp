#pragma once

#include <millrace/nn/layer.hpp>
#include <string>

namespace millrace {
namespace detail {

template <class T, class S>
struct ScaleAndShift {
  const T* scale;
  const T* shift;  // or null
  const S* from;
  S* to;

  bool allows_wide_lanes() const { return wide_aligned(scale, shift, from, to); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    const auto scaled = lanes.load(from + site.index) * lanes.load(scale + site.channel);
    lanes.store(to + site.index, shift != nullptr ? scaled + lanes.load(shift + site.channel) : scaled);
  }
};

template <class T, Backend B>
class RescaleKernel {
 public:
  RescaleKernel(LayerSetup& setup, NoOptions /*options*/)
      : channels_(setup.input.back()),
        pixels_(setup.input.elements() / channels_),
        scale_(setup.statistic("scale", {channels_}, Initializer::constant(1))),
        shift_(setup.statistic("shift", {channels_}, Initializer::constant(0))) {
    setup.memory = LayerMemory{.backward_reads_input = false,
                               .backward_reads_output = false,
                               .forward_in_place = true,
                               .input_gradient_replaces = Replaces::output_gradient};
  }

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    apply(pass, pass.value(shift_), pass.input, pass.output);
  }
  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    apply(pass, nullptr, pass.output_gradient, pass.input_gradient);
  }

 private:
  template <class S>
  void apply(const LayerPass<T, B>& pass, const T* shift, const S* from, S* to) const {
    pass.backend.template for_each<T>(Grid::matrix(pass.batch * pixels_, channels_),
                                      ScaleAndShift<T, S>{pass.value(scale_), shift, from, to});
  }

  Index channels_;
  Index pixels_;
  Statistic scale_;
  Statistic shift_;
};

}  // namespace detail

/// `x * scale + shift` for each channel, with numbers that are saved but not trained. At the end of a network, the
/// layer gives outputs in the targets' units. `fit_scaling` sets the scale and the shift.
struct Rescale {
  static constexpr detail::NoOptions options{};
  static constexpr detail::LayerRole role{};
  static constexpr Index reach = 0;
  static constexpr bool offers_jacobian = true;

  static std::string name() { return "Rescale"; }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::RescaleKernel<T, B>, Rescale>;
};

}  // namespace millrace
