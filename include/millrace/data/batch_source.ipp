#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <millrace/core/linkage.hpp>
#include <millrace/core/stopwatch.hpp>
#include <millrace/data/batch_readers.hpp>
#include <millrace/data/batch_source.hpp>
#include <mutex>
#include <vector>

namespace millrace::detail {

MILLRACE_API std::unique_ptr<BatchReader> batch_reader_for(const AnyIndexed& data, const LoaderOptions& options) {
  return std::unique_ptr<BatchReader>(new IndexedBatchReader(data, options));
}

MILLRACE_API std::unique_ptr<BatchReader> batch_reader_for(const AnyStream& data, const LoaderOptions& options) {
  return std::unique_ptr<BatchReader>(new StreamBatchReader(data, options));
}

struct BatchSource::State {
  [[gnu::cold]] State(const AnyDatastore& source, const LoaderOptions& requested)
      : data(source),
        options(resolved(requested, !source.size().has_value())),
        classes(source.class_names(), options.class_names),
        workers(to_size(std::max(*options.threads, 1))),
        reader(source.make_batch_reader(options)),
        slots(to_size(*options.depth) + 1),
        prefetcher(to_size(*options.threads), slots.size(), [this](Index number, std::size_t slot, std::size_t worker) {
          return fill(number, *slots[slot], workers[worker]);
        }) {
    for (std::unique_ptr<AnyBatch>& slot : slots) slot = source.make_batch();
  }

  bool fill(Index number, AnyBatch& batch, LoaderWorker& worker) {
    worker.clock.start();
    const bool filled = reader->fill(number, batch.ref(), worker, prefetcher);
    batch.map_classes(classes);
    const std::lock_guard lock(times_mutex);
    worker.clock.merge_into(total_times);
    return filled;
  }

  const AnyDatastore& data;
  LoaderOptions options;
  ClassMap classes;
  std::vector<LoaderWorker> workers;
  std::unique_ptr<BatchReader> reader;
  std::vector<std::unique_ptr<AnyBatch>> slots;
  double seconds_waited = 0;
  std::mutex times_mutex;
  StageClock total_times;
  Prefetcher prefetcher;  // last, so that its threads stop before the other members are destroyed
};

MILLRACE_API BatchSource::BatchSource(const AnyDatastore& data, const LoaderOptions& options)
    : state_(new State(data, options)) {}

MILLRACE_API BatchSource::~BatchSource() = default;

MILLRACE_HOT_API void BatchSource::start_epoch(Index number, Index first_batch) {
  check_option(number >= 0, "the epoch", number, "at least 0");
  check_option(first_batch >= 0, "the first batch", first_batch, "at least 0");
  state_->prefetcher.cancel();
  state_->reader->start(number);
  state_->prefetcher.start({first_batch, batches_per_epoch().value_or(std::numeric_limits<Index>::max())});
}

MILLRACE_HOT_API const AnyBatch* BatchSource::next() {
  const Stopwatch waiting;
  const std::optional<std::size_t> slot = state_->prefetcher.next();
  state_->seconds_waited += waiting.seconds();
  return slot ? state_->slots[*slot].get() : nullptr;
}

MILLRACE_API void BatchSource::set_seed(Seed seed) {
  state_->prefetcher.cancel();
  state_->options.seed = seed;
}

MILLRACE_API void BatchSource::set_shard(const Shard& shard) {
  check_shard(shard);
  state_->prefetcher.cancel();
  state_->options.shard = shard;
}

MILLRACE_HOT_API const AnyDatastore& BatchSource::datastore() const { return state_->data; }
MILLRACE_HOT_API const LoaderOptions& BatchSource::options() const { return state_->options; }
MILLRACE_HOT_API std::optional<Index> BatchSource::batches_per_epoch() const { return state_->reader->count(); }
MILLRACE_HOT_API int BatchSource::threads() const { return *state_->options.threads; }
MILLRACE_HOT_API double BatchSource::seconds_waited() const { return state_->seconds_waited; }

MILLRACE_API LoadingTimes BatchSource::times() const {
  const std::lock_guard lock(state_->times_mutex);
  return state_->total_times.times();
}

}  // namespace millrace::detail
