#pragma once

#include <millrace/core/linkage.hpp>
#include <millrace/core/thread_pool.hpp>
#include <millrace/core/work_stealing.hpp>

namespace millrace::detail {

MILLRACE_API ThreadPool::ThreadPool(int threads)
    : threads_(threads), scheduler_(std::make_unique<WorkStealingScheduler>(threads)) {}

MILLRACE_API ThreadPool::~ThreadPool() = default;

[[gnu::noinline]] MILLRACE_HOT_API void ThreadPool::run(Index count, Task task) { scheduler_->run(count, task); }

}  // namespace millrace::detail
