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

/// Runs numbered tasks on the calling thread and some helpers, with no allocation.
///
/// Each thread starts on its own stretch of the tasks, so that it meets the same memory from one
/// job to the next, and then takes the later half of what another has left. The caller never waits for a helper
/// that has not joined the job, so a helper that lost its core costs nothing.
class ThreadPool {
 public:
  /// Called with the task's number and the thread's, which is 0 for the caller. It must not throw.
  using Task = FunctionRef<void(Index task, int thread)>;

  [[gnu::cold]] explicit ThreadPool(int threads)
      : stretches_(static_cast<std::size_t>(threads)), budget_(core_budget()) {
    try {
      for (int thread = 1; thread < threads; ++thread) helpers_.emplace_back([this, thread] { help(thread); });
    } catch (const std::system_error& error) {
      stop();
      fail("cannot start ", threads, " compute threads: ", error.what());
    }
  }
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() { stop(); }

  int threads() const { return static_cast<int>(stretches_.size()); }

  /// Runs tasks [0, count), fewer than 2^32, and returns when all are done. One caller at a time.
  [[gnu::noinline]] void run(Index count, Task task) {
    if (count <= 1 || helpers_.empty()) {
      for (Index i = 0; i < count; ++i) task(i, 0);
      return;
    }
    for (int thread = 0; thread < threads(); ++thread) stretch(thread).set(even_share(count, thread, threads()));
    task_ = &task;
    job_.fetch_add(1);  // odd: open
    if (sleeping_.load() > 0) wake_helpers();
    work(0);
    job_.fetch_add(1);  // even: closed
    for (int spins = 0; joined_.load() > 0; ++spins) pause(spins);
    work(0);  // what a helper took and then left, to stand aside
  }

 private:
  /// Tasks that are not begun. Both ends are in one word, so that the owner and a thief can each take from theirs.
  class alignas(64) Stretch {
   public:
    void set(Interval tasks) { ends_.store(packed(tasks), std::memory_order_relaxed); }

    /// The first task, or else the later half. Empty if there is none.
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

  // Longer than the gaps between the jobs of a step: waking a thread takes tens of microseconds.
  static constexpr double seconds_before_sleep = 500e-6;

  Stretch& stretch(int thread) { return stretches_[static_cast<std::size_t>(thread)]; }

  static void pause(int spins) {
    if (spins > 256) {
      std::this_thread::yield();
      return;
    }
#if defined(__x86_64__)
    _mm_pause();
#endif
  }

  bool stands_aside(int thread) const {
    const int leased = CoreLease::outstanding();
    return thread > 0 && leased > 0 && thread + leased >= budget_;
  }

  void work(int thread) {
    while (!stands_aside(thread)) {
      Interval taken = stretch(thread).take(true);
      for (int offset = 1; taken.size() == 0 && offset < threads(); ++offset)
        taken = stretch((thread + offset) % threads()).take(false);
      if (taken.size() == 0) return;
      if (taken.size() > 1) stretch(thread).set({taken.begin + 1, taken.end});
      (*task_)(taken.begin, thread);
    }
  }

  void help(int thread) {
    const FastFloatMode mode;
    for (std::uint64_t finished = 0; !stopping_.load();) {
      if (stands_aside(thread)) {
        std::this_thread::sleep_for(std::chrono::microseconds(100));
        continue;
      }
      const std::uint64_t job = wait_for_job_after(finished);
      joined_.fetch_add(1);
      if (job % 2 == 1 && job_.load() == job) work(thread);  // else it closed before we joined
      joined_.fetch_sub(1);
      if (!stands_aside(thread)) finished = job;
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
      if (spins % 64 == 63 && idle.seconds() > seconds_before_sleep) {
        std::unique_lock lock(mutex_);
        sleeping_.fetch_add(1);
        wake_.wait(lock, ready);
        sleeping_.fetch_sub(1);
      }
    }
    return job;
  }

  void wake_helpers() {
    {
      const std::lock_guard between_test_and_wait(mutex_);
    }
    wake_.notify_all();
  }

  void stop() {
    stopping_.store(true);
    wake_helpers();
    for (std::thread& helper : helpers_) helper.join();
  }

  std::vector<Stretch> stretches_;
  int budget_;
  const Task* task_ = nullptr;
  std::atomic<std::uint64_t> job_{0};
  std::atomic<int> joined_{0};
  std::atomic<int> sleeping_{0};
  std::atomic<bool> stopping_{false};
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::thread> helpers_;
};

}  // namespace millrace::detail
