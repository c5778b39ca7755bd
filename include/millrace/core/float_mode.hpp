#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace millrace::detail {

/// While the object lives, this thread rounds to nearest, traps nothing and flushes denormals to zero, because
/// denormals cost up to a hundred cycles each. The caller's mode and exception flags come back afterwards.
class FastFloatMode {
 public:
  FastFloatMode() : saved_(read()) { write(fast); }
  FastFloatMode(const FastFloatMode&) = delete;
  FastFloatMode& operator=(const FastFloatMode&) = delete;
  ~FastFloatMode() { write(saved_); }

 private:
#if defined(__x86_64__)
  using State = unsigned;
  static constexpr State fast = 0x9FC0;  // MXCSR: flush to zero, all exceptions masked, denormals are zero
  static State read() { return _mm_getcsr(); }
  static void write(State state) { _mm_setcsr(state); }
#elif defined(__aarch64__)
  struct State {
    std::uint64_t control;
    std::uint64_t status;
  };
  static constexpr State fast{std::uint64_t{1} << 24U, 0};  // FPCR: flush to zero
  static State read() {
    State state{};
    asm volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(state.control), "=r"(state.status));
    return state;
  }
  static void write(State state) {
    asm volatile("msr fpcr, %0\n\tmsr fpsr, %1" : : "r"(state.control), "r"(state.status) : "memory");
  }
#else
  using State = int;
  static constexpr State fast = 0;
  static State read() { return 0; }
  static void write(State /*state*/) {}
#endif

  State saved_;
};

}  // namespace millrace::detail
