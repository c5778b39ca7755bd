#pragma once

#include <millrace/nn/layers/bias.hpp>
#include <millrace/nn/tags.hpp>
#include <string>

namespace millrace {
namespace detail {

/// The outer product of each sample's input and output gradient. The grid is samples x outputs.
template <class T, class S>
struct DenseRows {
  static constexpr Index cost = 8;
  const S* input;
  const S* gradient;
  Index inputs;
  Index outputs;
  T* of_weight;
  T* of_bias;  // or null
  Index row_step;

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    const auto slope = lanes.load(gradient + site.index);
    const Index at = site.x * row_step + site.channel;
    for (Index i = 0; i < inputs; ++i)
      lanes.store(of_weight + at + i * outputs, slope * static_cast<T>(input[site.x * inputs + i]));
    if (of_bias != nullptr) lanes.store(of_bias + at, slope);
  }
};

struct DenseOptions {
  bool with_bias;
  Initializer (*initializer)(Index fan_in, Index fan_out);
  bool transposed;
};

template <class T, Backend B>
class DenseKernel {
 public:
  DenseKernel(LayerSetup& setup, const DenseOptions& options)
      : inputs_(setup.input.back()),
        outputs_(setup.output.back()),
        steps_(setup.input.elements() / inputs_),
        transposed_(options.transposed),
        weight_(setup.weight("weight", transposed_ ? Shape{outputs_, inputs_} : Shape{inputs_, outputs_},
                             options.initializer(inputs_, outputs_),
                             transposed_ ? ParameterLayout::dense_transposed : ParameterLayout::dense)),
        bias_(setup, options.with_bias, options.initializer(inputs_, outputs_).for_bias()) {}

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    pass.backend.gemm(Gemm<T, S>{pass.batch * steps_,
                                 outputs_,
                                 inputs_,
                                 {pass.input},
                                 {pass.template factor<S>(weight_), transposed_},
                                 pass.output,
                                 false,
                                 bias_.epilogue(pass),
                                 false,
                                 pass.fused.gelu,
                                 pass.weight_cache});
  }

  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    const Index rows = pass.batch * steps_;
    const S* gradient = bias_.backward(pass);
    if (!pass.frozen && pass.jacobian.data == nullptr) {
      T* const sum = pass.gradient(weight_);
      pass.backend.gemm(transposed_
                            ? Gemm<T, S, T>{outputs_, inputs_, rows, {gradient, true}, {pass.input}, sum, true}
                            : Gemm<T, S, T>{inputs_, outputs_, rows, {pass.input, true}, {gradient}, sum, true});
    } else if (!pass.frozen) {
      write_rows(pass, gradient);
    }
    if (pass.input_gradient == nullptr) return;
    pass.backend.gemm(Gemm<T, S>{rows,
                                 inputs_,
                                 outputs_,
                                 {gradient},
                                 {pass.template factor<S>(weight_), !transposed_},
                                 pass.input_gradient,
                                 false,
                                 pass.fused.epilogue(),
                                 false,
                                 pass.fused.gelu});
  }

 private:
  template <class S>
  void write_rows(const BackwardPass<T, B, S>& pass, const S* gradient) const {
    const auto [rows, row_step] = pass.jacobian;
    const DenseRows<T, S> write{pass.input,
                                gradient,
                                inputs_,
                                outputs_,
                                rows + weight_.column,
                                bias_.parameter() ? rows + bias_.parameter()->column : nullptr,
                                row_step};
    if constexpr (std::is_same_v<T, double>) {
      pass.backend.template for_each<T>(Grid::matrix(pass.batch, outputs_), write);
    } else {  // The solvers work in double, so vector code here would only add to the compile time.
      pass.backend.for_each_index(pass.batch * outputs_, OneByOne<T, DenseRows<T, S>>{outputs_, write});
    }
  }

  Index inputs_;
  Index outputs_;
  Index steps_;
  bool transposed_;
  Parameter weight_;
  Bias<T, B> bias_;
};

}  // namespace detail

/// `x * weight + bias` on a flat input, where `weight` is inputs x outputs. With `PerStep`, it takes each step of a
/// sequence. Other tags: `NoBias`, `Transposed` and an initialiser.
template <Index Outputs, class... Tags>
struct Dense {
 private:
  using Options = detail::TagSet<Tags...>;
  using enum detail::TagKind;
  static_assert(Outputs > 0 || Outputs == dynamic,
                "millrace: a Dense layer's width must be positive or millrace::dynamic");
  static_assert(Options::template within<no_bias, transposed, per_step, initializer>,
                "millrace: Dense takes the tags NoBias, Transposed, PerStep and an initialiser such as HeNormal, each "
                "at most once");
  static constexpr bool with_bias = Options::count(no_bias) == 0;

 public:
  static constexpr detail::DenseOptions options{with_bias, &Options::initializer, Options::count(transposed) > 0};
  static constexpr detail::LayerRole role{
      .kind = detail::LayerKind::dense, .has_bias = with_bias, .transposed = options.transposed};

  /// Internal.
  static constexpr bool is_per_step = Options::count(per_step) > 0;
  static constexpr bool offers_jacobian = !options.transposed && !is_per_step;
  static constexpr Index reach = is_per_step ? 0 : dynamic;

  static std::string name() {
    return detail::text("Dense(", Shape{Outputs}, is_per_step ? ", per step" : "",
                        options.transposed ? ", transposed" : "", with_bias ? ")" : ", no bias)");
  }

  static constexpr Inferred infer(const Shape& input, Widths& widths) {
    if (is_per_step) {
      return input.rank() == 2 ? Shape{input[0], widths.resolve(Outputs)}
                               : Inferred::refuse({dynamic, dynamic}, Misfit::needs_sequence);
    }
    if (input.rank() != 1)
      return Inferred::refuse({input.elements()}, input.rank() == 2 ? Misfit::needs_flat_or_steps : Misfit::needs_flat);
    return Shape{widths.resolve(Outputs)};
  }

  static double flops(const Shape& input, const Shape& output) {
    return 2 * static_cast<double>(input.back() * output.elements());
  }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::DenseKernel<T, B>, Dense>;
};

}  // namespace millrace
