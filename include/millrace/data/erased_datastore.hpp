#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <millrace/data/batch_source.hpp>
#include <millrace/data/views/adaptor.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// The only code of a loader that is compiled for each datastore.
namespace millrace::detail {

/// The functions that indexed datastores and streams have in common. The datastore must outlive this object.
template <class D, class Interface>
class ErasedDatastore : public Interface {
 public:
  explicit ErasedDatastore(const D& data) : data_(data) {}

  std::string name(std::size_t index) const final { return sample_name(data_, index); }
  std::vector<std::string> class_names() const final { return class_names_of(data_); }
  std::unique_ptr<AnyBatch> make_batch() const final { return std::unique_ptr<AnyBatch>(new ErasedBatch<BatchOf<D>>); }

 protected:
  const D& data() const { return data_; }

 private:
  const D& data_;
};

template <Indexed D>
class ErasedIndexed final : public ErasedDatastore<D, AnyIndexed> {
  static constexpr bool has_read_batch =
      requires(const D& data, std::vector<std::size_t>& indices) { data.read_batch(indices); };

 public:
  using ErasedDatastore<D, AnyIndexed>::ErasedDatastore;

  std::optional<std::size_t> size() const override { return static_cast<std::size_t>(this->data().size()); }

  void read([[maybe_unused]] std::size_t index, [[maybe_unused]] const ReadContext& context,
            [[maybe_unused]] SampleSink sink) const override {
    if constexpr (!has_read_batch) {
      ItemOf<D> sample = read_item(this->data(), index, context);
      sink(SampleRef(sample));
    }
  }

  std::optional<Locality> locality() const override {
    if constexpr (requires { this->data().locality(); }) {
      const auto [run, runs_mixed] = this->data().locality();
      return Locality{static_cast<std::size_t>(run), static_cast<std::size_t>(runs_mixed)};
    } else {
      return std::nullopt;
    }
  }

  bool reads_batches() const override { return has_read_batch; }

  void read_batch([[maybe_unused]] const std::vector<std::size_t>& indices,
                  [[maybe_unused]] const AnyIndexed::BatchSink& sink) const override {
    if constexpr (has_read_batch) {
      auto samples = this->data().read_batch(indices);
      // The sink erases the element types, so the typed references below check them.
      if constexpr (is_sample<decltype(samples)>) {
        Sample<decltype(BatchOf<D>::inputs), decltype(BatchOf<D>::targets)>& stacked = samples;
        sink.stacked(SampleRef(stacked));
      } else {
        sink.count(samples.size());
        for (std::size_t i = 0; i < indices.size(); ++i) {
          ItemOf<D>& sample = samples[i];
          sink.sample(SampleRef(sample));
        }
      }
    }
  }
};

/// Reads `Item`s from a stream, and keeps the stream alive. `parent` is the stream that a shuffled one was made from.
template <class Item, class S>
class ErasedStreamReader final : public AnyStreamReader {
 public:
  ErasedStreamReader(std::shared_ptr<const void> parent, Held<S> stream, const ReadContext& context)
      : parent_(std::move(parent)), stream_(std::move(stream)), reader_(open_stream(*stream_, context)) {}

  bool next(SampleSink sink) override {
    std::optional<Item> sample = reader_.next();
    if (sample) sink(SampleRef(*sample));
    return sample.has_value();
  }

 private:
  std::shared_ptr<const void> parent_;
  Held<S> stream_;
  ReaderOf<S> reader_;
};

template <Stream D>
class ErasedStream final : public ErasedDatastore<D, AnyStream> {
 public:
  using ErasedDatastore<D, AnyStream>::ErasedDatastore;

  bool is_partitionable() const override { return Partitionable<D>; }

  std::unique_ptr<AnyStreamReader> open([[maybe_unused]] const Shard& shard, std::optional<std::uint64_t> shuffle_seed,
                                        const ReadContext& context) const override {
    if constexpr (Partitionable<D>) {
      if (shard.count > 1)
        return open_shuffled(hold(this->data().partition(to_size(shard.index), to_size(shard.count))), shuffle_seed,
                             context);
    }
    return open_shuffled(hold(std::cref(this->data())), shuffle_seed, context);
  }

 private:
  template <class S>
  static std::unique_ptr<AnyStreamReader> open_shuffled(const Held<S>& stream,
                                                        [[maybe_unused]] std::optional<std::uint64_t> seed,
                                                        const ReadContext& context) {
    if constexpr (Shuffleable<S>) {
      if (seed) return reader_of(stream, hold(stream->shuffled(*seed)), context);
    }
    return reader_of(nullptr, stream, context);
  }

  template <class S>
  static std::unique_ptr<AnyStreamReader> reader_of(std::shared_ptr<const void> parent, Held<S> stream,
                                                    const ReadContext& context) {
    return std::unique_ptr<AnyStreamReader>(
        new ErasedStreamReader<ItemOf<D>, S>(std::move(parent), std::move(stream), context));
  }
};

template <Indexed D>
ErasedIndexed<D> erase_datastore(const D& data);
template <Stream D>
ErasedStream<D> erase_datastore(const D& data);

/// The `AnyDatastore` for a `D`. Construct it from a datastore that outlives it.
template <class D>
using Erased = decltype(erase_datastore(std::declval<const D&>()));

}  // namespace millrace::detail
