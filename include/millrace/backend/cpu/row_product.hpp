#pragma once

#include <millrace/backend/cpu/multiply.hpp>

// One row times a matrix, which is read in place and in order. A tile of one row would have too few sums in flight.
namespace millrace::detail::cpu {

template <class T>
struct RowProduct {
  Index depth;
  Index columns;
  const T* row;
  const T* matrix;
  T* result;

  template <class Isa>
  MILLRACE_INLINE static void run(const RowProduct* shared) {
    using Pack = typename Isa::template PackOf<T>;
    const RowProduct p = *shared;
    Index column = 0;
    for (; column + 8 * Pack::lanes <= p.columns; column += 8 * Pack::lanes)
      p.template sum<8>(VectorLanes<Pack, true>{}, column);
    for_each_vector<Pack, RowProduct>(p.columns - column, p, column);
  }

  MILLRACE_INLINE static void vector(const auto& lanes, Index first, const RowProduct& p, Index column) {
    p.template sum<1>(lanes, column + first);
  }

  template <std::size_t Vectors>
  MILLRACE_INLINE void sum(const auto& lanes, Index column) const {
    using Pack = ValueOf<decltype(lanes)>;
    std::array<Pack, Vectors> sums;
    MILLRACE_UNROLL
    for (std::size_t i = 0; i < Vectors; ++i) sums[i] = 0;
    for (Index k = 0; k < depth; ++k) {
      MILLRACE_UNROLL
      for (std::size_t i = 0; i < Vectors; ++i)
        sums[i] =
            Pack::multiply_add(row[k], lanes.load(matrix + k * columns + column + to_index(i) * Pack::lanes), sums[i]);
    }
    MILLRACE_UNROLL
    for (std::size_t i = 0; i < Vectors; ++i) lanes.store(result + column + to_index(i) * Pack::lanes, sums[i]);
  }

  void operator()(InstructionSet set) const { compiled<RowProduct, const RowProduct*>(set)(this); }
};

}  // namespace millrace::detail::cpu
