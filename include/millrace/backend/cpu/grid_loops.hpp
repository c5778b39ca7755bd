#pragma once

#include <algorithm>
#include <millrace/backend/cpu/machine.hpp>
#include <millrace/backend/grid.hpp>
#include <millrace/core/function_ref.hpp>
#include <millrace/core/linkage.hpp>
#include <millrace/core/simd/lanes.hpp>

// Runs functors over grids. Only the two innermost loops are compiled per functor and instruction set.
namespace millrace::detail::cpu {

/// Neighbouring pixels of one row of a grid.
struct Run {
  Site first;
  Index pixels;
  Index channels;
};

/// The functor's `locate(site)` does the index arithmetic that all of a pixel's channels share, and its call operator
/// takes the result as a third argument.
template <class Functor>
concept LocatesPixels =
    requires(const Functor functor) { functor(ScalarLanes<float>{}, Site{}, functor.locate(Site{})); };

template <class T, class Functor>
struct MapRun {
  template <class Isa>
  MILLRACE_INLINE static void run(const Functor* shared, const Run* where) {
    const Functor functor = *shared;  // a copy, which no store can alias
    const auto [first, pixels, channels] = *where;
    for (Index i = 0; i < pixels; ++i) {
      const Site pixel{first.sample, first.y, first.x + i, 0, first.index + i * channels};
      if constexpr (LocatesPixels<Functor>) {
        for_each_vector<typename Isa::template PackOf<T>, MapRun>(channels, functor, pixel, functor.locate(pixel));
      } else {
        for_each_vector<typename Isa::template PackOf<T>, MapRun>(channels, functor, pixel);
      }
    }
  }

  MILLRACE_INLINE static void vector(const auto& lanes, Index channel, const Functor& functor, const Site& pixel,
                                     const auto&... located) {
    functor(lanes, Site{pixel.sample, pixel.y, pixel.x, channel, pixel.index + channel}, located...);
  }
};

/// Adds a run's sums to `totals`, which has a row for each sum. A row has `stride` elements, a whole number of vectors.
template <class T, class Functor>
struct ReduceRun {
  template <class Isa>
  MILLRACE_INLINE static void run(const Functor* shared, const Run* where, T* totals, Index stride) {
    const Functor functor = *shared;
    // A piece is traversed once for each vector of channels. With several vectors, the piece must be short for memory
    // to be read nearly in order.
    const Index piece = where->channels > 16 ? 8 : 64;
    for (Index done = 0; done < where->pixels; done += piece) {
      Run run{where->first, std::min(piece, where->pixels - done), where->channels};
      run.first.x += done;
      run.first.index += done * run.channels;
      for_each_vector<typename Isa::template PackOf<T>, ReduceRun>(run.channels, functor, run, totals, stride);
    }
  }

  MILLRACE_INLINE static void vector(const auto& lanes, Index channel, const Functor& functor, const Run& run,
                                     T* totals, Index stride) {
    Sums<ValueOf<decltype(lanes)>, Functor::sums> sums;
    MILLRACE_UNROLL
    for (int k = 0; k < Functor::sums; ++k) sums[k] = 0;
    const Site& first = run.first;
    for (Index i = 0; i < run.pixels; ++i) {
      functor(lanes, Site{first.sample, first.y, first.x + i, channel, first.index + i * run.channels + channel}, sums);
    }
    MILLRACE_UNROLL
    for (int k = 0; k < Functor::sums; ++k) {
      T* total = totals + k * stride + channel;
      lanes.store(total, lanes.load(total) + sums[k]);
    }
  }
};

/// Calls `kernel` for each run of a grid, on the machine's threads. `cost` is the work for each element.
void map_runs(Machine& machine, const Grid& grid, Index cost, FunctionRef<void(const Run&)> kernel);

/// Returns a row of `grid.channels` totals for each sum. For a flat grid, each row's first element is the grand total.
template <class T>
const double* reduce_runs(Machine& machine, const Grid& grid, Index cost, Index sums,
                          FunctionRef<void(const Run&, T*, Index)> kernel);

template <class T, class Functor>
auto map_kernel(InstructionSet set) {
  return compiled<MapRun<T, Functor>, const Functor*, const Run*>(set);
}

template <class T, class Functor>
void for_each(Machine& machine, const Grid& grid, const Functor& functor) {
  const auto kernel = map_kernel<T, Functor>(machine.instruction_set());
  map_runs(machine, grid, cost_of<Functor>, [&](const Run& run) { kernel(&functor, &run); });
}

template <class T, class Functor>
auto reduction_kernel(InstructionSet set) {
  return compiled<ReduceRun<T, Functor>, const Functor*, const Run*, T*, Index>(set);
}

template <class T, class Functor, class Finish>
void reduce(Machine& machine, const Grid& grid, const Functor& functor, const Finish& finish) {
  const auto kernel = reduction_kernel<T, Functor>(machine.instruction_set());
  const double* totals =
      reduce_runs<T>(machine, grid, cost_of<Functor>, Functor::sums,
                     [&](const Run& run, T* to, Index stride) { kernel(&functor, &run, to, stride); });
  for (Index channel = 0; channel < (grid.is_flat() ? 1 : grid.channels); ++channel) {
    Sums<double, Functor::sums> sums{};
    for (int k = 0; k < Functor::sums; ++k) sums[k] = totals[k * grid.channels + channel];
    finish(channel, sums);
  }
}

template <class Functor>
void for_each_index(Machine& machine, Index count, const Functor& functor) {
  const Index tasks = std::min<Index>(divide_up(count, 64), 256);
  machine.run(tasks, [&](Index task, int) {
    const Interval share = even_share(count, task, tasks);
    for (Index i = share.begin; i < share.end; ++i) functor(i);
  });
}

}  // namespace millrace::detail::cpu

#if !defined(MILLRACE_COMPILED)
#include <millrace/backend/cpu/grid_loops.ipp>
#endif
