#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <millrace/core/permutation.hpp>
#include <millrace/data/any_datastore.hpp>
#include <millrace/data/length_groups.hpp>
#include <millrace/data/prefetcher.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// How a loader makes each batch of an epoch, for each kind of datastore.
namespace millrace::detail {

/// The state that belongs to one of a loader's threads.
struct alignas(64) LoaderWorker {
  ReadContext context(std::uint64_t seed, Index epoch, std::size_t position) {
    return {seed, epoch, position, &recycler, &clock};
  }

  Recycler recycler;
  StageClock clock;
};

/// Any batch of an indexed datastore can be read at any time, so several workers may call `fill` at once.
class IndexedBatchReader final : public BatchReader {
 public:
  IndexedBatchReader(const AnyIndexed& data, const LoaderOptions& options, SampleLengths lengths)
      : data_(data), options_(options), size_(to_index(*data.size())), padding_{options.length_buckets} {
    if (size_ == 0) fail<DataError>("the datastore is empty");
    if (size_ < options.batch_size && options.last_batch == LastBatch::drop) {
      fail<DataError>("the datastore's ", size_, " samples do not fill one batch of ", options.batch_size,
                      ", and the last batch is dropped");
    }
    if (lengths.of_samples.empty()) return;
    if (options.length_buckets > 0) padding_.fit_buckets(lengths.of_samples);
    groups_ = std::make_unique<LengthGroups>(std::move(lengths.of_samples), options);
    // In a fixed order, a program may have arranged for equal lengths because one of its layers cannot take padding.
    if (options.length_buckets > 0 && options.shuffle != Shuffle::never) padding_.always = lengths.input_varies;
  }

  bool groups_lengths() const override { return groups_ != nullptr; }

  std::optional<Index> count() const override {
    if (groups_) return groups_->count();
    const Index whole = size_ / options_.batch_size;
    return whole + (options_.last_batch == LastBatch::keep && size_ % options_.batch_size != 0 ? 1 : 0);
  }

  void start(Index epoch) override {
    epoch_ = epoch;
    if (groups_) groups_->start(epoch);
  }

  bool fill(Index number, const BatchRef& batch, LoaderWorker& worker, const Prefetcher& prefetcher) override {
    const Interval whole = groups_ ? Interval{0, std::ssize(groups_->batch(number))}
                                   : block_of(size_, number, std::min<Index>(options_.batch_size, size_));
    const Interval share = options_.shard.of(whole.size());
    Collator collator(batch, share.size(), &padding_);
    *batch.first_sample = share.begin;

    const Random order = order_of(options_, epoch_);
    const auto index_at = [&](Index place) {
      const std::size_t position = to_size(whole.begin + place);
      if (groups_) return groups_->batch(number)[position];
      return options_.shuffle == Shuffle::never ? position : shuffled(position, order);
    };
    if (data_.reads_batches()) {
      std::vector<std::size_t> indices(to_size(share.size()));
      for (Index place = share.begin; place < share.end; ++place)
        indices[to_size(place - share.begin)] = index_at(place);
      if (!indices.empty()) read_batch(indices, batch, collator, worker.context(options_.seed, epoch_, 0));
    } else {
      for (Index place = share.begin; place < share.end && !prefetcher.cancelled(); ++place)
        read_sample(collator, worker.context(options_.seed, epoch_, index_at(place)));
    }
    return true;
  }

 private:
  /// The index of the sample at a position of the epoch.
  std::size_t shuffled(std::size_t position, const Random& order) const {
    const std::optional<Locality> locality = data_.locality();
    if (!locality) return Permutation(to_size(size_), order)(position);
    const auto [run, runs_mixed] = *locality;
    if (run == 0 || runs_mixed == 0 || to_size(size_) % run != 0)
      fail<DataError>("the datastore's locality does not fit its size");
    const std::size_t runs = to_size(size_) / run;
    const std::size_t window = run * std::min(runs_mixed, runs);
    const std::size_t start = position / window * window;
    const std::size_t place =
        start + Permutation(std::min(window, to_size(size_) - start), order.branch(start))(position - start);
    return Permutation(runs, order)(place / run) * run + place % run;
  }

  void collate(Collator& collator, std::size_t index, const SampleRef& sample, const ReadContext& context) const {
    collator.add(index, sample, context, [&](std::size_t named) { return data_.name(named); });
  }

  void read_sample(Collator& collator, const ReadContext& context) const {
    bool was_read = false;
    try {
      data_.read(context.position, context, [&](const SampleRef& sample) {
        was_read = true;
        collate(collator, context.position, sample, context);
      });
    } catch (...) {
      if (was_read) throw;  // the collator's errors name the sample already
      rethrow_about(data_.name(context.position));
    }
  }

  /// Reads through the datastore's own `read_batch`.
  void read_batch(const std::vector<std::size_t>& indices, const BatchRef& batch, Collator& collator,
                  const ReadContext& context) const {
    const auto check_count = [&](std::size_t count) {
      if (count != indices.size()) fail("read_batch gave ", count, " samples for ", indices.size(), " indices");
    };
    const auto take_side = [&](const Parts<BatchRef::Part>& to, const Parts<SampleRef::Part>& from) {
      for (std::size_t k = 0; k < to.size(); ++k) {
        check_count(to_size(from[k].tensor->shape()[0]));
        to[k].tensor->swap(*from[k].tensor);
      }
    };
    const auto take_stacked = [&](const SampleRef& stacked) {
      take_side(batch.inputs, stacked.inputs);
      take_side(batch.targets, stacked.targets);
      *batch.indices = indices;
      context.finished("reading");
    };
    const auto take_sample = [&](const SampleRef& sample) {
      collate(collator, indices[batch.indices->size()], sample, context);
    };
    try {
      data_.read_batch(indices, {take_stacked, check_count, take_sample});
    } catch (...) {
      rethrow_about("the batch that starts with " + data_.name(indices[0]));
    }
  }

  const AnyIndexed& data_;
  const LoaderOptions& options_;
  Index size_;
  PaddingRule padding_;
  std::unique_ptr<LengthGroups> groups_;
  Index epoch_ = 0;
};

/// One worker reads a stream's batches in order. To start inside an epoch, the worker reads and drops the samples
/// before that point.
class StreamBatchReader final : public BatchReader {
 public:
  StreamBatchReader(const AnyStream& data, const LoaderOptions& options) : data_(data), options_(options) {}

  std::optional<Index> count() const override { return std::nullopt; }

  void start(Index epoch) override {
    epoch_ = epoch;
    position_ = 0;
    reader_.reset();
    ended_ = false;
    if (is_sharded() && !data_.is_partitionable())
      fail<DataError>("this stream cannot be sharded, because it is not Partitionable");
  }

  bool fill(Index number, const BatchRef& batch, LoaderWorker& worker, const Prefetcher& prefetcher) override {
    const Shard& shard = options_.shard;
    const Seed seed = is_sharded() ? Random(options_.seed).branch(to_size(shard.index)).seed() : options_.seed.value;
    const ReadContext context = worker.context(seed, epoch_, 0);
    const Index size = std::max<Index>(shard.of(options_.batch_size).size(), 1);
    const std::size_t first = to_size(number * size);
    const PaddingRule padding{options_.length_buckets};
    Collator collator(batch, size, &padding);
    while (!ended_ && position_ < first + to_size(size) && !prefetcher.cancelled())
      read_sample(position_ >= first ? &collator : nullptr, context);
    collator.trim();
    const std::size_t filled = batch.indices->size();
    const bool usable = options_.last_batch == LastBatch::keep ? filled > 0 : filled == to_size(size);
    if (!usable && number == 0 && !is_sharded()) {
      fail<DataError>("the stream gave ", filled, " samples in epoch ", epoch_ + 1, ", which is too few for a batch",
                      epoch_ > 0 ? "; `open` must start it afresh for each epoch" : "");
    }
    return usable;
  }

 private:
  bool is_sharded() const { return options_.shard.count > 1; }

  /// Reads one sample, and drops the sample if `collator` is null.
  void read_sample(Collator* collator, const ReadContext& context) {
    bool was_read = false;
    try {
      if (!reader_) {
        std::optional<std::uint64_t> shuffle_seed;
        if (options_.shuffle != Shuffle::never) shuffle_seed = order_of(options_, epoch_).seed();
        reader_ = data_.open(options_.shard, shuffle_seed, context);
      }
      ended_ = !reader_->next([&](const SampleRef& sample) {
        was_read = true;
        if (collator != nullptr)
          collator->add(position_, sample, context, [&](std::size_t named) { return data_.name(named); });
        ++position_;
      });
    } catch (...) {
      if (was_read) throw;  // the collator's errors name the sample already
      rethrow_about(text("sample ", position_, " of ", is_sharded() ? text("part ", options_.shard.index, " of ") : "",
                         "the stream"));
    }
  }

  const AnyStream& data_;
  const LoaderOptions& options_;
  Index epoch_ = 0;
  std::size_t position_ = 0;
  std::unique_ptr<AnyStreamReader> reader_;
  bool ended_ = false;  // a stream's reader is never called again after its end
};

}  // namespace millrace::detail
