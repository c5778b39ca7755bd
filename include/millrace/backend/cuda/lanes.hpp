#pragma once

#include <cassert>
#include <cmath>
#include <cstdint>
#include <millrace/backend/grid.hpp>
#include <type_traits>

// What one GPU thread loads, computes with and stores: neighbouring channels that fill 128 bits in its registers, or a
// single element.
namespace millrace::detail::cuda {

/// Elements that are aligned so that one instruction can load or store them all.
template <class Element, int Count>
struct alignas(sizeof(Element) * Count < 16 ? sizeof(Element) * Count : 16) Packet {
  /// A GPU faults on a misaligned address. When tests run kernels on the host, the assertion stands in for that fault.
  MILLRACE_PORTABLE static Packet& at(const Element* address) {
#if !defined(__CUDA_ARCH__)
    assert(reinterpret_cast<std::uintptr_t>(address) % alignof(Packet) == 0);
#endif
    return *reinterpret_cast<Packet*>(const_cast<Element*>(address));
  }

  Element lanes[static_cast<unsigned>(Count)];  // NOLINT(*-avoid-c-arrays): std::array is not device code
};

/// Four floats or two doubles, with the operations that `millrace::math` expects of a vector.
template <class T>
struct WideValue {
  static constexpr int gpu_lane_count = 16 / sizeof(T);

  struct Mask {
    Packet<bool, gpu_lane_count> set;

    MILLRACE_PORTABLE Mask operator&&(const Mask& other) const {
      Mask both{};
      for (int i = 0; i < gpu_lane_count; ++i) both.set.lanes[i] = set.lanes[i] && other.set.lanes[i];
      return both;
    }
    MILLRACE_PORTABLE Mask operator!() const {
      Mask opposite{};
      for (int i = 0; i < gpu_lane_count; ++i) opposite.set.lanes[i] = !set.lanes[i];
      return opposite;
    }
    MILLRACE_PORTABLE Mask operator||(const Mask& other) const { return !(!*this && !other); }
  };

  WideValue() = default;

  template <class Number>
    requires std::is_arithmetic_v<Number>
  MILLRACE_PORTABLE WideValue(Number value) {  // NOLINT(*-explicit-*)
    for (T& lane : lanes) lane = static_cast<T>(value);
  }

  MILLRACE_PORTABLE static WideValue select(const Mask& mask, const WideValue& a, WideValue b) {
    for (int i = 0; i < gpu_lane_count; ++i) b.lanes[i] = mask.set.lanes[i] ? a.lanes[i] : b.lanes[i];
    return b;
  }

  MILLRACE_PORTABLE friend WideValue operator-(WideValue x) {
    for (T& lane : x.lanes) lane = -lane;
    return x;
  }

  // NOLINTBEGIN(bugprone-macro-parentheses): the arguments are operators and names
#define MILLRACE_ARITHMETIC(sign, assign)                                    \
  MILLRACE_PORTABLE WideValue& operator assign(const WideValue & other) {    \
    for (int i = 0; i < gpu_lane_count; ++i) lanes[i] assign other.lanes[i]; \
    return *this;                                                            \
  }                                                                          \
  MILLRACE_PORTABLE friend WideValue operator sign(WideValue a, const WideValue& b) { return a assign b; }
#define MILLRACE_COMPARISON(sign)                                                            \
  MILLRACE_PORTABLE friend Mask operator sign(const WideValue& a, const WideValue& b) {      \
    Mask mask{};                                                                             \
    for (int i = 0; i < gpu_lane_count; ++i) mask.set.lanes[i] = a.lanes[i] sign b.lanes[i]; \
    return mask;                                                                             \
  }
#define MILLRACE_FUNCTION(name)                                   \
  MILLRACE_PORTABLE friend WideValue vector_##name(WideValue x) { \
    for (T & lane : x.lanes) lane = std::name(lane);              \
    return x;                                                     \
  }
  // NOLINTEND(bugprone-macro-parentheses)
  MILLRACE_ARITHMETIC(+, +=)
  MILLRACE_ARITHMETIC(-, -=)
  MILLRACE_ARITHMETIC(*, *=)
  MILLRACE_ARITHMETIC(/, /=)
  MILLRACE_COMPARISON(<)
  MILLRACE_COMPARISON(>)
  MILLRACE_COMPARISON(<=)
  MILLRACE_COMPARISON(>=)
  MILLRACE_COMPARISON(==)
  MILLRACE_COMPARISON(!=)
  MILLRACE_FUNCTION(sqrt)
  MILLRACE_FUNCTION(exp)
  MILLRACE_FUNCTION(expm1)
  MILLRACE_FUNCTION(log)
  MILLRACE_FUNCTION(log1p)
  MILLRACE_FUNCTION(tanh)
  MILLRACE_FUNCTION(erf)
  MILLRACE_FUNCTION(sin)
  MILLRACE_FUNCTION(cos)
#undef MILLRACE_ARITHMETIC
#undef MILLRACE_COMPARISON
#undef MILLRACE_FUNCTION

  T lanes[static_cast<unsigned>(gpu_lane_count)];  // NOLINT(*-avoid-c-arrays)
};

/// The lanes for a functor with `allows_wide_lanes()`. Every address must be aligned to the size of the access.
template <class T>
struct WideLanes {
  using Scalar = T;
  using Value = WideValue<T>;
  static constexpr int count = Value::gpu_lane_count;

  template <class Stored>
  MILLRACE_PORTABLE Value load(const Stored* from) const {
    const Packet<Stored, count> packet = Packet<Stored, count>::at(from);
    Value value;
    for (int i = 0; i < count; ++i) value.lanes[i] = static_cast<T>(packet.lanes[i]);
    return value;
  }

  template <class Stored>
  MILLRACE_PORTABLE Value stream(const Stored* from) const {
    return load(from);
  }

  template <class Stored>
  MILLRACE_PORTABLE void store(Stored* to, const Value& value) const {
    Packet<Stored, count> packet;
    for (int i = 0; i < count; ++i) packet.lanes[i] = static_cast<Stored>(value.lanes[i]);
    Packet<Stored, count>::at(to) = packet;
  }

  MILLRACE_PORTABLE Value uniform(std::uint64_t key, Index counter) const {
    Value value;
    for (int i = 0; i < count; ++i) value.lanes[i] = ScalarLanes<T>().uniform(key, counter + i);
    return value;
  }
};

/// The lanes for all other functors, and for channel counts that are not a multiple of the vector width.
template <class T>
struct SingleLane : ScalarLanes<T> {
  using Scalar = T;
  static constexpr int count = 1;
};

template <class Functor>
concept AsksForWideLanes = requires(const Functor functor) { functor.allows_wide_lanes(); };

/// Calls `launch(lanes)` with the widest lanes that the functor and the grid allow.
template <class T, class Functor>
void with_widest_lanes(const Grid& grid, const Functor& functor, const auto& launch) {
  if constexpr (AsksForWideLanes<Functor>) {
    const Index row = grid.is_flat() ? grid.flat_count : grid.channels;
    if (row % WideLanes<T>::count == 0 && functor.allows_wide_lanes()) return launch(WideLanes<T>{});
  }
  launch(SingleLane<T>{});
}

}  // namespace millrace::detail::cuda
