#pragma once

#include <millrace/backend/backend.hpp>
#include <span>

// An optional last argument of a backend's `convolve` and `convolve_input_gradient`.
namespace millrace::detail {

/// Two sums for each channel, over some neighbouring pixels of a result.
template <class T>
struct PartialSums {
  T* sums;           // two rows of `stride` elements
  Index stride;      // the channels, rounded up to whole vectors
  Index pixels = 0;  // the number of pixels added so far
  Index first = 0;   // the offset of the first of those pixels in the result
};

/// Reduces a convolution's result while it is written, so that each part is read from the cache.
template <class T>
class ResultReducer {
 public:
  ResultReducer() = default;
  ResultReducer(const ResultReducer&) = default;
  ResultReducer& operator=(const ResultReducer&) = default;
  virtual ~ResultReducer() = default;

  /// Adds some pixels that were just written. Several threads call it at once, each with a `partial` of its own.
  virtual void add(const PartialSums<T>& partial, const T* result, Interval pixels) const = 0;

  /// Adds up the partial sums. A backend that declines to reduce a result calls neither function.
  virtual void finish(std::span<const PartialSums<T>> partials, const T* result) = 0;
};

/// How a convolution writes its result. At most one field is set.
template <class T>
struct OutputLayout {
  /// The step between pixels, if the result is some channels of a wider image. The epilogue then has no `added` and no
  /// `gate`.
  Index pixel_step = 0;
  ResultReducer<T>* reducer = nullptr;
};

template <class B>
concept TakesOutputLayout = ConvolvesVolumes<B> && requires(const B backend, Convolution c, float* data) {
  backend.convolve(c, data, data, data, Epilogue<float>{}, OutputLayout<float>{});
  backend.convolve_input_gradient(c, data, data, data, Epilogue<float>{}, OutputLayout<float>{});
};

/// The backend may call an `OutputLayout`'s reducer. For the reducer's use, `reduce_pixels(functor, start, pixels,
/// channels, partial)` runs a functor of `reduce` on the calling thread, from the element `start` on.
template <class B>
concept ReducesResults = TakesOutputLayout<B> && requires(const B backend, AnyFunctor f, PartialSums<float> partial) {
  backend.reduce_pixels(f, Index{}, Index{}, Index{}, partial);
};

}  // namespace millrace::detail
