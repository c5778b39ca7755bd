#pragma once

#include <millrace/core/linkage.hpp>
#include <millrace/core/thread_pool.hpp>
#include <millrace/core/work_stealing.hpp>

namespace millrace::detail {

MILLRACE_API ThreadPool::ThreadPool(int threads, double spin_seconds)
    : threads_(threads), scheduler_(new WorkStealingScheduler(threads, spin_seconds)) {}

MILLRACE_API ThreadPool::~ThreadPool() = default;

[[gnu::noinline]] MILLRACE_HOT_API void ThreadPool::run(Index count, Task task) {
  if (!scheduler_.get_deleter().in_child()) return scheduler_->run(count, task);
  for (Index i = 0; i < count; ++i) task(i, 0);
}

}  // namespace millrace::detail
