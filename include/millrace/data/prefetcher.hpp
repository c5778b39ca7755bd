#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <millrace/core/core_budget.hpp>
#include <millrace/core/error.hpp>
#include <millrace/core/index.hpp>
#include <millrace/core/os/fork.hpp>
#include <millrace/core/stopwatch.hpp>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace millrace::detail {

/// A bounded, ordered queue: worker threads fill a ring of slots ahead of one consumer. The prefetcher deals only in
/// the slots' numbers, and its owner keeps their contents.
class Prefetcher {
 public:
  /// Puts item `number` into `slot`, and returns false if there is no such item.
  using Fill = std::function<bool(Index number, std::size_t slot, std::size_t worker)>;

  /// With no workers, the consumer does the filling, as worker 0.
  [[gnu::cold]] Prefetcher(std::size_t workers, std::size_t slots, Fill fill) : fill_(std::move(fill)), slots_(slots) {
    try {
      for (std::size_t worker = 0; worker < workers; ++worker)
        threads_->workers.emplace_back([this, worker] { work(worker); });
    } catch (const std::system_error& error) {
      shut_down();
      fail("cannot start ", workers, " loader threads: ", error.what());
    }
  }
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher() {
    if (!lost_workers()) shut_down();
  }

  /// Drops what was prefetched, and returns once no fill is running.
  void cancel() {
    require_workers();
    std::unique_lock lock(threads_->mutex);
    numbers_.end = numbers_.begin = wanted_ = 0;
    cancelled_ = true;
    threads_->filled.wait(lock, [&] { return filling_ == 0; });
    for (Slot& slot : slots_) slot = {};
  }

  /// Starts to prefetch a range of items. Call `cancel` first if an earlier range was started.
  void start(Interval numbers) {
    {
      const std::lock_guard lock(threads_->mutex);
      numbers_ = numbers;
      wanted_ = in_use_ = numbers.begin;
      cancelled_ = false;
    }
    threads_->freed.notify_all();
  }

  /// Whether the running fills are no longer wanted. A long fill should poll this.
  bool cancelled() const { return cancelled_.load(std::memory_order_relaxed); }

  /// Frees the previous slot, and waits for the next item's slot. An exception from a fill is rethrown here when its
  /// item is due, and cancels the remaining items.
  std::optional<std::size_t> next() {
    require_workers();
    std::unique_lock lock(threads_->mutex);
    if (wanted_ >= numbers_.end) return std::nullopt;
    in_use_ = wanted_++;
    threads_->freed.notify_one();
    if (threads_->workers.empty()) fill_next(lock, 0);
    const std::size_t place = slot_of(in_use_);
    threads_->filled.wait(lock, [&] { return slots_[place].ready; });
    const Slot slot = std::exchange(slots_[place], {});
    if (slot.holds_item) return place;
    lock.unlock();
    cancel();
    if (slot.error) std::rethrow_exception(slot.error);
    return std::nullopt;
  }

 private:
  struct Slot {
    bool ready = false;
    bool holds_item = false;
    std::exception_ptr error;
  };

  struct Threads {
    std::mutex mutex;
    std::condition_variable freed;
    std::condition_variable filled;
    std::vector<std::thread> workers;
  };

  bool lost_workers() const { return threads_.get_deleter().in_child() && !threads_->workers.empty(); }

  void require_workers() const {
    if (lost_workers()) fail("this loader's threads stayed in the parent process; make a new loader after a fork");
  }

  std::size_t slot_of(Index number) const { return to_size(number) % slots_.size(); }

  void fill_next(std::unique_lock<std::mutex>& lock, std::size_t worker, bool takes_a_core = false) {
    const Index number = numbers_.begin++;
    ++filling_;
    lock.unlock();
    Slot slot{true, false, nullptr};
    try {
      const CoreLease lease(takes_a_core);
      slot.holds_item = fill_(number, slot_of(number), worker);
    } catch (...) {
      slot.error = std::current_exception();
    }
    lock.lock();
    if (!slot.holds_item) numbers_.end = std::min(numbers_.end, number + 1);
    slots_[slot_of(number)] = std::move(slot);
    --filling_;
    threads_->filled.notify_one();
  }

  void work(std::size_t worker) {
    bool computes = false;  // a reader that mostly waits for a disk needs no core of its own
    std::unique_lock lock(threads_->mutex);
    while (true) {
      threads_->freed.wait(lock, [&] {
        return stopping_ || (numbers_.size() > 0 && numbers_.begin - in_use_ < to_index(slots_.size()));
      });
      if (stopping_) return;
      const Stopwatch elapsed;
      const double before = os::thread_seconds();
      fill_next(lock, worker, computes);
      computes = os::thread_seconds() - before > 0.25 * elapsed.seconds();
    }
  }

  void shut_down() {
    {
      const std::lock_guard lock(threads_->mutex);
      stopping_ = true;
      cancelled_ = true;
    }
    threads_->freed.notify_all();
    for (std::thread& worker : threads_->workers) worker.join();
  }

  Fill fill_;
  os::ThreadOwner<Threads> threads_{new Threads};
  std::vector<Slot> slots_;
  Interval numbers_;  // the items that no worker has taken yet
  Index wanted_ = 0;  // the item that the consumer gets next
  Index in_use_ = 0;  // the item that the consumer got last
  int filling_ = 0;
  bool stopping_ = false;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace millrace::detail
