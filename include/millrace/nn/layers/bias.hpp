#pragma once

#include <millrace/nn/layer.hpp>
#include <optional>

namespace millrace::detail {

/// Sums a gradient over its rows. If `rectified`, the output of a ReLU, is given, the gradient is first masked by it.
/// `masked` gets the result, packed, unless it is null.
template <class S>
struct SumRows {
  static constexpr int sums = 1;

  const S* gradient;
  const S* rectified;
  S* masked;
  Index gradient_gap = 0;  // These two are as in `BackwardFusion`.
  Index rectified_gap = 0;

  bool allows_wide_lanes() const { return wide_aligned(gradient, rectified, masked); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, auto& total) const {
    using V = ValueOf<decltype(lanes)>;
    V slope = lanes.stream(gradient + site.index + site.x * gradient_gap);
    if (rectified != nullptr)
      slope = math::select(lanes.stream(rectified + site.index + site.x * rectified_gap) > V(0), slope, V(0));
    if (masked != nullptr) lanes.store(masked + site.index, slope);
    total[0] += slope;
  }
};

/// The optional bias of a dense or convolution layer, which is added as the layer writes its output.
template <class T, Backend B>
class Bias {
 public:
  Bias(LayerSetup& setup, bool with_bias, const Initializer& initializer = Initializer::constant(0))
      : channels_(setup.output.back()), pixels_(setup.output.elements() / channels_) {
    if (with_bias) parameter_ = setup.offset("bias", {channels_}, initializer);
    setup.memory = LayerMemory{.backward_reads_output = false};
  }

  const std::optional<Parameter>& parameter() const { return parameter_; }

  /// Returns the layer's whole epilogue: the bias, and the work of the layers that are fused into it.
  template <class S>
  Epilogue<T, S> epilogue(const ForwardPass<T, B, S>& pass) const {
    Epilogue<T, S> whole = pass.fused.epilogue;
    whole.bias = parameter_ ? pass.template factor<S>(*parameter_) : nullptr;
    return whole;
  }

  /// Adds to the bias's gradient, and gives the gradient of the product before the bias.
  template <class S>
  const S* backward(const BackwardPass<T, B, S>& pass) const {
    const bool sums = parameter_ && !pass.frozen && pass.jacobian.data == nullptr;
    const bool masks = pass.fused.relu;
    S* const packed = masks || pass.fused.gradient_gap > 0 ? pass.scratch : nullptr;
    if (sums || packed != nullptr) {
      pass.backend.template reduce<T>(Grid::matrix(pass.batch * pixels_, channels_),
                                      SumRows<S>{pass.output_gradient, masks ? pass.output : nullptr, packed,
                                                 pass.fused.gradient_gap, pass.fused.output_gap},
                                      AddTotals<T>{sums ? pass.gradient(*parameter_) : nullptr});
    }
    return packed != nullptr ? packed : pass.output_gradient;
  }

 private:
  Index channels_;
  Index pixels_;
  std::optional<Parameter> parameter_;
};

}  // namespace millrace::detail
