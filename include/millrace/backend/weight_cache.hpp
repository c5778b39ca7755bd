#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <millrace/backend/output_layout.hpp>
#include <millrace/core/function_ref.hpp>
#include <millrace/core/index.hpp>
#include <millrace/core/linkage.hpp>

namespace millrace::detail {

/// Keeps the arrays that inference derives from a model's weights: packed panels, Winograd's transformed filters and
/// folded norms. Several threads may call `get` at once.
class WeightCache {
 public:
  /// The numbers that tell apart the arrays which can be derived from one tensor.
  using Form = std::array<Index, 16>;

  WeightCache();
  WeightCache(const WeightCache&) = delete;
  WeightCache& operator=(const WeightCache&) = delete;
  ~WeightCache();

  /// Returns the array of `count` elements that `fill` derives from `source`. It calls `fill` only if the array is
  /// missing or out of date. The result lasts until the next `invalidate` or `clear`.
  template <class T>
  const T* get(const T* source, const Form& form, Index count, FunctionRef<void(T*)> fill) {
    return static_cast<const T*>(
        get_bytes(source, form, to_size(count) * sizeof(T), [&](void* to) { fill(static_cast<T*>(to)); }));
  }

  /// Marks every array as out of date, but keeps its memory.
  void invalidate();

  void clear();

 private:
  struct Entries;

  const void* get_bytes(const void* source, const Form& form, std::size_t bytes, FunctionRef<void(void*)> fill);

  std::unique_ptr<Entries> entries_;
};

/// The backend's dense and convolution kernels take a `WeightCache`.
template <class B>
concept CachesWeights =
    TakesOutputLayout<B> && requires(const B backend, Convolution c, float* data, WeightCache* cache) {
      backend.convolve(c, data, data, data, Epilogue<float>{}, OutputLayout<float>{}, cache);
      backend.convolve_input_gradient(c, data, data, data, Epilogue<float>{}, OutputLayout<float>{}, cache);
    };

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/backend/weight_cache.ipp>
#endif
