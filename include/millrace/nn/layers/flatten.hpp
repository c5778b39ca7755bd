#pragma once

#include <millrace/nn/layer.hpp>
#include <string>

namespace millrace {

/// Flattens each sample to one axis, keeping the elements' order, so an image goes pixel by pixel. It copies nothing.
struct Flatten {
  static constexpr bool offers_jacobian = true;
  static std::string name() { return "Flatten"; }
  static constexpr Inferred infer(const Shape& input) { return Shape{input.elements()}; }

  template <class T, Backend B>
  struct Bound {
    explicit Bound(LayerSetup& setup) { setup.memory.only_reshapes = true; }
    void forward(const ForwardPass<T, B>& /*pass*/) const {}
    void backward(const BackwardPass<T, B>& /*pass*/) const {}
  };
};

}  // namespace millrace
