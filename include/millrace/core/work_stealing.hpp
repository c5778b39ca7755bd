#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <millrace/core/core_budget.hpp>
#include <millrace/core/error.hpp>
#include <millrace/core/float_mode.hpp>
#include <millrace/core/function_ref.hpp>
#include <millrace/core/index.hpp>
#include <millrace/core/stopwatch.hpp>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace millrace::detail {

/// The threads and queues behind a `ThreadPool`.
///
/// Each thread starts on its own range of the tasks, so that it meets the same memory from one job to the next. A
/// thread that runs out steals the later half of another thread's range. The caller never waits for a worker that has
/// not joined the job, so a worker that lost its core costs nothing.
class WorkStealingScheduler {
 public:
  using Task = FunctionRef<void(Index task, int thread)>;

  [[gnu::cold]] WorkStealingScheduler(int threads, double spin_seconds)
      : queues_(static_cast<std::size_t>(threads)), budget_(core_budget()), spin_seconds_(spin_seconds) {
    try {
      for (int thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { worker_loop(thread); });
    } catch (const std::system_error& error) {
      stop();
      fail("cannot start ", threads, " compute threads: ", error.what());
    }
  }
  WorkStealingScheduler(const WorkStealingScheduler&) = delete;
  WorkStealingScheduler& operator=(const WorkStealingScheduler&) = delete;
  ~WorkStealingScheduler() { stop(); }

  int threads() const { return static_cast<int>(queues_.size()); }

  void run(Index count, Task task) {
    if (count <= 1 || workers_.empty()) {
      for (Index i = 0; i < count; ++i) task(i, 0);
      return;
    }
    for (int thread = 0; thread < threads(); ++thread) queue(thread).set(even_share(count, thread, threads()));
    task_ = &task;
    job_.fetch_add(1);  // odd: open
    if (sleeping_.load() > 0) wake_workers();
    run_tasks(0);
    job_.fetch_add(1);  // even: closed
    for (int spins = 0; joined_.load() > 0; ++spins) pause(spins);
    run_tasks(0);  // tasks that a worker stole, and then left when a loader took its core
  }

 private:
  /// A thread's waiting tasks. Both ends of the range are in one atomic word, so one exchange takes from either end.
  class alignas(64) TaskQueue {
   public:
    void set(Interval tasks) { ends_.store(packed(tasks), std::memory_order_relaxed); }

    /// The owner takes the first task, and a thief takes the later half. The result is empty if no task waits.
    Interval take(bool is_owner) {
      for (std::uint64_t ends = ends_.load(std::memory_order_relaxed);;) {
        const Interval all{static_cast<Index>(ends >> 32U), static_cast<Index>(ends & 0xFFFF'FFFFU)};
        if (all.size() == 0) return {};
        const Index cut = is_owner ? all.begin + 1 : all.begin + all.size() / 2;
        const Interval early{all.begin, cut};
        const Interval late{cut, all.end};
        if (ends_.compare_exchange_weak(ends, packed(is_owner ? late : early), std::memory_order_relaxed))
          return is_owner ? early : late;
      }
    }

   private:
    static std::uint64_t packed(Interval tasks) {
      return std::uint64_t{to_size(tasks.begin)} << 32U | to_size(tasks.end);
    }

    std::atomic<std::uint64_t> ends_{0};
  };

  TaskQueue& queue(int thread) { return queues_[static_cast<std::size_t>(thread)]; }

  static void pause(int spins) {
    if (spins > 256) {
      std::this_thread::yield();
      return;
    }
#if defined(__x86_64__)
    _mm_pause();
#endif
  }

  bool core_is_leased(int thread) const {
    const int leased = CoreLease::outstanding();
    return thread > 0 && leased > 0 && thread + leased >= budget_;
  }

  void run_tasks(int thread) {
    while (!core_is_leased(thread)) {
      Interval taken = queue(thread).take(true);
      for (int offset = 1; taken.size() == 0 && offset < threads(); ++offset)
        taken = queue((thread + offset) % threads()).take(false);
      if (taken.size() == 0) return;
      if (taken.size() > 1) queue(thread).set({taken.begin + 1, taken.end});
      (*task_)(taken.begin, thread);
    }
  }

  void worker_loop(int thread) {
    const FastFloatMode mode;
    for (std::uint64_t finished = 0; !stopping_.load();) {
      if (core_is_leased(thread)) {
        std::this_thread::sleep_for(std::chrono::microseconds(100));
        continue;
      }
      const std::uint64_t job = wait_for_job_after(finished);
      joined_.fetch_add(1);
      if (job % 2 == 1 && job_.load() == job) run_tasks(thread);  // the job may have closed before this thread joined
      joined_.fetch_sub(1);
      if (!core_is_leased(thread)) finished = job;
    }
  }

  std::uint64_t wait_for_job_after(std::uint64_t finished) {
    std::uint64_t job = 0;
    const auto ready = [&] {
      job = job_.load();
      return job != finished || stopping_.load();
    };
    const Stopwatch idle;
    for (int spins = 0; !ready(); ++spins) {
      pause(spins);
      if (spins % 64 == 63 && idle.seconds() > spin_seconds_) {
        std::unique_lock lock(mutex_);
        sleeping_.fetch_add(1);
        wake_.wait(lock, ready);
        sleeping_.fetch_sub(1);
      }
    }
    return job;
  }

  void wake_workers() {
    {
      const std::lock_guard between_test_and_wait(mutex_);
    }
    wake_.notify_all();
  }

  void stop() {
    stopping_.store(true);
    wake_workers();
    for (std::thread& worker : workers_) worker.join();
  }

  std::vector<TaskQueue> queues_;
  int budget_;
  double spin_seconds_;
  const Task* task_ = nullptr;
  std::atomic<std::uint64_t> job_{0};
  std::atomic<int> joined_{0};
  std::atomic<int> sleeping_{0};
  std::atomic<bool> stopping_{false};
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::thread> workers_;
};

}  // namespace millrace::detail
