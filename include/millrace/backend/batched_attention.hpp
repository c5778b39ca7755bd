#pragma once

#include <algorithm>
#include <millrace/backend/attention.hpp>
#include <millrace/backend/optional_operations.hpp>
#include <millrace/backend/softmax_row.hpp>

// Attention on any backend, as batched products with row kernels between them. A pass takes one block of queries at a
// time, so the workspace grows only as fast as the length.
namespace millrace::detail {

/// Copies between the layout of the activations, and an array of parts x samples x heads x steps x head width. The grid
/// is samples x steps x (parts * heads) x head width.
template <class From, class To, bool Splits>
struct MoveHeads {
  const From* from;
  To* to;
  Grid grid;
  Index heads;

  bool allows_wide_lanes() const { return wide_aligned(from, to); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    const Index matrix = (site.x / heads * grid.samples + site.sample) * heads + site.x % heads;
    const Index in_head = (matrix * grid.height + site.y) * grid.channels + site.channel;
    lanes.store(to + (Splits ? in_head : site.index), lanes.stream(from + (Splits ? site.index : in_head)));
  }
};

/// The scores of some queries against the first `keys` steps, for each head of each sample.
template <class T, class S>
struct ScoreBlock {
  struct Row {
    Index sample;
    Index head;
    Index query;
    Index keys;  // those that the query sees
    T* log_sum;
    std::uint64_t dropout_key;
  };

  Attention<T, S> attention;
  T scale;
  Index first_query;
  Index queries;
  Index keys;
  T* scores;

  MILLRACE_PORTABLE Row row(Index number) const {
    const Index matrix = number / queries;
    const Index sample = matrix / attention.heads;
    const Index head = matrix % attention.heads;
    const Index query = first_query + number % queries;
    return {sample,
            head,
            query,
            attention.keys_for(sample, query),
            attention.log_sums + matrix * attention.rows.steps + query,
            attention.dropout.key_for(sample, head)};
  }

  MILLRACE_PORTABLE T dropout_factor(const Row& own, Index key) const {
    return attention.dropout.factors(ScalarLanes<T>{}, own.dropout_key, key, own.query);
  }
};

/// Replaces a row of scores by its weights. A query that sees no key gets zeros.
template <class T, class S>
struct SoftmaxOverKeys {
  ScoreBlock<T, S> block;

  MILLRACE_PORTABLE void operator()(const auto& team, Index number) const {
    const auto row = block.row(number);
    T* const scores = block.scores + number * block.keys;
    const T log_sum = softmax_row(team, scores, row.keys, scores, block.scale);
    if (team.first() == 0) *row.log_sum = row.keys > 0 ? log_sum : 0;
    for (Index key = team.first(); key < block.keys; key += team.step())
      scores[key] = key < row.keys ? scores[key] * block.dropout_factor(row, key) : 0;
  }
};

/// Replaces a row of scores by its weights, and the weights' gradients by those of the scores.
template <class T, class S>
struct SoftmaxOverKeysBackward {
  ScoreBlock<T, S> block;
  T* gradients;

  MILLRACE_PORTABLE void operator()(const auto& team, Index number) const {
    const auto row = block.row(number);
    T* const scores = block.scores + number * block.keys;
    T* const slopes = gradients + number * block.keys;
    T mean = 0;
    for (Index key = team.first(); key < block.keys; key += team.step()) {
      scores[key] = key < row.keys ? math::exp(scores[key] * block.scale - *row.log_sum) : 0;
      slopes[key] = key < row.keys ? slopes[key] * block.dropout_factor(row, key) : 0;
      mean += scores[key] * slopes[key];
    }
    mean = team.sum(mean);
    for (Index key = team.first(); key < row.keys; key += team.step()) {
      slopes[key] = scores[key] * (slopes[key] - mean) * block.scale;
      scores[key] *= block.dropout_factor(row, key);
    }
  }
};

template <class T, class S, Backend B>
class BatchedAttention {
 public:
  /// The elements of workspace that each sample needs.
  static Index workspace_for(Index steps, Index heads, Index width) {
    return 7 * round_up(steps * width, 16) + 2 * round_up(heads * std::min(steps, block_queries) * steps, 16);
  }

  BatchedAttention(const B& backend, const Attention<T, S>& attention, T* workspace)
      : backend_(backend),
        a_(attention),
        steps_(a_.rows.steps),
        part_(a_.samples * steps_ * a_.width()),
        projected_(workspace),
        output_(projected_ + round_up(3 * part_, 16)),
        gradients_(output_ + round_up(part_, 16)),
        scores_(gradients_ + round_up(3 * part_, 16)),
        score_gradients_(scores_ + round_up(matrices() * std::min(steps_, block_queries) * steps_, 16)) {}

  void forward() const {
    move_heads<true>(a_.projected, projected_, 3);
    for (Index first = 0; first < steps_; first += block_queries) {
      const ScoreBlock<T, S> block = block_from(first);
      score(block, projected_, projected_ + part_, scores_);
      for_each_row(backend_, matrices() * block.queries, block.keys, SoftmaxOverKeys<T, S>{block});
      sum_over_keys(block, scores_, projected_ + 2 * part_, output_);
    }
    move_heads<false>(output_, a_.output, 1);
  }

  /// The last block goes first. It sees all the keys, so it can overwrite their gradients.
  void backward() const {
    move_heads<true>(a_.projected, projected_, 3);
    move_heads<true>(a_.output_gradient, output_, 1);
    for (Index first = (steps_ - 1) / block_queries * block_queries; first >= 0; first -= block_queries) {
      const ScoreBlock<T, S> block = block_from(first);
      score(block, projected_, projected_ + part_, scores_);
      score(block, output_, projected_ + 2 * part_, score_gradients_);
      for_each_row(backend_, matrices() * block.queries, block.keys,
                   SoftmaxOverKeysBackward<T, S>{block, score_gradients_});
      sum_over_keys(block, score_gradients_, projected_ + part_, gradients_);
      sum_over_queries(block, score_gradients_, projected_, gradients_ + part_);
      sum_over_queries(block, scores_, output_, gradients_ + 2 * part_);
    }
    move_heads<false>(gradients_, a_.projected_gradient, 3);
  }

 private:
  static constexpr Index block_queries = 256;

  Index matrices() const { return a_.samples * a_.heads; }
  Index head_size() const { return steps_ * a_.head_width; }

  ScoreBlock<T, S> block_from(Index first) const {
    const Index queries = std::min(block_queries, steps_ - first);
    return {a_, a_.scale(), first, queries, a_.causal ? first + queries : steps_, scores_};
  }

  template <bool Splits, class From, class To>
  void move_heads(const From* from, To* to, Index parts) const {
    const Grid grid{a_.samples, steps_, parts * a_.heads, a_.head_width};
    backend_.template for_each<T>(grid, MoveHeads<std::remove_const_t<From>, To, Splits>{from, to, grid, a_.heads});
  }

  void score(const ScoreBlock<T, S>& block, const T* of_queries, const T* of_keys, T* scores) const {
    const Gemm<T> first{block.queries,   block.keys, a_.head_width, {of_queries + block.first_query * a_.head_width},
                        {of_keys, true}, scores};
    gemm_each(backend_, StridedGemms<T>{first, matrices(), head_size(), head_size(), block.queries * block.keys});
  }

  void sum_over_keys(const ScoreBlock<T, S>& block, const T* weights, const T* of_keys, T* of_queries) const {
    const Gemm<T> first{block.queries, a_.head_width, block.keys,
                        {weights},     {of_keys},     of_queries + block.first_query * a_.head_width};
    gemm_each(backend_, StridedGemms<T>{first, matrices(), block.queries * block.keys, head_size(), head_size()});
  }

  void sum_over_queries(const ScoreBlock<T, S>& block, const T* weights, const T* of_queries, T* of_keys) const {
    const bool adds = block.first_query + block.queries < steps_;
    const Gemm<T> first{
        block.keys, a_.head_width, block.queries, {weights, true}, {of_queries + block.first_query * a_.head_width},
        of_keys,    adds};
    gemm_each(backend_, StridedGemms<T>{first, matrices(), block.queries * block.keys, head_size(), head_size()});
  }

  const B& backend_;
  Attention<T, S> a_;
  Index steps_;
  Index part_;  // the elements of all the queries
  T* projected_;
  T* output_;  // or its gradient
  T* gradients_;
  T* scores_;
  T* score_gradients_;
};

/// The backend has an attention kernel of its own, which takes every problem and needs no workspace.
template <class B, class T>
concept AttendsInTiles =
    requires(const B backend, Attention<T> attention) { backend.template attend<false>(attention); };

/// Runs attention forward or backward. A backend may also offer `try_attend`, which gives false for a problem that its
/// library has no fused kernel for.
template <bool IsBackward, class T, class S, Backend B>
void attend(const B& backend, const Attention<T, S>& attention, [[maybe_unused]] T* workspace) {
  if constexpr (AttendsInTiles<B, T>) {
    backend.template attend<IsBackward>(attention);
  } else {
    if constexpr (requires { backend.template try_attend<IsBackward>(attention, workspace); }) {
      if (backend.template try_attend<IsBackward>(attention, workspace)) return;
    }
    const BatchedAttention<T, S, B> batched(backend, attention, workspace);
    IsBackward ? batched.backward() : batched.forward();
  }
}

}  // namespace millrace::detail
