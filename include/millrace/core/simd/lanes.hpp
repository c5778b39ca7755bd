#pragma once

#include <cstdint>
#include <millrace/core/index.hpp>
#include <millrace/core/simd/isa.hpp>
#include <type_traits>

namespace millrace::detail::cpu {

/// The CPU's counterpart of `ScalarLanes`: a whole vector, or the first `count` lanes of one.
template <class Pack, bool Whole>
struct VectorLanes {
  using Value = Pack;

  int count = Pack::lanes;

  template <class Stored>
  MILLRACE_INLINE Value load(const Stored* from) const {
    if constexpr (std::is_same_v<Stored, bool>) {  // there are no vectors of bool
      return load(reinterpret_cast<const unsigned char*>(from));
    } else if constexpr (Whole) {
      return Pack::load(from);
    } else {
      return Pack::load(from, count);
    }
  }

  /// The processor's own prefetcher falls behind where a kernel walks several rows or arrays at once.
  template <class Stored>
  MILLRACE_INLINE Value stream(const Stored* from) const {
    constexpr std::uintptr_t lead = 4096;  // in bytes. It is added as an integer, because it may pass the array's end.
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(from) + lead));
    return load(from);
  }

  MILLRACE_INLINE void store(typename Pack::Scalar* to, const Value& value) const {
    if constexpr (Whole) {
      value.store(to);
    } else {
      value.store(to, count);
    }
  }

  MILLRACE_INLINE Value uniform(std::uint64_t key, Index counter) const {
    return Pack::uniform(key, static_cast<std::uint32_t>(counter));
  }
};

/// Calls `Kernel::vector(lanes, first, arguments...)` for each vector of [0, count). Kernels use no
/// lambdas: nvcc drops their `always_inline`, and g++ then cannot inline the vector operations in them.
template <class Pack, class Kernel, class... Arguments>
MILLRACE_INLINE void for_each_vector(Index count, const Arguments&... arguments) {
  Index first = 0;
  for (; first + Pack::lanes <= count; first += Pack::lanes)
    Kernel::vector(VectorLanes<Pack, true>{}, first, arguments...);
  if (first < count) Kernel::vector(VectorLanes<Pack, false>{static_cast<int>(count - first)}, first, arguments...);
}

}  // namespace millrace::detail::cpu
