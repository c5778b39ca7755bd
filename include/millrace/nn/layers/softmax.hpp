#pragma once

#include <millrace/backend/optional_operations.hpp>
#include <millrace/backend/softmax_row.hpp>
#include <millrace/nn/layer.hpp>
#include <string>

namespace millrace {
namespace detail {

template <class T, class S>
struct SoftmaxForward {
  Index width;
  const S* input;
  S* output;

  MILLRACE_PORTABLE void operator()(const auto& team, Index row) const {
    if constexpr (std::is_same_v<S, T>) {
      softmax_row(team, input + row * width, width, output + row * width);
    } else {  // The exponentials are worked out twice, because storing them would round them.
      const Interval own{row * width + team.first(), (row + 1) * width};
      auto largest = static_cast<T>(input[row * width]);
      for (Index i = own.begin; i < own.end; i += team.step()) largest = math::max(largest, static_cast<T>(input[i]));
      largest = team.max(largest);
      T total = 0;
      for (Index i = own.begin; i < own.end; i += team.step()) total += math::exp(static_cast<T>(input[i]) - largest);
      total = team.sum(total);
      for (Index i = own.begin; i < own.end; i += team.step())
        output[i] = static_cast<S>(math::exp(static_cast<T>(input[i]) - largest) / total);
    }
  }
};

template <class T, class S>
struct SoftmaxBackward {
  Index width;
  const S* output;
  const S* output_gradient;
  S* input_gradient;

  MILLRACE_PORTABLE void operator()(const auto& team, Index row) const {
    const Interval own{row * width + team.first(), (row + 1) * width};
    T mean = 0;
    for (Index i = own.begin; i < own.end; i += team.step())
      mean += static_cast<T>(output[i]) * static_cast<T>(output_gradient[i]);
    mean = team.sum(mean);
    for (Index i = own.begin; i < own.end; i += team.step())
      input_gradient[i] = static_cast<S>(static_cast<T>(output[i]) * (static_cast<T>(output_gradient[i]) - mean));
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

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    for_each_row(pass.backend, pass.batch * rows_, width_, SoftmaxForward<T, S>{width_, pass.input, pass.output});
  }

  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    for_each_row(pass.backend, pass.batch * rows_, width_,
                 SoftmaxBackward<T, S>{width_, pass.output, pass.output_gradient, pass.input_gradient});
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
