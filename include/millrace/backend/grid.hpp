#pragma once

#include <concepts>
#include <cstdint>
#include <millrace/backend/bfloat16.hpp>
#include <millrace/core/index.hpp>
#include <millrace/core/random.hpp>
#include <type_traits>

namespace millrace {

/// The elements that a functor is run over, in channels-last order.
struct Grid {
  /// The row length of a flat grid.
  static constexpr Index flat_width = 64;

  /// These four are the extents, from the outermost axis to the innermost.
  Index samples = 1;
  Index height = 1;
  Index width = 1;
  Index channels = 1;
  Index flat_count = dynamic;  ///< set by `flat` only

  /// A matrix, for work that depends on the column (the channel) but not on where the row is.
  static constexpr Grid matrix(Index rows, Index columns) { return {1, 1, rows, columns}; }

  /// A plain array, cut into rows of `flat_width` of which the last may be short.
  static constexpr Grid flat(Index count) { return {1, 1, detail::divide_up(count, flat_width), flat_width, count}; }

  /// Whether `flat` made the grid, so that a channel has no meaning.
  MILLRACE_PORTABLE constexpr bool is_flat() const { return flat_count != dynamic; }

  /// The number of rows of channels, over all the samples.
  MILLRACE_PORTABLE constexpr Index pixels() const { return samples * height * width; }

  /// The number of elements that a functor visits.
  MILLRACE_PORTABLE constexpr Index elements() const { return is_flat() ? flat_count : pixels() * channels; }
};

/// Where a functor is in its grid. With several lanes, this is the first lane's place, and the
/// others have the channels that follow.
struct Site {
  /// These four are the coordinates in the grid, counted from 0.
  Index sample;
  Index y;
  Index x;
  Index channel;
  Index index;  ///< the position in a dense tensor of the grid's shape
};

/// The running sums of a reduction.
template <class V, int Count>
struct Sums {
  /// One for each of the functor's `sums`.
  V values[static_cast<unsigned>(Count)];  // NOLINT(*-avoid-c-arrays): std::array is not device code

  /// One of the sums. The position is not checked.
  MILLRACE_PORTABLE V& operator[](int which) { return values[which]; }
  MILLRACE_PORTABLE const V& operator[](int which) const { return values[which]; }
};

/// A `finish` for `reduce`: adds each channel's total to an array, such as a gradient, unless that is null.
template <class T>
struct AddTotals {
  T* to;  ///< an element for each channel, in the backend's memory

  /// `reduce` calls this once for each channel.
  MILLRACE_PORTABLE void operator()(Index channel, const Sums<double, 1>& total) const {
    if (to != nullptr) to[channel] += static_cast<T>(total[0]);
  }
};

/// For a functor's `allows_wide_lanes()`: whether each of these arrays starts on a multiple of 16 bytes, and each of
/// these steps is a multiple of four elements. A GPU thread can then move 128 bits at a time.
template <class... ArraysAndSteps>
bool wide_aligned(ArraysAndSteps... all) {
  const auto is_aligned = []<class Part>(Part part) {
    if constexpr (std::is_pointer_v<Part>) {
      return reinterpret_cast<std::uintptr_t>(part) % 16 == 0;
    } else {
      return part % 4 == 0;
    }
  };
  return (is_aligned(all) && ...);
}

namespace detail {

/// A functor's work for each element, relative to a load and a store.
template <class Functor>
inline constexpr Index cost_of = 1;

template <class Functor>
  requires requires { Functor::cost; }
inline constexpr Index cost_of<Functor> = Functor::cost;

/// A user's function may expect a scalar on a GPU, so it is called once for each `gpu_lane` of a value. A scalar or a
/// CPU vector counts as a single lane.
template <class V>
inline constexpr int gpu_lanes = 1;

template <class V>
  requires(V::gpu_lane_count > 1)
inline constexpr int gpu_lanes<V> = V::gpu_lane_count;

template <class V>
MILLRACE_PORTABLE auto& gpu_lane(V& value, [[maybe_unused]] int lane) {
  if constexpr (gpu_lanes<V> > 1) {
    return value.lanes[lane];
  } else {
    return value;
  }
}

/// A functor reads and writes through its `lanes` argument, which covers one element or a vector of neighbouring
/// channels. `ScalarLanes` covers one element, and shows the interface that every kind of lanes has.
template <std::floating_point T>
struct ScalarLanes {
  using Value = T;

  /// The elements at `from`, converted to `T`.
  template <class Stored>
  MILLRACE_PORTABLE Value load(const Stored* from) const {
    return static_cast<T>(*from);
  }

  /// `load`, with a hint that the array is large and is being read from front to back.
  template <class Stored>
  MILLRACE_PORTABLE Value stream(const Stored* from) const {
    return load(from);
  }

  MILLRACE_PORTABLE void store(T* to, const Value& value) const { *to = value; }
  MILLRACE_PORTABLE void store(Bfloat16* to, float value) const { *to = Bfloat16(value); }

  /// Uniform numbers in [0, 1), a function of `key` and of `counter` plus the lane's number.
  MILLRACE_PORTABLE Value uniform(std::uint64_t key, Index counter) const {
    auto bits = static_cast<std::uint32_t>(counter);
    draw_24_bits(bits, key);
    return static_cast<T>(bits) * T(0x1p-24);
  }
};

/// Runs a functor for a matrix through `for_each_index`.
template <class T, class Functor>
struct OneByOne {
  Index columns;
  Functor functor;

  MILLRACE_PORTABLE void operator()(Index i) const {
    functor(ScalarLanes<T>{}, Site{0, 0, i / columns, i % columns, i});
  }
};

}  // namespace detail

/// The type of the values that `Lanes` loads and stores.
template <class Lanes>
using ValueOf = typename std::remove_cvref_t<Lanes>::Value;

}  // namespace millrace
