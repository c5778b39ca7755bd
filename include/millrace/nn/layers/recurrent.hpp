#pragma once

#include <millrace/nn/layers/recurrent_kernel.hpp>
#include <millrace/nn/shape_rule.hpp>
#include <millrace/nn/tags.hpp>
#include <string>

namespace millrace {
namespace detail {

template <Cell Kind, Index Width, class... Tags>
class RecurrentLayer {
  using Set = TagSet<Tags...>;
  using enum TagKind;
  static_assert(Width > 0 || Width == dynamic,
                "millrace: a recurrent layer's width must be positive or millrace::dynamic");
  static_assert(Set::template within<bidirectional, last_step, stacked>,
                "millrace: LSTM and GRU take the tags Bidirectional, LastStep and Stacked, each at most once");

 public:
  static constexpr RecurrentOptions options{Set::template value_or<stacked>({1, 1}).x, 1 + Set::count(bidirectional),
                                            Set::count(last_step) > 0};
  static constexpr LayerRole role{.kind = LayerKind::recurrent, .causal = options.directions == 1};

  static std::string name() {
    return text(Kind == Cell::lstm ? "LSTM(" : "GRU(", Shape{Width},
                options.layers > 1 ? text(", ", options.layers, " layers") : "",
                options.directions == 2 ? ", bidirectional" : "", options.gives_last_step ? ", last step)" : ")");
  }

  static constexpr Inferred infer(const Shape& input, Widths& widths) {
    if (input.rank() != 2) return Inferred::refuse({dynamic, dynamic}, Misfit::needs_sequence);
    const Index width = widths.resolve(Width);
    const Index channels = width == dynamic ? dynamic : options.directions * width;
    return options.gives_last_step ? Shape{channels} : Shape{input[0], channels};
  }

  static double flops(const Shape& input, const Shape& output) {
    const Index width = output.back() / options.directions;
    const Index inputs = input[1] + (options.layers - 1) * output.back() + options.layers * width;
    return 2 * static_cast<double>(input[0]) * static_cast<double>(inputs * gates_of(Kind) * output.back());
  }

  template <class T, Backend B>
  using Bound = BuiltIn<RecurrentKernel<Kind, T, B>, RecurrentLayer>;
};

}  // namespace detail

/// A long short-term memory of `Width` units over a sequence, length x channels. It gives the hidden state after each
/// step. Its arithmetic, first weights and tensors' names are PyTorch's. Tags: `Bidirectional`, `LastStep` and
/// `Stacked`.
template <Index Width, class... Tags>
struct LSTM : detail::RecurrentLayer<detail::Cell::lstm, Width, Tags...> {};

/// A gated recurrent unit, which applies its reset gate after the product, as PyTorch's does. Otherwise like `LSTM`.
template <Index Width, class... Tags>
struct GRU : detail::RecurrentLayer<detail::Cell::gru, Width, Tags...> {};

}  // namespace millrace
