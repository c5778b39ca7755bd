#pragma once

#include <concepts>
#include <cstddef>
#include <iterator>
#include <millrace/data/erased_datastore.hpp>
#include <optional>
#include <utility>

namespace millrace {

/// Reads a datastore's batches on background threads, into a ring of buffers that it reuses.
/// The batches depend on the seed and the epoch, never on the threads. A loader moves or copies its datastore, as a
/// view does, and borrows only a `std::cref`.
///
///     for (const auto& batch : loader.epoch(0)) ...
template <class D>
class Loader {
  static_assert(detail::require_mini_batchable<D>());

 public:
  /// The type that `next` points to.
  using Batch = BatchOf<D>;

  /// A single pass over an epoch. A batch lasts until the iterator moves on.
  class Iterator {
   public:
    using value_type = Batch;
    using difference_type = std::ptrdiff_t;

    /// Takes the next batch of the loader's current epoch.
    explicit Iterator(Loader& loader) : loader_(&loader), batch_(loader.next()) {}

    /// These two give the current batch.
    const Batch& operator*() const { return *batch_; }
    const Batch* operator->() const { return batch_; }

    /// Waits for the next batch, as `Loader::next` does.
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

  /// The batches of an epoch, for one range-based `for`. The loader must outlive the loop.
  struct Epoch {
    Iterator begin() const { return Iterator(*loader); }
    static std::default_sentinel_t end() { return {}; }

    Loader* loader;  ///< Internal.
  };

  /// Takes the datastore. Call `epoch` to get batches.
  template <class Data>
    requires std::same_as<detail::Store<Data>, D>
  explicit Loader(Data&& data, const LoaderOptions& options = {})  // NOLINT(bugprone-forwarding-reference-overload)
      : data_(detail::hold(std::forward<Data>(data))), erased_(*data_), source_(erased_, options) {}

  /// Starts an epoch, counted from 0, at one of its batches. Whatever was left of the previous epoch is dropped.
  Epoch epoch(Extent number, Extent first_batch = 0) & {
    source_.start_epoch(number, first_batch);
    return {this};
  }

  /// The next batch of the epoch, or null at the epoch's end. An exception from the datastore is rethrown here when
  /// its batch is due, as a `DataError` that names the sample. A shard's share of a batch may be empty.
  const Batch* next() {
    const detail::AnyBatch* batch = source_.next();
    return batch != nullptr ? &batch->as<Batch>() : nullptr;
  }

  /// Sets the seed for the epochs that start after this call.
  void set_seed(Seed seed) { source_.set_seed(seed); }

  /// Sets the shard for the epochs that start after this call.
  void set_shard(const Shard& shard) { source_.set_shard(shard); }

  /// The options in effect, in which `threads` is always set.
  const LoaderOptions& options() const { return source_.options(); }

  /// The number of batches in an epoch, which is unknown for a stream.
  std::optional<Index> batches_per_epoch() const { return source_.batches_per_epoch(); }

  /// The number of background threads. With 0, the caller reads.
  int threads() const { return source_.threads(); }

  /// The time that the caller has spent waiting for batches.
  double seconds_waited() const { return source_.seconds_waited(); }

  /// Where the loader's threads have spent their time so far.
  LoadingTimes times() const { return source_.times(); }

 private:
  detail::Held<D> data_;
  detail::Erased<D> erased_;
  detail::BatchSource source_;
};

template <class Data>
Loader(Data&&, const LoaderOptions& = {}) -> Loader<detail::Store<Data>>;

}  // namespace millrace
