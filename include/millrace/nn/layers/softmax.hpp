#pragma once

#include <millrace/backend/optional_operations.hpp>
#include <millrace/nn/layer.hpp>
#include <string>

namespace millrace {
namespace detail {

/// Writes the softmax of a row to `shares`, which may be the row itself, and gives log(sum(exp(row))).
template <class T>
MILLRACE_PORTABLE T softmax_row(const auto& team, const T* row, Index width, T* shares) {
  T largest = row[0];
  for (Index i = team.first(); i < width; i += team.step()) largest = math::max(largest, row[i]);
  largest = team.max(largest);
  T total = 0;
  for (Index i = team.first(); i < width; i += team.step()) {
    shares[i] = math::exp(row[i] - largest);
    total += shares[i];
  }
  total = team.sum(total);
  for (Index i = team.first(); i < width; i += team.step()) shares[i] /= total;
  return largest + math::log(total);
}

template <class T>
struct SoftmaxForward {
  Index width;
  const T* input;
  T* output;

  MILLRACE_PORTABLE void operator()(const auto& team, Index row) const {
    softmax_row(team, input + row * width, width, output + row * width);
  }
};

template <class T>
struct SoftmaxBackward {
  Index width;
  const T* output;
  const T* output_gradient;
  T* input_gradient;

  MILLRACE_PORTABLE void operator()(const auto& team, Index row) const {
    const Interval own{row * width + team.first(), (row + 1) * width};
    T mean = 0;
    for (Index i = own.begin; i < own.end; i += team.step()) mean += output[i] * output_gradient[i];
    mean = team.sum(mean);
    for (Index i = own.begin; i < own.end; i += team.step())
      input_gradient[i] = output[i] * (output_gradient[i] - mean);
  }
};

template <class T, Backend B>
class SoftmaxKernel {
 public:
  SoftmaxKernel(LayerSetup& setup, NoOptions /*options*/)
      : width_(setup.input.back()), rows_(setup.input.elements() / width_) {
    setup.memory = LayerMemory{
        .backward_reads_input = false, .forward_in_place = true, .input_gradient_replaces = Replaces::output_gradient};
  }

  void forward(const ForwardPass<T, B>& pass) const {
    for_each_row(pass.backend, pass.batch * rows_, width_, SoftmaxForward<T>{width_, pass.input, pass.output});
  }

  void backward(const BackwardPass<T, B>& pass) const {
    for_each_row(pass.backend, pass.batch * rows_, width_,
                 SoftmaxBackward<T>{width_, pass.output, pass.output_gradient, pass.input_gradient});
  }

 private:
  Index width_;
  Index rows_;
};

}  // namespace detail

/// Turns the last axis into probabilities that sum to one. `CrossEntropy` applies a softmax itself, so do not end a
/// network with this layer when you use that loss.
struct Softmax {
  static constexpr detail::NoOptions options{};
  static constexpr detail::LayerRole role{};
  static constexpr bool offers_jacobian = true;
  static constexpr Index reach = 0;

  static std::string name() { return "Softmax"; }

  template <class T, Backend B>
  using Bound = detail::BuiltIn<detail::SoftmaxKernel<T, B>, Softmax>;
};

}  // namespace millrace
