#pragma once

#include <millrace/backend/attention.hpp>
#include <millrace/backend/buffer.hpp>
#include <millrace/backend/row_passes.hpp>
#include <millrace/backend/softmax_row.hpp>

// Attention for one new step of one sequence, over the cached keys and values of all its steps so far.
namespace millrace::detail {

template <class T, class S>
struct CachedAttention {
  /// A step's row of the cache has its keys and its values, and then room for each head's score.
  static Index row_size(Index heads, Index width) { return round_up(2 * width + heads, 16); }

  Index heads;
  Index head_width;
  Index steps;  // with the new one
  T scale;
  StridedRows<T> cache;
  const S* projected;
  S* output;

  MILLRACE_PORTABLE T* key(Index step, Index head) const { return cache.data + step * cache.step + head * head_width; }
  MILLRACE_PORTABLE T* value(Index step, Index head) const { return key(step, heads + head); }
  MILLRACE_PORTABLE T& score(Index step, Index head) const { return key(step, 2 * heads)[head]; }
};

/// A row is one head of one cached step.
template <class T, class S>
struct ScoreCachedKeys {
  CachedAttention<T, S> a;

  struct Terms {
    const S* query;
    const T* key;

    MILLRACE_PORTABLE void operator()(const auto& lanes, Index column, auto& sums) const {
      sums[0] += lanes.load(query + column) * lanes.load(key + column);
    }
  };

  MILLRACE_PORTABLE void operator()(const auto& row, Index number) const {
    const Index step = number / a.heads;
    const Index head = number % a.heads;
    const T product = row.template sum<1>(Terms{a.projected + head * a.head_width, a.key(step, head)})[0];
    if (row.leads()) a.score(step, head) = product * a.scale;
  }
};

template <class T, class S>
struct SoftmaxOverCachedKeys {
  CachedAttention<T, S> a;

  MILLRACE_PORTABLE void operator()(const auto& team, Index head) const {
    T* const scores = &a.score(0, head);
    softmax_row(team, scores, a.steps, scores, T{1}, a.cache.step);
  }
};

/// The grid is heads x head width.
template <class T, class S>
struct MixCachedValues {
  static constexpr Index cost = 32;

  CachedAttention<T, S> a;

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    using V = ValueOf<decltype(lanes)>;
    V sum(0);
    for (Index step = 0; step < a.steps; ++step)
      sum += V(a.score(step, site.x)) * lanes.load(a.value(step, site.x) + site.channel);
    lanes.store(a.output + site.index, sum);
  }
};

template <class T, class S, Backend B>
void attend_to_cache(const B& backend, const CachedAttention<T, S>& a) {
  const Index width = a.heads * a.head_width;
  backend.template for_each<T>(Grid::flat(2 * width), Copy<S, T>{a.projected + width, a.key(a.steps - 1, 0)});
  pass_over_rows<T>(backend, a.steps * a.heads, a.head_width, 1, ScoreCachedKeys<T, S>{a});
  for_each_row(backend, a.heads, a.steps, SoftmaxOverCachedKeys<T, S>{a});
  backend.template for_each<T>(Grid::matrix(a.heads, a.head_width), MixCachedValues<T, S>{a});
}

}  // namespace millrace::detail
