#pragma once

#include <millrace/backend/grid.hpp>
#include <millrace/backend/operations.hpp>

namespace millrace::detail::cpu {

/// Applies an epilogue to one vector of channels in each of the first `count` pixels, and stores them at `first`,
/// `first + step` and so on. It takes one stage at a time, so it tests for each stage only once.
template <class T, class V, int Pixels>
MILLRACE_INLINE void store_pixels(const auto& lanes, Sums<V, Pixels>& values, Index count, const Epilogue<T>& epilogue,
                                  Index channel, T* output, Index first, Index step) {
  if (epilogue.bias != nullptr) {
    const V bias = lanes.load(epilogue.bias + channel);
    MILLRACE_UNROLL
    for (int k = 0; k < Pixels; ++k) values[k] += bias;
  }
  if (epilogue.scale != nullptr) {
    const V scale = lanes.load(epilogue.scale + channel);
    const V shift = lanes.load(epilogue.shift + channel);
    MILLRACE_UNROLL
    for (int k = 0; k < Pixels; ++k) values[k] = values[k] * scale + shift;
  }
  if (epilogue.added != nullptr) {
    MILLRACE_UNROLL
    for (int k = 0; k < Pixels; ++k) {
      if (k < count) values[k] += lanes.load(epilogue.added + first + k * step);
    }
  }
  if (epilogue.relu) {
    MILLRACE_UNROLL
    for (int k = 0; k < Pixels; ++k) values[k] = math::max(values[k], V(0));
  }
  if (epilogue.gate != nullptr) {
    MILLRACE_UNROLL
    for (int k = 0; k < Pixels; ++k) {
      if (k < count) values[k] = math::select(lanes.load(epilogue.gate + first + k * step) > V(0), values[k], V(0));
    }
  }
  MILLRACE_UNROLL
  for (int k = 0; k < Pixels; ++k) {
    if (k < count) lanes.store(output + first + k * step, values[k]);
  }
}

}  // namespace millrace::detail::cpu
