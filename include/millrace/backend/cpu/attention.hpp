#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/backend/cpu/attention_tiles.hpp>
#include <millrace/backend/cpu/machine.hpp>
#include <millrace/backend/cpu/multiply.hpp>
#include <millrace/backend/cpu/packing.hpp>
#include <utility>

// Attention on the CPU, one tile of scores at a time. The forward pass keeps a running softmax, and the backward pass
// works the weights out again from their denominators (Dao and others, 2022). The padding is skipped. A thread takes a
// whole head of a sample, so every sum has a fixed order.
namespace millrace::detail::cpu {

template <class T>
class HeadAttention {
  using Tile = AttentionTile<T>;

 public:
  static Index scratch_for(const Attention<T>& a) {
    const Index row = round_up(a.head_width, 16);
    return (4 * a.rows.steps + 5 * Tile::width) * row + (2 * Tile::height + 2) * Tile::width;
  }

  HeadAttention(InstructionSet set, const Attention<T>& attention, Index sample, Index head, T* scratch)
      : set_(set),
        multiply_(Multiplier<T>::of(set)),
        a_(attention),
        length_(a_.rows.length_of(sample)),
        row_(round_up(a_.head_width, multiply_.lanes())),
        in_output_(first_of(sample, head, 1)),
        in_projected_(first_of(sample, head, 3)),
        log_sums_(a_.log_sums + (sample * a_.heads + head) * a_.rows.steps),
        dropout_key_(a_.dropout.key_for(sample, head)),
        free_(scratch) {
    copy({projected(1, 0), 3 * a_.width(), keys_, row_, length_, a_.head_width, a_.scale()});
    copy({projected(2, 0), 3 * a_.width(), values_, row_, length_, a_.head_width});
  }

  /// A head's rows are short and far apart, so the processor does not prefetch them. The products prefetch the rows of
  /// the head that the thread is likely to take next.
  void prefetch_head(Index sample, Index head) {
    const Index rows = a_.rows.length_of(sample);
    const Index in_output = first_of(sample, head, 1);
    const Index steps = std::max<Index>(multiply_.tiles(length_, length_) / (a_.causal ? 2 : 1), 1);
    ahead_.add_rows(a_.projected + first_of(sample, head, 3), 3 * rows, a_.head_width, a_.width(), steps);
    ahead_.add_rows(a_.output + in_output, rows, a_.head_width, a_.width(), steps);
    if (a_.output_gradient == nullptr) return;
    ahead_.add_rows(a_.output_gradient + in_output, rows, a_.head_width, a_.width(), 2 * steps);
    ahead_.add_rows(a_.projected_gradient + in_projected_, 3 * length_, a_.head_width, a_.width(), 2 * steps);
  }

  /// Does every `shares`-th block of queries.
  void forward(Index share, Index shares) {
    const RunningSoftmax<T> running{take(Tile::width), take(Tile::width), take_columns(), a_.head_width};
    const auto update_softmax = compiled<SoftmaxTile<T>, const Tile*, const RunningSoftmax<T>*>(set_);
    for (Index block = share; block * Tile::width < length_; block += shares) {
      const Interval queries = block_of(length_, block, Tile::width);
      to_columns(projected(0, queries.begin), 3 * a_.width(), queries, query_columns_);
      for_each_tile(queries, [&](const Tile& tile) {
        score(tile, keys_, query_columns_, scores_);
        update_softmax(&tile, &running);
        sum_over_keys(tile, values_, scores_, running.output);
      });
      compiled<FinishSoftmax<T>, const RunningSoftmax<T>*, Index>(set_)(&running, queries.size());
      from_columns(running.output, queries, a_.output + in_output_ + queries.begin * a_.width(), a_.width());
      for (Index i = 0; i < queries.size(); ++i)
        log_sums_[queries.begin + i] = running.largest[i] + std::log(running.total[i]);
    }
  }

  void backward() {
    T* const key_gradients = take_zeros(length_ * row_);
    T* const value_gradients = take_zeros(length_ * row_);
    T* const query_rows = take_zeros(Tile::width * row_);
    T* const gradient_rows = take_zeros(Tile::width * row_);
    T* const gradient_columns = take_columns();
    T* const query_gradients = take_columns();
    T* const slopes = take(Tile::height * Tile::width);
    T* const log_sums = take_zeros(Tile::width);
    T* const means = take(Tile::width);
    const auto differentiate = compiled<SoftmaxTileBackward<T>, const Tile*, T*, const T*, const T*>(set_);
    for (Index block = 0; block * Tile::width < length_; ++block) {
      const Interval queries = block_of(length_, block, Tile::width);
      const Index first = in_output_ + queries.begin * a_.width();
      copy({projected(0, queries.begin), 3 * a_.width(), query_rows, row_, queries.size(), a_.head_width});
      copy({a_.output_gradient + first, a_.width(), gradient_rows, row_, queries.size(), a_.head_width});
      to_columns(query_rows, row_, queries, query_columns_);
      to_columns(gradient_rows, row_, queries, gradient_columns);
      std::copy_n(log_sums_ + queries.begin, queries.size(), log_sums);
      // The weighted mean of the weights' gradients equals the output times its gradient.
      to_columns(a_.output + first, a_.width(), queries, query_gradients);
      compiled<ColumnProducts<T>, const T*, const T*, Index, T*>(set_)(query_gradients, gradient_columns, a_.head_width,
                                                                       means);
      for_each_tile(queries, [&](const Tile& tile) {
        score(tile, keys_, query_columns_, scores_);
        score(tile, values_, gradient_columns, slopes);
        differentiate(&tile, slopes, log_sums, means);
        add_over_queries(tile, scores_, gradient_rows, value_gradients);
        add_over_queries(tile, slopes, query_rows, key_gradients);
        sum_over_keys(tile, keys_, slopes, query_gradients);
      });
      from_columns(query_gradients, queries, projected_gradient(0, queries.begin), 3 * a_.width());
    }
    copy({key_gradients, row_, projected_gradient(1, 0), 3 * a_.width(), length_, a_.head_width, a_.scale()});
    copy({value_gradients, row_, projected_gradient(2, 0), 3 * a_.width(), length_, a_.head_width});
  }

 private:
  /// Where a head starts in an array whose steps are `parts` times the width.
  Index first_of(Index sample, Index head, Index parts) const {
    return sample * a_.rows.steps * parts * a_.width() + head * a_.head_width;
  }

  /// `part` is 0 for the queries, 1 for the keys and 2 for the values.
  Index place_of(Index part, Index step) const { return in_projected_ + (3 * step + part) * a_.width(); }
  const T* projected(Index part, Index step) const { return a_.projected + place_of(part, step); }
  T* projected_gradient(Index part, Index step) const { return a_.projected_gradient + place_of(part, step); }

  T* take(Index count) { return std::exchange(free_, free_ + count); }
  T* take_columns() { return take(a_.head_width * Tile::width); }
  T* take_zeros(Index count) {
    std::fill_n(free_, count, T{});
    return take(count);
  }

  void copy(const ScaledCopy<T>& rows) const { rows(set_); }

  void to_columns(const T* rows, Index step, Interval queries, T* columns) const {
    pack(Strided<T>{rows, 1, step}, a_.head_width, queries.size(), columns, Tile::width);
  }

  void from_columns(const T* columns, Interval queries, T* rows, Index step) const {
    transpose<false>(columns, Tile::width, a_.head_width, queries.size(), rows, step);
  }

  void for_each_tile(Interval queries, const auto& visit) const {
    const Index keys = a_.causal ? queries.end : length_;
    for (Index block = 0; block * Tile::height < keys; ++block)
      visit(Tile{queries, block_of(keys, block, Tile::height), a_.causal, a_.dropout, dropout_key_, scores_});
  }

  Index columns_of(const Tile& tile) const { return round_up(tile.queries.size(), multiply_.lanes()); }

  /// The product of each key's row with each query's column.
  void score(const Tile& tile, const T* of_keys, const T* columns, T* scores) {
    multiply_({.rows = tile.keys.size(),
               .columns = columns_of(tile),
               .a = of_keys + tile.keys.begin * row_,
               .a_rows = {row_},
               .b = columns,
               .b_panel_step = multiply_.panel(),
               .c = scores,
               .c_rows = {Tile::width},
               .inner = {a_.head_width, 1, Tile::width},
               .lookahead = &ahead_});
  }

  /// Adds the keys' rows to each query's column, by these weights. The first tile overwrites the columns.
  void sum_over_keys(const Tile& tile, const T* of_keys, const T* weights, T* columns) const {
    multiply_({.rows = a_.head_width,
               .columns = columns_of(tile),
               .a = of_keys + tile.keys.begin * row_,
               .a_rows = {1},
               .b = weights,
               .b_panel_step = multiply_.panel(),
               .c = columns,
               .c_rows = {Tile::width},
               .inner = {tile.keys.size(), row_, Tile::width},
               .accumulate = tile.keys.begin > 0});
  }

  /// Adds the queries' rows to each key's row, by these weights.
  void add_over_queries(const Tile& tile, const T* weights, const T* of_queries, T* of_keys) const {
    multiply_({.rows = tile.keys.size(),
               .columns = row_,
               .a = weights,
               .a_rows = {Tile::width},
               .b = of_queries,
               .b_panel_step = multiply_.panel(),
               .c = of_keys + tile.keys.begin * row_,
               .c_rows = {row_},
               .inner = {tile.queries.size(), 1, row_},
               .accumulate = true});
  }

  InstructionSet set_;
  const Multiplier<T>& multiply_;
  const Attention<T>& a_;
  Index length_;
  Index row_;  // the head width, rounded up to whole vectors
  Index in_output_;
  Index in_projected_;
  T* log_sums_;
  std::uint64_t dropout_key_;
  Lookahead ahead_;
  T* free_;  // the start of the scratch memory that is not taken yet
  T* scores_ = take(Tile::height * Tile::width);
  T* query_columns_ = take_columns();
  T* keys_ = take(length_ * row_);  // These keys are multiplied by the scores' scale.
  T* values_ = take(length_ * row_);
};

template <bool IsBackward, class T>
void attend(Machine& machine, const Attention<T>& a) {
  const PerThread<T> scratch = machine.per_thread<T>(Scratch::first, HeadAttention<T>::scratch_for(a));
  const Index heads = a.samples * a.heads;
  // The forward pass has no sum over the queries, so several threads can share a head.
  const Index shares =
      IsBackward ? 1 : std::min(divide_up(machine.threads(), heads), divide_up(a.rows.steps, AttentionTile<T>::width));
  machine.run(heads * shares, [&](Index task, int thread) {
    const Index head = task / shares;
    HeadAttention<T> one(machine.instruction_set(), a, head / a.heads, head % a.heads, scratch[thread]);
    if (head + 1 < heads) one.prefetch_head((head + 1) / a.heads, (head + 1) % a.heads);
    if constexpr (IsBackward) {
      one.backward();
    } else {
      one.forward(task % shares, shares);
    }
  });
}

}  // namespace millrace::detail::cpu
