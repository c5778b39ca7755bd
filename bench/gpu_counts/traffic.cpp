// Under -fsanitize=thread, g++ calls a function before each load and store. These are those functions, in place of the
// sanitizer's own, so every access of a kernel is seen. This file itself is compiled without the flag.

#include "traffic.hpp"

#include <cstdint>
#include <vector>

namespace counts {
namespace {

constexpr std::size_t word = 2;  // the size of a bf16 number
enum Access : std::uint8_t { load = 1, store = 2 };

std::uintptr_t start = 0;
std::size_t size = 0;  // 0 outside a kernel
std::size_t words_moved = 0;
std::vector<std::uint8_t> accesses;  // of each word

void note(const void* address, std::size_t bytes, Access access) {
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(address) - start;
  if (offset >= size) return;
  for (std::size_t i = offset / word; i <= (offset + bytes - 1) / word; ++i) {
    words_moved += (accesses[i] & access) == 0 ? 1U : 0U;
    accesses[i] |= access;
  }
}

}  // namespace

std::size_t bytes_moved_by(const std::function<void()>& kernel, std::span<const std::byte> memory) {
  accesses.assign(memory.size() / word + 1, 0);
  words_moved = 0;
  start = reinterpret_cast<std::uintptr_t>(memory.data());
  size = memory.size();
  kernel();
  size = 0;
  return words_moved * word;
}

}  // namespace counts

// NOLINTBEGIN(readability-identifier-naming,bugprone-macro-parentheses,readability-non-const-parameter): g++'s names
#define ACCESSES(bytes)                                                                  \
  void __tsan_read##bytes(void* address) { counts::note(address, bytes, counts::load); } \
  void __tsan_write##bytes(void* address) { counts::note(address, bytes, counts::store); }

// The host's own atomic operations come here too, and are only carried out.
#define ATOMICS(bits, T)                                                                                             \
  T __tsan_atomic##bits##_load(const T* at, int) { return __atomic_load_n(at, __ATOMIC_SEQ_CST); }                   \
  void __tsan_atomic##bits##_store(T* at, T value, int) { __atomic_store_n(at, value, __ATOMIC_SEQ_CST); }           \
  T __tsan_atomic##bits##_fetch_add(T* at, T value, int) { return __atomic_fetch_add(at, value, __ATOMIC_SEQ_CST); } \
  bool __tsan_atomic##bits##_compare_exchange_weak(T* at, T* expected, T value, int, int) {                          \
    return __atomic_compare_exchange_n(at, expected, value, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);               \
  }

extern "C" {
ACCESSES(1)
ACCESSES(2)
ACCESSES(4)
ACCESSES(8)
ACCESSES(16)
ATOMICS(8, std::uint8_t)
ATOMICS(32, std::uint32_t)
ATOMICS(64, std::uint64_t)
void __tsan_read_range(void* address, std::size_t bytes) { counts::note(address, bytes, counts::load); }
void __tsan_write_range(void* address, std::size_t bytes) { counts::note(address, bytes, counts::store); }
void __tsan_init() {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}
void __tsan_vptr_update(void** /*at*/, void* /*table*/) {}
}
// NOLINTEND(readability-identifier-naming,bugprone-macro-parentheses,readability-non-const-parameter)
