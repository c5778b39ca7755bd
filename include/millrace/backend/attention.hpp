#pragma once

#include <cmath>
#include <cstdint>
#include <millrace/backend/draw.hpp>
#include <millrace/backend/grid.hpp>
#include <millrace/core/lengths.hpp>
#include <millrace/core/math.hpp>

namespace millrace::detail {

/// Dropout on the attention weights. The backward pass draws the same mask again.
template <class T>
struct AttentionDropout {
  T rate = 0;
  const Draw* draw = nullptr;
  std::uint64_t layer = 0;

  MILLRACE_PORTABLE std::uint64_t key_for(Index sample, Index head) const {
    return rate > 0 ? derive_key(draw->key_for(layer, sample), static_cast<std::uint64_t>(head)) : 0;
  }

  /// The factors on the weights that some neighbouring queries give to the step `key`.
  template <class Lanes>
  MILLRACE_PORTABLE ValueOf<Lanes> factors(const Lanes& lanes, std::uint64_t of_head, Index key, Index query) const {
    using V = ValueOf<Lanes>;
    if (rate == 0) return V(1);
    const V chance = lanes.uniform(derive_key(of_head, static_cast<std::uint64_t>(key)), query);
    return math::select(chance < V(rate), V(0), V(1 / (1 - rate)));
  }
};

/// Scaled dot-product attention in several heads: `softmax(Q K' / sqrt(head_width)) V`. No query sees the padding, and
/// the results in the padding are left undefined. `S` is the type that the activations are stored in.
template <class T, class S = T>
struct Attention {
  Index samples;
  Index heads;
  Index head_width;
  PaddedRows rows;
  bool causal;
  AttentionDropout<T> dropout;

  const S* projected;  // For each step, it has the queries of all the heads, then their keys, and then their values.
  S* output;           // The backward pass reads this and `log_sums`.
  T* log_sums;         // samples x heads x steps: the log-sum-exp of each query's scores

  const S* output_gradient = nullptr;
  S* projected_gradient = nullptr;

  MILLRACE_PORTABLE Index width() const { return heads * head_width; }
  T scale() const { return static_cast<T>(1 / std::sqrt(static_cast<double>(head_width))); }

  /// The number of keys that a query sees, which are the first ones. It is 0 for a query in the padding.
  MILLRACE_PORTABLE Index keys_for(Index sample, Index query) const {
    const Index length = rows.length_of(sample);
    if (query >= length) return 0;
    return causal ? query + 1 : length;
  }
};

}  // namespace millrace::detail
