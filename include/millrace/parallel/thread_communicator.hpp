#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <cstring>
#include <exception>
#include <functional>
#include <memory>
#include <millrace/core/function_ref.hpp>
#include <millrace/core/stopwatch.hpp>
#include <millrace/parallel/communicator.hpp>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace millrace::detail {

/// Runs the ranks as threads of one process. The caller is rank 0, and each other rank has its own thread.
class ThreadCommunicator {
 public:
  /// Thrown to end a rank's wait when another rank has failed. `finish` throws the original error.
  struct Abandoned {};

  ThreadCommunicator(int size, std::function<void(AnyCommunicator&)> serve) : serve_(std::move(serve)) {
    for (int rank = 0; rank < size; ++rank) ranks_.push_back(std::make_unique<Rank>(*this, rank));
    try {
      for (int rank = 1; rank < size; ++rank) threads_.emplace_back([this, rank] { run(*ranks_[to_size(rank)]); });
    } catch (const std::system_error& error) {
      stop();
      fail("cannot start ", size, " replicas: ", error.what());
    }
  }

  ThreadCommunicator(const ThreadCommunicator&) = delete;
  ThreadCommunicator& operator=(const ThreadCommunicator&) = delete;
  ~ThreadCommunicator() { stop(); }

  AnyCommunicator& first() { return *ranks_[0]; }

  /// Ends the threads. If any rank failed, it rethrows the earliest exception.
  void finish() {
    stop();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  class Rank final : public AnyCommunicator {
   public:
    Rank(ThreadCommunicator& all, int rank) : all_(all), rank_(rank) {}

    int rank() const override { return rank_; }
    int size() const override { return static_cast<int>(all_.ranks_.size()); }

    /// The sums are deferred to `finish_sums`. The same cores run the backward pass and the sums, so
    /// overlapping them would gain nothing.
    void start_sum(const ReduceBuffer& values) override { posted_.push_back(values); }

    void advance() override {
      if (all_.abandoned_) throw Abandoned{};
    }

    void finish_sums() override {
      all_.barrier();
      for (std::size_t i = 0; i < posted_.size(); ++i) posted_[i].visit([&](auto values) { add_own_slice(i, values); });
      all_.barrier_after_work();
      posted_.clear();
    }

    void broadcast(std::span<std::byte> bytes, int from) override {
      offered_ = bytes.data();
      all_.barrier();
      if (from != rank_ && !bytes.empty())
        std::memcpy(bytes.data(), all_.ranks_[to_size(from)]->offered_, bytes.size());
      all_.barrier_after_work();
    }

    void abort(const std::string& /*cause*/) override { all_.abandon(std::current_exception()); }

   private:
    /// Adds this rank's slice of an array over all the ranks, in their order, in pieces that stay in cache.
    template <class T>
    void add_own_slice(std::size_t which, std::span<T> values) const {
      constexpr Index piece = 2048;
      const auto of = [&](std::size_t rank) { return static_cast<T*>(all_.ranks_[rank]->posted_[which].data); };
      const Interval slice = even_share(std::ssize(values), rank_, size());
      for (Index begin = slice.begin; begin < slice.end; begin += piece) {
        const Index count = std::min(piece, slice.end - begin);
        T* total = of(0) + begin;
        for (std::size_t rank = 1; rank < all_.ranks_.size(); ++rank) {
          const T* term = of(rank) + begin;
          for (Index i = 0; i < count; ++i) total[i] += term[i];
        }
        for (std::size_t rank = 1; rank < all_.ranks_.size(); ++rank) std::copy_n(total, count, of(rank) + begin);
      }
    }

    ThreadCommunicator& all_;
    int rank_;
    std::vector<ReduceBuffer> posted_;
    const std::byte* offered_ = nullptr;
  };

  void run(Rank& rank) {
    try {
      serve_(rank);
    } catch (...) {
      abandon(std::current_exception());
    }
  }

  void barrier() { wait_for_all(true); }

  /// No rank may return while other ranks still use its memory. Every rank has passed `barrier`, so
  /// every rank will arrive here.
  void barrier_after_work() { wait_for_all(false); }

  void wait_for_all(bool may_give_up) {
    std::unique_lock lock(mutex_);
    if (may_give_up && abandoned_) throw Abandoned{};
    const std::uint64_t round = round_;
    if (++arrived_ == ranks_.size()) {
      arrived_ = 0;
      ++round_;
      return wake_.notify_all();
    }
    lock.unlock();
    for (const Stopwatch waited; round_ == round && waited.seconds() < seconds_before_sleep;) std::this_thread::yield();
    if (round_ != round) return;
    lock.lock();
    wake_.wait(lock, [&] { return round_ != round || (may_give_up && abandoned_); });
    if (round_ == round) throw Abandoned{};
  }

  void abandon(std::exception_ptr failure) {
    const std::lock_guard lock(mutex_);
    if (!abandoned_.exchange(true)) failure_ = std::move(failure);
    wake_.notify_all();
  }

  void stop() {
    abandon(nullptr);
    for (std::thread& thread : threads_) thread.join();
    threads_.clear();
  }

  static constexpr double seconds_before_sleep = 2e-3;

  std::function<void(AnyCommunicator&)> serve_;
  std::vector<std::unique_ptr<Rank>> ranks_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::size_t arrived_ = 0;
  std::atomic<std::uint64_t> round_{0};
  std::atomic<bool> abandoned_{false};
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;
};

}  // namespace millrace::detail
