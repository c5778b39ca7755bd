#pragma once

#include <millrace/backend/weight_cache.hpp>
#include <millrace/core/function_ref.hpp>
#include <millrace/core/index.hpp>

namespace millrace::detail {

/// Makes some neighbouring pixels of a convolution's real input from those that are stored, as `loader(stored, real,
/// pixels)`. So a batch norm's output is worked out in cache, and is never stored. Several threads call it at once.
template <class T>
using PixelLoader = FunctionRef<void(const T*, T*, Index)>;

/// The backend's `convolve` and `convolve_weight_gradient` take a `PixelLoader`. For the loader's use,
/// `map_pixels(functor, pixels, channels)` runs a functor of `for_each` on the calling thread.
template <class B>
concept TakesPixelLoader =
    CachesWeights<B> && requires(const B backend, Convolution c, float* data, const PixelLoader<float>* loader) {
      backend.convolve(c, data, data, data, Epilogue<float>{}, OutputLayout<float>{}, nullptr, loader);
      backend.convolve_weight_gradient(c, data, data, data, loader);
    };

}  // namespace millrace::detail
