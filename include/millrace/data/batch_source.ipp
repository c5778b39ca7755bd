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

/// Reads the samples in a random order, which does not depend on the seed, and gives up if the first ones are alike.
[[gnu::cold]] inline SampleLengths measure_lengths(const AnyIndexed& data, const LoaderOptions& options) {
  constexpr std::size_t enough_alike = 1024;
  SampleLengths found;
  if (!options.group_by_length || options.batch_size == 1 || data.size() < 2U) return found;
  if (data.locality() || data.reads_batches()) return found;  // Such a datastore has its own use for the order.
  BatchSource samples(data, {.batch_size = 1, .shuffle = Shuffle::once, .threads = options.threads, .depth = 16});
  std::vector<std::pair<std::size_t, std::array<Length, most_parts>>> seen;
  bool varies = false;
  samples.start_epoch(0);
  while (const AnyBatch* sample = samples.next()) {
    auto& [index, lengths] = seen.emplace_back();
    index = sample->indices()[0];
    const Shapes shapes = sample_shapes(sample->inputs());
    for (std::size_t k = 0; k < shapes.size(); ++k) {
      lengths[k] = may_be_sequence(shapes[k]) ? static_cast<Length>(shapes[k][0]) : 1;
      if (lengths[k] != seen[0].second[k]) varies = found.input_varies[k] = true;
    }
    if (!varies && seen.size() == std::min(enough_alike, *data.size())) return found;
  }
  found.of_samples.resize(seen.size());
  for (const auto& [index, lengths] : seen) {
    for (std::size_t k = 0; k < most_parts; ++k) {
      if (!found.input_varies[k]) continue;
      if (lengths[k] == 0) refuse_empty_sequence(data.name(index));
      found.of_samples[index] = std::max(found.of_samples[index], lengths[k]);
    }
  }
  return found;
}

MILLRACE_API std::unique_ptr<BatchReader> batch_reader_for(const AnyIndexed& data, const LoaderOptions& options) {
  return std::unique_ptr<BatchReader>(new IndexedBatchReader(data, options, measure_lengths(data, options)));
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

MILLRACE_HOT_API const LoaderOptions& BatchSource::options() const { return state_->options; }
MILLRACE_HOT_API std::optional<Index> BatchSource::batches_per_epoch() const { return state_->reader->count(); }
MILLRACE_API bool BatchSource::groups_lengths() const { return state_->reader->groups_lengths(); }
MILLRACE_HOT_API int BatchSource::threads() const { return *state_->options.threads; }
MILLRACE_HOT_API double BatchSource::seconds_waited() const { return state_->seconds_waited; }

MILLRACE_API LoadingTimes BatchSource::times() const {
  const std::lock_guard lock(state_->times_mutex);
  return state_->total_times.times();
}

}  // namespace millrace::detail
