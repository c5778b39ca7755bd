#pragma once

#include <cstddef>
#include <limits>
#include <millrace/backend/grid.hpp>
#include <millrace/backend/operations.hpp>
#include <millrace/core/simd/lanes.hpp>
#include <utility>

// The transforms of Winograd's F(3, 3), with the points 0, 1, -1, 2 and infinity. The rules play the same parts as
// those in winograd_transforms.hpp.
namespace millrace::detail::cpu::long_filters {

inline constexpr Index tile_size = 3;
inline constexpr Index points = 5;

struct InputRule {  // Bt
  static constexpr std::size_t from = 5, to = 5;

  template <class V>
  MILLRACE_INLINE static void apply(const auto& out, const V& d0, const V& d1, const V& d2, const V& d3, const V& d4) {
    const V short_rise = d3 - d2;
    const V long_rise = d3 - d1;
    out(V::multiply_add(d0 - d2, 2, long_rise), V::multiply_add(d1, -2, short_rise),
        V::multiply_add(d1 - d2, 2, short_rise), long_rise, V::multiply_add(long_rise, -2, d4 - d2));
  }
};

struct FilterRule {  // G
  static constexpr std::size_t from = 3, to = 5;

  template <class V>
  MILLRACE_INLINE static void apply(const auto& out, const V& g0, const V& g1, const V& g2) {
    const V even = g0 + g2;
    out(g0 * 0.5, (even + g1) * -0.5, (g1 - even) * (1.0 / 6),
        V::multiply_add(g2, 4, V::multiply_add(g1, 2, g0)) * (1.0 / 6), g2);
  }
};

struct OutputRule {  // At
  static constexpr std::size_t from = 5, to = 3;

  template <class V>
  MILLRACE_INLINE static void apply(const auto& out, const V& m0, const V& m1, const V& m2, const V& m3, const V& m4) {
    const V sum = m1 + m2;
    out(m0 + m3 + sum, V::multiply_add(m3, 2, m1 - m2), V::multiply_add(m3, 4, m4) + sum);
  }
};

struct OutputGradientRule {  // A
  static constexpr std::size_t from = 3, to = 5;

  template <class V>
  MILLRACE_INLINE static void apply(const auto& out, const V& d0, const V& d1, const V& d2) {
    const V even = d0 + d2;
    out(d0, even + d1, even - d1, V::multiply_add(d2, 4, V::multiply_add(d1, 2, d0)), d2);
  }
};

struct FilterGradientRule {  // Gt
  static constexpr std::size_t from = 5, to = 3;

  template <class V>
  MILLRACE_INLINE static void apply(const auto& out, const V& m0, const V& m1, const V& m2, const V& m3, const V& m4) {
    const V half = m1 * -0.5;
    const V even = V::multiply_add(m2, -1.0 / 6, half);
    out(V::multiply_add(m0, 0.5, V::multiply_add(m3, 1.0 / 6, even)),
        V::multiply_add(m3, 1.0 / 3, V::multiply_add(m2, 1.0 / 6, half)), V::multiply_add(m3, 2.0 / 3, even) + m4);
  }
};

/// Tiles of elements, each a run of channels: element `i` of tile `j` is at the place `first + j * tile_step + i *
/// step`. Places outside [0, end) read as zero and are not written.
template <class T>
struct Line {
  T* data;
  Index first;
  Index tile_step;
  Index step;
  Index end = std::numeric_limits<Index>::max();

  MILLRACE_INLINE bool has(Index place) const { return place >= 0 && place < end; }
};

template <class T>
struct Task {
  Line<const T> from;
  Line<T> to;
  Index tiles;
  Index channels;
  Epilogue<T> epilogue{};  ///< only for the `OutputRule`
};

/// Applies a rule to each tile, for each channel. The transformed tile, of five points, is in scratch memory and is
/// never cut off by a border.
template <class T, class Rule>
struct Transform {
  static constexpr bool expands = Rule::to == points;

  template <class Isa>
  MILLRACE_INLINE static void run(const Task<T>* shared) {
    const Task<T> task = *shared;
    for (Index tile = 0; tile < task.tiles; ++tile) {
      for_each_vector<typename Isa::template PackOf<T>, Transform>(
          task.channels, task, task.from.first + tile * task.from.tile_step, task.to.first + tile * task.to.tile_step,
          std::make_index_sequence<Rule::from>{});
    }
  }

  template <class Lanes, std::size_t... I>
  MILLRACE_INLINE static void vector(const Lanes& lanes, Index channel, const Task<T>& task, Index from, Index to,
                                     std::index_sequence<I...> /*tile*/) {
    Rule::apply(Writer<Lanes>{lanes, task, to, channel},
                read(lanes, task.from, from + Index{I} * task.from.step, channel)...);
  }

 private:
  MILLRACE_INLINE static auto read(const auto& lanes, const Line<const T>& line, Index place, Index channel) {
    return !expands || line.has(place) ? lanes.load(line.data + place + channel) : ValueOf<decltype(lanes)>(0);
  }

  template <class Lanes>
  struct Writer {
    const Lanes& lanes;
    const Task<T>& task;
    Index first;
    Index channel;

    MILLRACE_INLINE void operator()(const auto&... values) const {
      Index place = first;
      ((put(place, values), place += task.to.step), ...);
    }

    MILLRACE_INLINE void put(Index place, const typename Lanes::Value& value) const {
      if (!expands && place >= task.to.end) return;
      const Index at = place + channel;
      if constexpr (std::is_same_v<Rule, OutputRule>) {
        lanes.store(task.to.data + at, task.epilogue(lanes, value, channel, at));
      } else {
        lanes.store(task.to.data + at, value);
      }
    }
  };
};

template <class Rule, class T>
void transform(InstructionSet set, const Task<T>& task) {
  compiled<Transform<T, Rule>, const Task<T>*>(set)(&task);
}

}  // namespace millrace::detail::cpu::long_filters
