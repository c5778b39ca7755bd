#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <millrace/backend/cpu/machine.hpp>
#include <millrace/backend/cpu/packing.hpp>
#include <millrace/backend/operations.hpp>

namespace millrace::detail::cpu {

/// Partial sums of a weight gradient: one for each chunk of the batch, added in order at the end. The
/// chunks depend on the shape alone, so the threads cannot change the result.
template <class T>
class WeightSums {
 public:
  /// There are at most `wanted` chunks, and fewer if they would take too much memory.
  WeightSums(Machine& machine, const Convolution& convolution, Index wanted)
      : machine_(machine),
        convolution_(convolution),
        rows_(convolution.taps() * convolution.group_channels()),
        row_step_(round_up(convolution.group_filters(), block)),
        chunk_step_(convolution.groups * rows_ * row_step_),
        chunks_(dividing_evenly(std::clamp<Index>(std::min(wanted, max_elements / chunk_step_), 1, max_chunks))),
        data_(machine.shared<T>(Scratch::partial_sums, chunks_ * chunk_step_)) {}

  Index chunks() const { return chunks_; }
  Index row_step() const { return row_step_; }

  /// A matrix with a row for each tap and input channel, and a column for each filter. Every one of
  /// these elements must be written.
  T* matrix(Index chunk, Index group) const { return data_ + chunk * chunk_step_ + group * rows_ * row_step_; }

  void add_to(T* gradient) const {
    const Index filters = convolution_.group_filters();
    const Index bands = divide_up(rows_, block);
    machine_.run(convolution_.groups * bands, [&](Index task, int) {
      const Index group = task / bands;
      const Interval rows = block_of(rows_, task % bands, block);
      T* total = matrix(0, group) + rows.begin * row_step_;
      for (Index chunk = 1; chunk < chunks_; ++chunk) add(total + chunk * chunk_step_, rows.size() * row_step_, total);
      transpose<true>(total, row_step_, rows.size(), filters, gradient + group * filters * rows_ + rows.begin, rows_);
    });
  }

 private:
  static constexpr Index block = 16;
  static constexpr Index max_chunks = 64;
  static constexpr Index max_elements = Index{1} << 21;

  /// Rounds down to a power of two, which the usual numbers of threads divide.
  static Index dividing_evenly(Index chunks) { return to_index(std::bit_floor(to_size(chunks))); }

  static void add(const T* __restrict terms, Index count, T* __restrict total) {
    for (Index first = 0; first < count; first += block) {
      MILLRACE_UNROLL
      for (Index i = 0; i < block; ++i) total[first + i] += terms[first + i];
    }
  }

  Machine& machine_;
  Convolution convolution_;
  Index rows_;
  Index row_step_;
  Index chunk_step_;
  Index chunks_;
  T* data_;
};

}  // namespace millrace::detail::cpu
