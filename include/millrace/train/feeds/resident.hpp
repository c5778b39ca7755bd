#pragma once

#include <cstddef>
#include <cstdint>
#include <millrace/data/batch_source.hpp>
#include <millrace/data/on_device/device_chain.hpp>
#include <millrace/evaluation/diagnosis.hpp>
#include <millrace/train/feeds/device_feed.hpp>
#include <millrace/train/feeds/sample_store.hpp>
#include <utility>
#include <vector>

// Training on samples that stay in a device's memory, and are used as they are.
namespace millrace::detail {

template <class Word>
struct GatherRows {
  const Word* all;
  const std::size_t* rows;
  Index row_size;
  Word* gathered;

  MILLRACE_PORTABLE void operator()(Index i) const {
    gathered[i] = all[static_cast<Index>(rows[i / row_size]) * row_size + i % row_size];
  }
};

/// The inputs or the targets of a whole datastore, on a device.
template <Backend B>
class ResidentRows {
 public:
  ResidentRows(const B& backend, std::size_t count) : backend_(backend), count_(count), batch_(backend) {}

  void append(const AnyView& batch) {
    if (filled_ == 0) {
      row_ = {nullptr, batch.shape.unstacked(), batch.element, true};
      all_ = allocate_for_data(backend_, count_ * row_.bytes());
    }
    if (batch.shape.unstacked() != row_.shape) {
      fail<ShapeError>("keep_on_device needs samples of one shape, but there are ", row_.shape, " and ",
                       batch.shape.unstacked());
    }
    backend_.upload(static_cast<std::byte*>(all_.data()) + filled_, batch.data, batch.bytes());
    filled_ += batch.bytes();
  }

  /// Makes room for a batch.
  AnyView batch_of(Index count) {
    return {batch_.reserve(count * to_index(row_.bytes())), row_.shape.stacked(count), row_.element, true};
  }

  /// Writes the batch, from its start on. `rows` is on the device.
  AnyView gather(const std::size_t* rows, Index count) const {
    if (row_.bytes() % sizeof(std::uint32_t) == 0) {
      gather_in<std::uint32_t>(rows, count);
    } else {
      gather_in<std::uint8_t>(rows, count);
    }
    return {batch_.data(), row_.shape.stacked(count), row_.element, true};
  }

 private:
  template <class Word>
  void gather_in(const std::size_t* rows, Index count) const {
    const Index words = to_index(row_.bytes() / sizeof(Word));
    backend_.for_each_index(count * words, GatherRows<Word>{static_cast<const Word*>(all_.data()), rows, words,
                                                            reinterpret_cast<Word*>(batch_.data())});
  }

  B backend_;
  std::size_t count_;
  AnyView row_;             // the shape and the type of one sample
  std::size_t filled_ = 0;  // in bytes
  typename B::Memory all_;
  Buffer<std::byte, B> batch_;
};

/// `chain` only picks among the samples of `stored`, and `data` is the two together.
template <class T, Backend B>
class ResidentFeed final : public DeviceFeed<T, B> {
 public:
  ResidentFeed(const B& backend, const AnyIndexed& data, std::unique_ptr<AnyIndexed> stored, DeviceChain chain,
               InputScaler<T, B> scale)
      : indices_(data),
        stored_(std::move(stored)),
        chain_(std::move(chain)),
        scale_(scale),
        inputs_(backend, *stored_->size()),
        targets_(backend, *stored_->size()),
        rows_(backend) {}

  const AnyDatastore& loaded() const override { return indices_; }
  bool holds_samples() const override { return true; }

  void start(const ModelCore<T, B>& model, CriterionCore<T, B>& criterion, const LoaderOptions& loading) override {
    BatchSource reader(*stored_, {.batch_size = loading.batch_size,
                                  .shuffle = Shuffle::never,
                                  .threads = loading.threads,
                                  .class_names = loading.class_names});
    reader.start_epoch(0);
    while (const AnyBatch* read = reader.next()) {
      naming_samples(*stored_, *read, [&] {
        inputs_.append(read->inputs());
        targets_.append(criterion.convert(model.output_shape().stacked(std::ssize(read->indices())), read->targets()));
      });
    }
  }

  StepBatch<T, B> prepare(const AnyBatch& batch, const ReadContext& context) override {
    host_rows_.clear();
    for (const std::size_t index : batch.indices())
      host_rows_.push_back(chain_.origin_of({context.seed, context.epoch, index}).index);
    rows_.assign(host_rows_);
    return {inputs_.batch_of(std::ssize(host_rows_)), scale_, targets_.batch_of(std::ssize(host_rows_)), this};
  }

  void write_targets() const override { targets_.gather(rows_.data(), std::ssize(host_rows_)); }

  void write_inputs(const InputStage<T, B>& stage, Interval samples, GivenValue<T, B> to) const override {
    const AnyView gathered = inputs_.gather(rows_.data() + samples.begin, samples.size());
    scale_(stage, gathered.data, gathered.shape.elements(), to);
  }

 private:
  BareIndices indices_;
  std::unique_ptr<AnyIndexed> stored_;
  DeviceChain chain_;
  InputScaler<T, B> scale_;
  ResidentRows<B> inputs_;
  ResidentRows<B> targets_;
  std::vector<std::size_t> host_rows_;
  Buffer<std::size_t, B> rows_;
};

}  // namespace millrace::detail
