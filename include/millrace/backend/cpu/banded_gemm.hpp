#pragma once

#include <algorithm>
#include <millrace/backend/cpu/gemm_block.hpp>
#include <millrace/backend/cpu/machine.hpp>
#include <millrace/core/simd/lanes.hpp>
#include <numeric>
#include <utility>

namespace millrace::detail::cpu {

/// Adds some arrays, which lie `step` apart, to a result, in their order.
template <class T>
struct AddParts {
  T* result;
  const T* parts;
  Index count;
  Index step;

  template <class Isa>
  MILLRACE_INLINE static void run(const AddParts* shared, Interval elements) {
    const AddParts copy = *shared;
    for_each_vector<typename Isa::template PackOf<T>, AddParts>(elements.size(), copy, elements.begin);
  }

  MILLRACE_INLINE static void vector(const auto& lanes, Index i, const AddParts& add, Index first) {
    auto sum = lanes.load(add.result + first + i);
    for (Index part = 0; part < add.count; ++part) sum += lanes.load(add.parts + part * add.step + first + i);
    lanes.store(add.result + first + i, sum);
  }
};

/// A product whose activations are too large for the caches: a dense layer over many rows, or its weight's gradient. A
/// task packs a wide block of B into the second-level cache, and takes the result one band of rows at a time. So it
/// goes through the large arrays in their order, and can prefetch them evenly.
template <class T>
class BandedGemm {
 public:
  static bool suits(const Gemm<T>& g) {
    return !g.lower_only && (g.a.transposed ? g.depth >= 128 && g.rows >= 2 * band : g.rows >= 512);
  }

  BandedGemm(Machine& machine, const Multiplier<T>& multiply, const Gemm<T>& g)
      : machine_(machine),
        multiply_(multiply),
        g_(g),
        width_(multiply.packed_width(g.columns)),
        panels_(divide_up(g.columns, width_)),
        slices_(depth_slices(g, width_)),
        depth_(std::max<Index>(1, divide_up(g.depth, slices_))),
        block_panels_(std::clamp<Index>(block_elements / (depth_ * width_), 1, panels_)),
        keeps_b_(!g.a.transposed && (slices_ == 1 || slices_ * depth_ * panels_ * width_ <= block_elements)),
        parts_(parts_of_depth()) {}

  void run() const {
    const Index bands = divide_up(g_.rows, band);
    const auto [down, across] = tasks_for_result(bands);
    const Index size = g_.rows * g_.columns;
    const PerThread<T> packed =
        machine_.per_thread<T>(Scratch::first, depth_ * band + (keeps_b_ ? slices_ : 1) * slice_size());
    T* const partial_sums = machine_.shared<T>(Scratch::second, (parts_ - 1) * size);
    auto* const held_columns = machine_.shared<Index>(Scratch::chunks, machine_.threads());
    std::fill_n(held_columns, machine_.threads(), -1);
    machine_.run(across * down * parts_, [&](Index task, int thread) {
      const Index part = task % parts_;
      const Interval rows = even_share(bands, task / parts_ % down, down);
      const Interval columns = even_share(panels_, task / parts_ / down, across);
      const bool has_b = keeps_b_ && std::exchange(held_columns[thread], columns.begin) == columns.begin;
      multiply_block({{rows.begin * band, std::min(rows.end * band, g_.rows)},
                      {columns.begin * width_, std::min(columns.end * width_, g_.columns)},
                      even_share(slices_, part, parts_)},
                     part == 0 ? g_.c : partial_sums + (part - 1) * size, packed[thread], has_b);
    });
    if (parts_ == 1) return;
    const AddParts<T> sums{g_.c, partial_sums, parts_ - 1, size};
    const auto add = compiled<AddParts<T>, const AddParts<T>*, Interval>(machine_.instruction_set());
    machine_.run(divide_up(size, 4096), [&](Index task, int /*thread*/) { add(&sums, block_of(size, task, 4096)); });
  }

 private:
  static constexpr Index band = 24;  // rows, which suit every register tile's height
  static constexpr Index block_elements = (256 << 10) / sizeof(T);

  struct Task {
    Interval rows;
    Interval columns;
    Interval slices;
  };

  Index slice_size() const { return depth_ * block_panels_ * width_; }

  /// A small weight's gradient has too few blocks to share out, so its depth is cut into parts with sums of their own.
  /// The cuts depend on the shape alone.
  Index parts_of_depth() const {
    const Epilogue<T>& tail = g_.epilogue;
    if (!g_.a.transposed || tail.bias != nullptr || tail.relu || tail.is_long() || g_.gelu.pass != GeluPass::none)
      return 1;
    return std::clamp<Index>(std::min({g_.depth / 512, slices_, 8 * block_elements / (g_.rows * g_.columns)}), 1, 16);
  }

  /// The numbers of tasks down and across the result. If a thread keeps its packed B, small tasks cost nothing, and
  /// even out the threads. Otherwise they are as few and as square as the threads allow.
  std::pair<Index, Index> tasks_for_result(Index bands) const {
    const Index wanted = divide_up(machine_.threads(), parts_);
    Index across = divide_up(panels_, block_panels_);
    while (across < std::min(panels_, wanted) && g_.columns / across > g_.rows * across / wanted) ++across;
    if (keeps_b_) return {divide_up(bands, 2), across};
    return {std::min(bands, across < 8 * wanted ? std::lcm(across, wanted) / across : 1), across};
  }

  Interval depth_of(Index slice) const { return slice < slices_ ? even_share(g_.depth, slice, slices_) : Interval{}; }
  static Interval part_of(Interval whole, Interval part) { return {whole.begin + part.begin, whole.begin + part.end}; }

  /// The rows to prefetch during a band of a task. A task that keeps B is short, so it looks at the same band of the
  /// next task. Any other looks at its own next band.
  Interval rows_after(Interval own, Interval of_task) const {
    const Interval next = keeps_b_ ? Interval{own.begin + of_task.size(), g_.rows} : Interval{own.end, of_task.end};
    return {std::min(next.begin, next.end), std::min(next.begin + band, next.end)};
  }

  void pack_b(const GemmBlock& block, T* to) const {
    for (Index panel = 0; panel * width_ < block.columns.size(); ++panel, to += block.depth.size() * width_) {
      const Interval own = part_of(block.columns, block_of(block.columns.size(), panel, width_));
      pack(block_of_b(g_, {block.rows, own, block.depth}), block.depth.size(), own.size(), to, width_);
    }
  }

  /// `result` has the layout of the whole result. With `has_b`, the thread's last task left B packed for this one.
  void multiply_block(const Task& task, T* result, T* packed_a, bool has_b) const {
    const auto [rows, columns, slices] = task;
    const Index bands = divide_up(rows.size(), band);
    for (Index slice = slices.begin; slice < slices.end; ++slice) {
      const Interval depth = depth_of(slice);
      T* const packed_b = packed_a + depth_ * band + (keeps_b_ ? slice * slice_size() : 0);
      if (!has_b) pack_b({rows, columns, depth}, packed_b);
      const Interval next_depth = keeps_b_ ? Interval{} : depth_of(slice + 1);
      for (Index number = 0; number < bands; ++number) {
        const GemmBlock block{part_of(rows, block_of(rows.size(), number, band)), columns, depth};
        const GemmBlock next_slice{rows, columns, part_of(next_depth, even_share(next_depth.size(), number, bands))};
        Lookahead ahead = looking_at({rows_after(block.rows, rows), columns, depth}, next_slice, result);
        Strided<T> a = block_of_a(g_, block);
        if (g_.a.transposed) {  // In place, its lines would crowd into a few sets of the cache.
          pack(Strided<T>{a.data, a.column_step, 1}, depth.size(), block.rows.size(), packed_a, band);
          a = {packed_a, 1, band};
        }
        Product<T> product = product_of(g_, block, a, packed_b, width_, &ahead);
        product.c = result + (product.c - g_.c);
        if (result != g_.c) product.accumulate = slice > slices.begin;
        multiply_(product);
      }
    }
  }

  /// What to prefetch during a band. `next_slice` is the band's share of the next slice of the depth.
  Lookahead looking_at(const GemmBlock& next_band, const GemmBlock& next_slice, const T* result) const {
    const Index steps = multiply_.tiles(band, next_band.columns.size());
    Lookahead ahead;
    const GemmBlock& of_a = g_.a.transposed ? next_slice : next_band;
    look_at(ahead, block_of_a(g_, of_a), of_a.rows.size(), of_a.depth.size(), steps);
    if (!g_.b.transposed)
      look_at(ahead, block_of_b(g_, next_slice), next_slice.depth.size(), next_slice.columns.size(), steps);
    if (next_band.rows.size() == 0) return ahead;
    const auto look_at_band_of = [&](const T* array) {
      ahead.add_block(array + next_band.rows.begin * g_.columns + next_band.columns.begin, next_band.rows.size(),
                      next_band.columns.size(), g_.columns, steps);
    };
    if (!keeps_b_ || next_band.depth.begin == 0) look_at_band_of(result);
    const T* const beside = g_.gelu.slopes != nullptr ? g_.gelu.slopes : g_.epilogue.added;
    if (beside != nullptr && next_band.depth.end == g_.depth) look_at_band_of(beside);
    return ahead;
  }

  Machine& machine_;
  const Multiplier<T>& multiply_;
  const Gemm<T>& g_;
  Index width_;  // of a panel
  Index panels_;
  Index slices_;
  Index depth_;  // of the longest slice
  Index block_panels_;
  bool keeps_b_;  // All the slices of a task's B stay packed for the thread's next task.
  Index parts_;
};

}  // namespace millrace::detail::cpu
