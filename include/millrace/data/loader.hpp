#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <limits>
#include <millrace/data/batch_readers.hpp>
#include <millrace/data/class_map.hpp>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace millrace {

/// Reads a datastore's batches on background threads, into a ring of buffers that it reuses.
/// What it gives depends on the seed and the epoch, never on the threads. It holds its datastore as a view does.
///
///     for (const auto& batch : loader.epoch(0)) ...
template <class D>
class Loader {
  static_assert(detail::require_mini_batchable<D>());

 public:
  using Batch = BatchOf<D>;

  /// A single pass over an epoch. A batch lasts until the iterator moves on.
  class Iterator {
   public:
    using value_type = Batch;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(Loader& loader) : loader_(&loader), batch_(loader.next()) {}

    const Batch& operator*() const { return *batch_; }
    const Batch* operator->() const { return batch_; }
    Iterator& operator++() {
      batch_ = loader_->next();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return batch_ == nullptr; }

   private:
    Loader* loader_;
    const Batch* batch_;
  };

  struct Epoch {
    Iterator begin() const { return Iterator(*loader); }
    static std::default_sentinel_t end() { return {}; }

    Loader* loader;
  };

  template <class Data>
    requires std::same_as<detail::Store<Data>, D>
  explicit Loader(Data&& data, const LoaderOptions& options = {})  // NOLINT(bugprone-forwarding-reference-overload)
      : data_(detail::hold(std::forward<Data>(data))),
        options_(detail::resolved(options, Stream<D>)),
        classes_(class_names_of(*data_), options.class_names),
        workers_(static_cast<std::size_t>(std::max(threads(), 1))),
        reader_(*data_, options_),
        ring_(static_cast<std::size_t>(options_.depth.value_or(0)) + 1),
        prefetcher_(static_cast<std::size_t>(threads()), ring_.size(),
                    [this](Index number, std::size_t slot, std::size_t worker) {
                      return fill(number, ring_[slot], workers_[worker]);
                    }) {}

  /// Starts an epoch, counted from 0, at one of its batches. Whatever was left of the last one is dropped.
  Epoch epoch(Extent number, Extent first_batch = 0) & {
    detail::check_option(number >= 0, "the epoch", number, "at least 0");
    detail::check_option(first_batch >= 0, "the first batch", first_batch, "at least 0");
    prefetcher_.cancel();
    reader_.start(number);
    prefetcher_.start({first_batch, batches_per_epoch().value_or(std::numeric_limits<Index>::max())});
    return {this};
  }

  /// The next batch of the epoch, or null at its end. A reader's exception comes out here, at its own
  /// batch, as a `DataError` that names the sample. A shard's share of a batch may be empty.
  const Batch* next() {
    const detail::Stopwatch waiting;
    const std::optional<std::size_t> slot = prefetcher_.next();
    seconds_waited_ += waiting.seconds();
    return slot ? &ring_[*slot] : nullptr;
  }

  /// For the epochs that start after this.
  void set_seed(Seed seed) {
    prefetcher_.cancel();
    options_.seed = seed;
  }

  /// Likewise.
  void set_shard(Shard shard) {
    detail::check_shard(shard);
    prefetcher_.cancel();
    options_.shard = std::move(shard);
  }

  const LoaderOptions& options() const { return options_; }

  /// Unknown for a stream.
  std::optional<Index> batches_per_epoch() const { return reader_.count(); }

  int threads() const { return options_.threads.value_or(0); }

  /// The time that the caller has spent waiting for batches.
  double seconds_waited() const { return seconds_waited_; }

  /// Where the loader's threads have spent their time so far.
  LoadingTimes times() const {
    const std::lock_guard lock(times_mutex_);
    return total_.times();
  }

 private:
  bool fill(Index number, Batch& batch, detail::Worker& worker) {
    worker.clock.start();
    const bool filled = reader_.fill(number, batch, worker, prefetcher_);
    classes_.apply(batch.targets);
    const std::lock_guard lock(times_mutex_);
    worker.clock.hand_over(total_);
    return filled;
  }

  detail::Held<D> data_;
  LoaderOptions options_;
  detail::ClassMap classes_;
  std::vector<detail::Worker> workers_;
  decltype(detail::batches_of(std::declval<const D&>())) reader_;
  std::vector<Batch> ring_;
  double seconds_waited_ = 0;
  mutable std::mutex times_mutex_;
  detail::StageClock total_;
  detail::Prefetcher prefetcher_;  // last, so that its threads stop before the rest goes
};

template <class Data>
Loader(Data&&, const LoaderOptions& = {}) -> Loader<detail::Store<Data>>;

}  // namespace millrace
