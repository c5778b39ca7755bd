#pragma once

#include <millrace/core/core_budget.hpp>
#include <millrace/core/error.hpp>
#include <millrace/core/float_mode.hpp>
#include <millrace/core/function_ref.hpp>
#include <millrace/core/index.hpp>
#include <millrace/core/os/fork.hpp>
#include <millrace/core/stopwatch.hpp>

namespace millrace::detail {

class WorkStealingScheduler;

/// Runs numbered tasks on the calling thread and some worker threads, with no allocation.
class ThreadPool {
 public:
  /// Called with the task's number and the thread's number, which is 0 for the caller. A task must not throw.
  using Task = FunctionRef<void(Index task, int thread)>;

  /// Longer than the gaps between the jobs of a step, because waking a sleeping thread takes tens of microseconds.
  static constexpr double default_spin_seconds = 500e-6;

  /// `threads` includes the calling thread. An idle worker spins for `spin_seconds`, and then sleeps.
  explicit ThreadPool(int threads, double spin_seconds = default_spin_seconds);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return threads_; }

  /// Runs tasks [0, count), fewer than 2^32, and returns when all are done. One caller at a time. In a forked child,
  /// the caller runs them all.
  void run(Index count, Task task);

 private:
  int threads_;
  os::ThreadOwner<WorkStealingScheduler> scheduler_;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/core/thread_pool.ipp>
#endif
