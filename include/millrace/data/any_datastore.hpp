#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <millrace/data/any_batch.hpp>
#include <millrace/data/loader_options.hpp>
#include <optional>
#include <string>
#include <vector>

// What a loader needs of a datastore, as virtual functions. erased_datastore.hpp implements them for any datastore.
namespace millrace::detail {

class AnyIndexed;
class AnyStream;
class Prefetcher;
struct LoaderWorker;

/// Makes the batches of an epoch. batch_readers.hpp has one implementation for each kind of datastore.
class BatchReader {
 public:
  BatchReader() = default;
  BatchReader(const BatchReader&) = delete;
  BatchReader& operator=(const BatchReader&) = delete;
  virtual ~BatchReader() = default;

  /// The number of batches in an epoch, if it is known.
  virtual std::optional<Index> count() const = 0;

  /// Whether it knows that the samples are sequences of different lengths.
  virtual bool groups_lengths() const { return false; }

  /// No `fill` may be running.
  virtual void start(Index epoch) = 0;

  /// Reads batch `number` of the epoch, or returns false if the epoch has no such batch.
  virtual bool fill(Index number, const BatchRef& batch, LoaderWorker& worker, const Prefetcher& prefetcher) = 0;
};

/// `data` and `options` must outlive the result.
std::unique_ptr<BatchReader> batch_reader_for(const AnyIndexed& data, const LoaderOptions& options);
std::unique_ptr<BatchReader> batch_reader_for(const AnyStream& data, const LoaderOptions& options);

/// Receives a sample that was just read. The sample lives only during the call.
using SampleSink = FunctionRef<void(const SampleRef& sample)>;

class AnyDatastore {
 public:
  AnyDatastore() = default;
  AnyDatastore(const AnyDatastore&) = delete;
  AnyDatastore& operator=(const AnyDatastore&) = delete;
  virtual ~AnyDatastore() = default;

  /// The number of samples, which is unknown for a stream.
  virtual std::optional<std::size_t> size() const = 0;
  virtual std::string name(std::size_t index) const = 0;
  virtual std::vector<std::string> class_names() const = 0;

  /// An empty batch of this datastore's element types.
  virtual std::unique_ptr<AnyBatch> make_batch() const = 0;

  /// The overrides stay in their classes. If one were defined in an .ipp file, g++ would compile the batch readers in
  /// every header-only file, whether or not that file loads anything.
  virtual std::unique_ptr<BatchReader> make_batch_reader(const LoaderOptions& options) const = 0;
};

class AnyIndexed : public AnyDatastore {
 public:
  /// Receives what a datastore's own `read_batch` gave: either the stacked tensors, or a count and then each sample.
  struct BatchSink {
    SampleSink stacked;
    FunctionRef<void(std::size_t count)> count;
    SampleSink sample;
  };

  virtual void read(std::size_t index, const ReadContext& context, SampleSink sink) const = 0;
  virtual std::optional<Locality> locality() const = 0;

  /// Whether the datastore has its own `read_batch`. If it has, the loader never calls `read`.
  virtual bool reads_batches() const = 0;
  virtual void read_batch(const std::vector<std::size_t>& indices, const BatchSink& sink) const = 0;

  std::unique_ptr<BatchReader> make_batch_reader(const LoaderOptions& options) const final {
    return batch_reader_for(*this, options);
  }
};

/// One pass over a stream.
class AnyStreamReader {
 public:
  AnyStreamReader() = default;
  AnyStreamReader(const AnyStreamReader&) = delete;
  AnyStreamReader& operator=(const AnyStreamReader&) = delete;
  virtual ~AnyStreamReader() = default;

  /// Passes the next sample to `sink`, or returns false at the end of the stream.
  virtual bool next(SampleSink sink) = 0;
};

class AnyStream : public AnyDatastore {
 public:
  virtual bool is_partitionable() const = 0;

  /// Opens the shard's partition. A `Shuffleable` stream is shuffled if there is a `shuffle_seed`.
  virtual std::unique_ptr<AnyStreamReader> open(const Shard& shard, std::optional<std::uint64_t> shuffle_seed,
                                                const ReadContext& context) const = 0;

  std::optional<std::size_t> size() const final { return std::nullopt; }
  std::unique_ptr<BatchReader> make_batch_reader(const LoaderOptions& options) const final {
    return batch_reader_for(*this, options);
  }
};

}  // namespace millrace::detail
