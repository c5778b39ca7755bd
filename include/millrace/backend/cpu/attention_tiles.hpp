#pragma once

#include <algorithm>
#include <limits>
#include <millrace/backend/attention.hpp>
#include <millrace/core/simd/lanes.hpp>

// The element-wise work of attention on the CPU. A tile has a row for each key and a column for each query, so a
// softmax runs down a column, and no sum crosses the lanes of a vector.
namespace millrace::detail::cpu {

template <class T>
struct AttentionTile {
  /// The most queries and keys. Both suit every shape of register tile.
  static constexpr Index width = 64;
  static constexpr Index height = 96;

  Interval queries;
  Interval keys;
  bool causal;
  AttentionDropout<T> dropout;
  std::uint64_t dropout_key;
  T* scores;

  /// Minus infinity in the place of each score whose key comes after its query.
  template <class Pack>
  MILLRACE_INLINE void mask(Index column) const {
    const Index query = queries.begin + column;
    for (Index key = std::max(keys.begin, query + 1); causal && key < keys.end; ++key) {
      T* const score = scores + (key - keys.begin) * width + column;
      const Pack hidden = -std::numeric_limits<T>::infinity();
      Pack::select(Pack::lane_numbers() < key - query, hidden, Pack::load(score)).store(score);
    }
  }

  template <class Pack>
  MILLRACE_INLINE Pack dropout_factors(Index row, Index column) const {
    return dropout.factors(VectorLanes<Pack, true>{}, dropout_key, keys.begin + row, queries.begin + column);
  }
};

/// What the forward pass knows of each query after some tiles. All three are relative to the largest score so far.
template <class T>
struct RunningSoftmax {
  T* largest;
  T* total;
  T* output;  // head width x queries
  Index head_width;
};

/// Replaces a tile's scores by their exponentials, and brings the running softmax to the new largest scores.
template <class T>
struct SoftmaxTile {
  template <class Isa>
  MILLRACE_INLINE static void run(const AttentionTile<T>* shared, const RunningSoftmax<T>* running) {
    using Pack = typename Isa::template PackOf<T>;
    constexpr Index width = AttentionTile<T>::width;
    const AttentionTile<T> tile = *shared;
    for (Index column = 0; column < tile.queries.size(); column += Pack::lanes) {
      tile.template mask<Pack>(column);
      T* const scores = tile.scores + column;
      const bool is_first = tile.keys.begin == 0;  // Every query sees the first key.
      const Pack before = Pack::load(is_first ? scores : running->largest + column);
      Pack largest = before;
      for (Index row = 0; row < tile.keys.size(); ++row) largest = math::max(largest, Pack::load(scores + row * width));
      Pack total = 0;
      for (Index row = 0; row < tile.keys.size(); ++row) {
        Pack weight = vector_exp_nonpositive(Pack::load(scores + row * width) - largest);
        total += weight;
        if (tile.dropout.rate > 0) weight *= tile.template dropout_factors<Pack>(row, column);
        weight.store(scores + row * width);
      }
      if (!is_first) {
        const Pack shrinkage = vector_exp_nonpositive(before - largest);
        total += shrinkage * Pack::load(running->total + column);
        for (T* sum = running->output + column; sum < running->output + running->head_width * width; sum += width)
          (shrinkage * Pack::load(sum)).store(sum);
      }
      largest.store(running->largest + column);
      total.store(running->total + column);
    }
  }
};

/// Divides the output by the softmax's denominators.
template <class T>
struct FinishSoftmax {
  template <class Isa>
  MILLRACE_INLINE static void run(const RunningSoftmax<T>* running, Index queries) {
    using Pack = typename Isa::template PackOf<T>;
    constexpr Index width = AttentionTile<T>::width;
    for (Index column = 0; column < queries; column += Pack::lanes) {
      const Pack inverse = Pack(1) / Pack::load(running->total + column);
      for (T* sum = running->output + column; sum < running->output + running->head_width * width; sum += width)
        (inverse * Pack::load(sum)).store(sum);
    }
  }
};

/// Replaces a tile's scores by their weights, and the weights' gradients in `slopes` by those of the scores. `means`
/// has each query's weighted mean of the weights' gradients.
template <class T>
struct SoftmaxTileBackward {
  template <class Isa>
  MILLRACE_INLINE static void run(const AttentionTile<T>* shared, T* slopes, const T* log_sums, const T* means) {
    using Pack = typename Isa::template PackOf<T>;
    const AttentionTile<T> tile = *shared;
    for (Index column = 0; column < tile.queries.size(); column += Pack::lanes) {
      tile.template mask<Pack>(column);
      const Pack log_sum = Pack::load(log_sums + column);
      const Pack mean = Pack::load(means + column);
      for (Index row = 0; row < tile.keys.size(); ++row) {
        const Index at = row * AttentionTile<T>::width + column;
        const Pack weight = vector_exp_nonpositive(Pack::load(tile.scores + at) - log_sum);
        const Pack used = tile.dropout.rate > 0 ? weight * tile.template dropout_factors<Pack>(row, column) : weight;
        used.store(tile.scores + at);
        (used * Pack::load(slopes + at) - weight * mean).store(slopes + at);
      }
    }
  }
};

/// The sum of the products down each column of two matrices that are as wide as a tile.
template <class T>
struct ColumnProducts {
  template <class Isa>
  MILLRACE_INLINE static void run(const T* a, const T* b, Index rows, T* sums) {
    using Pack = typename Isa::template PackOf<T>;
    constexpr Index width = AttentionTile<T>::width;
    for (Index column = 0; column < width; column += Pack::lanes) {
      Pack sum = 0;
      for (Index at = column; at < rows * width; at += width)
        sum = Pack::multiply_add(Pack::load(a + at), Pack::load(b + at), sum);
      sum.store(sums + column);
    }
  }
};

/// Copies the rows of a matrix, times a factor.
template <class T>
struct ScaledCopy {
  const T* from;
  Index from_step;
  T* to;
  Index to_step;
  Index rows;
  Index columns;
  T factor = 1;

  template <class Isa>
  MILLRACE_INLINE static void run(const ScaledCopy* shared) {
    const ScaledCopy copy = *shared;
    for (Index row = 0; row < copy.rows; ++row) {
      for_each_vector<typename Isa::template PackOf<T>, ScaledCopy>(copy.columns, copy.from + row * copy.from_step,
                                                                    copy.to + row * copy.to_step, copy.factor);
    }
  }

  MILLRACE_INLINE static void vector(const auto& lanes, Index column, const T* source, T* target, T factor) {
    lanes.store(target + column, lanes.load(source + column) * factor);
  }

  void operator()(InstructionSet set) const { compiled<ScaledCopy, const ScaledCopy*>(set)(this); }
};

}  // namespace millrace::detail::cpu
