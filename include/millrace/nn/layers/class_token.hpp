#pragma once

#include <millrace/nn/layer.hpp>
#include <millrace/nn/layers/position_functors.hpp>
#include <string>

namespace millrace {
namespace detail {

/// Writes step `x + shift` of each sequence to step `x` of the result. A step that has no source gets `filler`, or
/// zeros if that is null. The grid is the result, as samples x 1 x steps x channels.
template <class T, class S>
struct ShiftSteps {
  const S* from;
  Index from_steps;
  Index shift;
  Index width;
  const T* filler;
  S* to;

  bool allows_wide_lanes() const { return wide_aligned(from, filler, to); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    using V = ValueOf<decltype(lanes)>;
    if (const Index step = site.x + shift; step >= 0 && step < from_steps)
      return lanes.store(to + site.index,
                         lanes.stream(from + (site.sample * from_steps + step) * width + site.channel));
    lanes.store(to + site.index, filler != nullptr ? lanes.load(filler + site.channel) : V(0));
  }
};

struct ClassTokenOptions {
  bool adds;  // The layer adds the token, or else it picks the token out.
};

template <class T, Backend B>
class ClassTokenKernel {
 public:
  ClassTokenKernel(LayerSetup& setup, const ClassTokenOptions& options)
      : adds_(options.adds),
        width_(setup.input[1]),
        input_steps_(setup.input[0]),
        output_steps_(adds_ ? input_steps_ + 1 : 1) {
    if (adds_) token_ = setup.offset("token", {width_}, Initializer::normal(0.02));
    setup.memory = LayerMemory{.backward_reads_input = false, .backward_reads_output = false};
  }

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    pass.backend.template for_each<T>(Grid{pass.batch, 1, output_steps_, width_},
                                      ShiftSteps<T, S>{pass.input, input_steps_, adds_ ? -1 : 0, width_,
                                                       adds_ ? pass.value(token_) : nullptr, pass.output});
  }

  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    if (adds_ && !pass.frozen) {
      pass.backend.template for_each<T>(
          Grid::matrix(1, width_),
          SumOverSamples<T, S>{pass.output_gradient, pass.batch, output_steps_ * width_, pass.gradient(token_)});
    }
    if (pass.input_gradient == nullptr) return;
    pass.backend.template for_each<T>(
        Grid{pass.batch, 1, input_steps_, width_},
        ShiftSteps<T, S>{pass.output_gradient, output_steps_, adds_ ? 1 : 0, width_, nullptr, pass.input_gradient});
  }

 private:
  bool adds_;
  Index width_;
  Index input_steps_;
  Index output_steps_;
  Parameter token_;
};

}  // namespace detail

/// Puts a learned step in front of a sequence. After some attention layers, `FirstStep` reads what it has gathered.
struct ClassToken {
  static constexpr detail::ClassTokenOptions options{true};
  static constexpr detail::LayerRole role{};

  static std::string name() { return "ClassToken"; }

  static constexpr Inferred infer(const Shape& input) {
    return detail::sequence_or_refusal(input, {input[0] == dynamic ? dynamic : input[0] + 1, input.back()});
  }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::ClassTokenKernel<T, B>, ClassToken>;
};

/// Gives a sequence's first step, as a flat output.
struct FirstStep {
  static constexpr detail::ClassTokenOptions options{false};
  static constexpr detail::LayerRole role{};

  static std::string name() { return "FirstStep"; }
  static constexpr Inferred infer(const Shape& input) { return detail::sequence_or_refusal(input, {input.back()}); }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::ClassTokenKernel<T, B>, FirstStep>;
};

}  // namespace millrace
