#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <millrace/core/host_memory.hpp>
#include <millrace/core/simd/instruction_set.hpp>
#include <millrace/core/thread_pool.hpp>

namespace millrace::detail::cpu {

/// Temporary arrays that one operation may hold at once. An operation never calls another operation that uses an array
/// that the caller holds.
enum class Scratch : std::uint8_t {
  weights,
  transformed,
  first,
  second,
  third,
  offsets,
  partial_sums,
  chunks,
  paired_a,
  paired_b,
  loaded,
  count
};

/// One scratch array for each thread.
template <class T>
struct PerThread {
  T* base;
  Index stride;

  T* operator[](int thread) const { return base + thread * stride; }
};

/// What the kernels run on: an instruction set, threads, and scratch memory that only ever grows.
class Machine {
 public:
  Machine(InstructionSet set, int threads, double spin_seconds) : set_(set), spin_seconds_(spin_seconds) {
    set_threads(threads);
  }

  InstructionSet instruction_set() const { return set_; }
  int threads() const { return pool_->threads(); }
  double spin_seconds() const { return spin_seconds_; }
  void set_threads(int threads) { pool_ = std::make_unique<ThreadPool>(threads, spin_seconds_); }
  void run(Index tasks, ThreadPool::Task task) { pool_->run(tasks, task); }

  template <class T>
  T* shared(Scratch which, Index count) {
    HostMemory& memory = scratch_[static_cast<std::size_t>(which)];
    memory.reserve(to_size(count) * sizeof(T));
    return static_cast<T*>(memory.data());
  }

  /// Reserves an array for every thread up front, so that the size never depends on which thread takes which task. Each
  /// thread's array keeps its address between operations, because moving cache lines between cores is slow.
  template <class T>
  PerThread<T> per_thread(Scratch which, Index count) {
    T* base = shared<T>(which, round_up(count, 64) * threads());
    return {base, to_index(scratch_[static_cast<std::size_t>(which)].size() / sizeof(T)) / threads() / 64 * 64};
  }

 private:
  InstructionSet set_;
  double spin_seconds_;
  std::unique_ptr<ThreadPool> pool_;
  std::array<HostMemory, static_cast<std::size_t>(Scratch::count)> scratch_;
};

}  // namespace millrace::detail::cpu
