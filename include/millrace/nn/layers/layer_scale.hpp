#pragma once

#include <millrace/nn/layers/channelwise.hpp>
#include <string>

namespace millrace {
namespace detail {

template <double Initial>
struct LayerScaleFunction {
  static constexpr double initial = Initial;

  static std::string name() { return "LayerScale"; }

  template <class V>
  MILLRACE_PORTABLE static V value(const V& x, const V& scale) {
    return x * scale;
  }
  template <class V>
  MILLRACE_PORTABLE static V slope(const V& /*x*/, const V& scale) {
    return scale;
  }
  template <class V>
  MILLRACE_PORTABLE static V parameter_slope(const V& x, const V& /*scale*/) {
    return x;
  }
};

}  // namespace detail

/// Multiplies each channel by a learned factor, which starts at `Initial`. At the end of a residual branch, a small
/// factor steadies a deep transformer (Touvron and others, 2021).
template <double Initial = 0.1>
struct LayerScaleWith : Channelwise<detail::LayerScaleFunction<Initial>> {};

/// A layer scale whose factors start at 0.1.
using LayerScale = LayerScaleWith<>;

}  // namespace millrace
