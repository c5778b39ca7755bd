#pragma once

#include <millrace/backend/cpu/machine.hpp>
#include <millrace/backend/cpu/multiply.hpp>
#include <millrace/backend/cpu/packing.hpp>
#include <millrace/backend/cpu/row_product.hpp>
#include <millrace/backend/recurrence.hpp>

// A recurrence on the CPU. Samples do not depend on each other, so each thread takes some of them through all their
// steps, and the threads meet only at the end. A row's sums do not depend on its neighbours, so neither do the results.
namespace millrace::detail::cpu {

/// Applies the gates of one step to a few samples. Their rows lie too far apart for the processor's own prefetcher, so
/// each sample prefetches those of the next, and the last one those of `rows[count]`.
template <class T, Cell Kind, bool IsBackward>
struct GateRows {
  template <class Isa>
  MILLRACE_INLINE static void run(const StepRows<T>* rows, Index count) {
    using Pack = typename Isa::template PackOf<T>;
    for (Index i = 0; i < count; ++i) {
      const StepRows<T> own = rows[i];
      if constexpr (!IsBackward) for_each_vector<Pack, ActivateGates>(own.width, own, rows[i + 1]);
      for_each_vector<Pack, GateRows>(own.width, own, rows[i + 1]);
    }
  }

  struct ActivateGates {
    MILLRACE_INLINE static void vector(const auto& lanes, Index unit, const StepRows<T>& rows,
                                       const StepRows<T>& next) {
      prefetch_gates(next.gates, unit);
      activate_gates<Kind>(lanes, unit, rows);
    }
  };

  MILLRACE_INLINE static void vector(const auto& lanes, Index unit, const StepRows<T>& rows, const StepRows<T>& next) {
    if (IsBackward) prefetch_gates(next.gates, unit);
    if (IsBackward && Kind == Cell::gru) prefetch_gates(next.hidden_gates, unit);
    if (!IsBackward || Kind == Cell::gru) __builtin_prefetch(next.previous + unit);
    if (next.output != nullptr) __builtin_prefetch(next.output + unit);
    __builtin_prefetch(next.kept + unit);
    CellStep<Kind, IsBackward>::apply(lanes, unit, rows);
  }

  MILLRACE_INLINE static void prefetch_gates(const T* gates, Index unit) {
    constexpr Index count = gates_of(Kind);
    MILLRACE_UNROLL
    for (Index line = 0; line < count; ++line) __builtin_prefetch(gates + count * unit + line * 64 / Index{sizeof(T)});
  }
};

template <class T, Cell Kind, bool IsBackward>
class Recurrer {
 public:
  Recurrer(Machine& machine, const Recurrence<T>& recurrence)
      : machine_(machine),
        r_(recurrence),
        multiply_(Multiplier<T>::of(machine.instruction_set())),
        gates_(compiled<GateRows<T, Kind, IsBackward>, const StepRows<T>*, Index>(machine.instruction_set())),
        depth_(IsBackward ? r_.gate_width() : r_.width),
        columns_(IsBackward ? r_.width : r_.gate_width()),
        panel_width_(multiply_.packed_width(columns_)) {}

  void run() {
    if (IsBackward || r_.samples * r_.rows.steps > 1) pack_weights();
    const Index shares = std::min(r_.samples, divide_up(machine_.threads(), r_.directions));
    machine_.run(r_.directions * shares, [&](Index task, int /*thread*/) {
      run_samples(task / shares, {first_of_share(task % shares, shares), first_of_share(task % shares + 1, shares)});
    });
  }

 private:
  /// The samples whose product stays in the first-level cache until their gates have read it. It suits every tile.
  static constexpr Index block = 12;

  Index packed_size() const { return round_up(columns_, panel_width_) * depth_; }

  void pack_weights() {
    packed_ = machine_.shared<T>(Scratch::weights, r_.directions * packed_size());
    for (Index direction = 0; direction < r_.directions; ++direction) {
      for (Index column = 0; column < columns_; column += panel_width_) {
        const T* const weights = r_.weights + direction * r_.parameter_step;
        const Strided<T> panel =
            IsBackward ? Strided<T>{weights + column * depth_, 1, depth_} : Strided<T>{weights + column, columns_, 1};
        pack(panel, depth_, std::min(panel_width_, columns_ - column),
             packed_ + direction * packed_size() + column * depth_, panel_width_);
      }
    }
  }

  /// The shares have about equal numbers of real steps.
  Index first_of_share(Index share, Index shares) const {
    Index total = 0;
    for (Index sample = 0; sample < r_.samples; ++sample) total += r_.rows.length_of(sample);
    Index sample = 0;
    for (Index before = 0; before * shares < total * share; ++sample) before += r_.rows.length_of(sample);
    return sample;
  }

  void run_samples(Index direction, Interval samples) const {
    Index longest = 0;
    for (Index sample = samples.begin; sample < samples.end; ++sample) {
      longest = std::max(longest, r_.rows.length_of(sample));
      for (Index unit = 0; unit < r_.width; ++unit) r_.begin(IsBackward, direction, sample, unit);
      for (Index count = r_.rows.length_of(sample); count < r_.rows.steps; ++count)
        clear(r_.at(direction, sample, count));
    }
    for (Index done = 0; done < longest; ++done) step(direction, samples, IsBackward ? longest - 1 - done : done);
    for (Index sample = samples.begin; !IsBackward && sample < samples.end; ++sample) {
      for (Index unit = 0; unit < r_.width; ++unit) r_.end(direction, sample, unit);
    }
  }

  void clear(const StepRows<T>& rows) const {
    if (IsBackward) {
      std::fill_n(rows.gates, r_.gate_width(), T{});
      std::fill_n(rows.hidden_gates, r_.gate_width(), T{});
    } else {
      std::fill_n(rows.previous, r_.width, T{});
      if (rows.output != nullptr) std::fill_n(rows.output, r_.width, T{});
    }
  }

  /// Takes the samples that have this step, a block at a time. Each block reuses the product's rows of the first ones.
  void step(Index direction, Interval samples, Index count) const {
    T* const products = r_.at(direction, samples.begin, 0).product;
    std::array<StepRows<T>, block + 1> rows;
    std::array<Index, block> hidden_offsets;
    for (Index sample = samples.begin; sample < samples.end;) {
      std::size_t size = 0;
      for (; sample < samples.end && size < hidden_offsets.size(); ++sample) {
        if (count >= r_.rows.length_of(sample)) continue;
        rows[size] = r_.at(direction, sample, count);
        rows[size].product = products + to_index(size) * r_.gate_width();
        hidden_offsets[size] = rows[size].hidden - r_.hidden;
        ++size;
      }
      if (size == 0) return;
      rows[size] = sample < samples.end ? r_.at(direction, sample, count)
                                        : r_.at(direction, samples.begin,
                                                std::clamp<Index>(count + (IsBackward ? -1 : 1), 0, r_.rows.steps - 1));
      if (IsBackward) gates_(rows.data(), to_index(size));
      if (!IsBackward || count > 0) multiply(direction, to_index(size), hidden_offsets.data(), products);
      if (!IsBackward) gates_(rows.data(), to_index(size));
    }
  }

  void multiply(Index direction, Index rows, const Index* hidden_offsets, T* products) const {
    if (packed_ == nullptr) {
      const T* const weights = r_.weights + direction * r_.parameter_step;
      return RowProduct<T>{depth_, columns_, r_.hidden + hidden_offsets[0], weights,
                           products}(machine_.instruction_set());
    }
    const RowOffsets hidden{.table = hidden_offsets};
    const RowOffsets dense{r_.gate_width()};
    multiply_({.rows = rows,
               .columns = columns_,
               .a = IsBackward ? products : r_.hidden,
               .a_rows = IsBackward ? dense : hidden,
               .b = packed_ + direction * packed_size(),
               .b_panel_step = depth_ * panel_width_,
               .c = IsBackward ? r_.hidden : products,
               .c_rows = IsBackward ? hidden : dense,
               .inner = {depth_, 1, panel_width_},
               .accumulate = IsBackward});
  }

  Machine& machine_;
  const Recurrence<T>& r_;
  const Multiplier<T>& multiply_;
  void (*gates_)(const StepRows<T>*, Index);
  Index depth_;
  Index columns_;
  Index panel_width_;
  T* packed_ = nullptr;  // null for a single step of one sample, which reads the weights in place
};

}  // namespace millrace::detail::cpu
