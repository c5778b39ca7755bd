#pragma once

#include <millrace/backend/operations.hpp>

namespace millrace::detail {

/// What a built-in layer can do for its neighbours, or let them do, so that a tensor is read and written once less.
struct Fusions {
  bool takes_tail = false;           // applies the residual and ReLU of `Forwarding::tail` to its output
  bool absorbs_norm = false;         // and its scale and shift
  bool folds = false;                // at inference it is only a scale and a shift, which its `fold` gives
  bool adds = false;                 // applies `BackwardPass::tail`'s residual to its input's gradient
  bool gates = false;                // and its gate
  bool wants_gate = false;           // ends in a ReLU, which the next layer may take the gradient through
  bool sums_output = false;          // may answer `Forwarding::sums`
  bool sums_gradient = false;        // may answer `BackwardPass::sums`, of its input's gradient
  bool wants_input_sums = false;     // has a `request_input_sums`
  bool wants_gradient_sums = false;  // has a `request_gradient_sums`
  bool writes_apart = false;         // follows `Forwarding::output_step`, and reads that output again only for its gate
  bool reads_apart = false;          // follows `Forwarding::input_step`, and never reads that input again
  bool joins = false;                // has a wider image that its input may be written straight into

  static constexpr Fusions of_product(bool with_relu) { return {!with_relu, !with_relu, false, true, true, with_relu}; }

  template <class B>
  static constexpr Fusions of_convolution(bool with_relu, bool is_transposed) {
    Fusions fusions = of_product(with_relu);
    fusions.sums_output = fusions.sums_gradient = TakesWriting<B> && !is_transposed;
    fusions.writes_apart = TakesWriting<B>;
    return fusions;
  }
};

/// What a layer's neighbours have settled for its forward pass, as far as its `Fusions` allow.
template <class T>
struct Forwarding {
  Epilogue<T> tail{};
  Index input_step = 0;         // from one pixel to the next, if the input is some channels of a wider image
  Index output_step = 0;        // likewise
  NormSums<T>* sums = nullptr;  // that the next layer wants of the output

  Writing<T> writing() const { return {output_step, sums}; }
};

}  // namespace millrace::detail
