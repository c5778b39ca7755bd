#pragma once

#include <cstddef>
#include <cstdint>
#include <millrace/data/batch_source.hpp>
#include <millrace/data/on_device/device_chain.hpp>
#include <millrace/engine/table_limits.hpp>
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

/// One input or one target of a whole datastore, on a device.
template <Backend B>
class ResidentRows {
 public:
  ResidentRows(const B& backend, std::size_t count) : backend_(backend), count_(count), batch_(backend) {}

  void append(const AnyView& batch) {
    if (batch.lengths != nullptr) {
      fail<ShapeError>(
          "keep_on_device needs samples of one shape, but these are sequences of different lengths; crop them, or "
          "leave it out");
    }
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
               const InputScalers<T, B>& scalers, std::size_t targets)
      : indices_(data), stored_(std::move(stored)), chain_(std::move(chain)), scalers_(scalers), rows_(backend) {
    while (inputs_.size() < scalers.size()) inputs_.emplace_back(backend, *stored_->size());
    while (targets_.size() < targets) targets_.emplace_back(backend, *stored_->size());
  }

  const AnyDatastore& loaded() const override { return indices_; }
  bool holds_samples() const override { return true; }

  void start(const ModelCore<T, B>& model, AnyCriterion<T, B>& criterion, const LoaderOptions& loading) override {
    BatchSource reader(*stored_, {.batch_size = loading.batch_size,
                                  .shuffle = Shuffle::never,
                                  .threads = loading.threads,
                                  .class_names = loading.class_names});
    reader.start_epoch(0);
    while (const AnyBatch* read = reader.next()) {
      naming_samples(*stored_, *read, [&] {
        check_ids(model.lowered(), model.layers(), read->inputs());
        for (std::size_t k = 0; k < inputs_.size(); ++k) inputs_[k].append(read->inputs()[k]);
        for (std::size_t k = 0; k < targets_.size(); ++k) {
          const Shape outputs = model.output_shape(criterion.first_output_of(k)).stacked(std::ssize(read->indices()));
          naming_target(k, targets_.size(),
                        [&] { targets_[k].append(criterion.part(k).convert(outputs, read->targets()[k])); });
        }
      });
    }
  }

  StepBatch<T, B> prepare(const AnyBatch& batch, const ReadContext& context) override {
    host_rows_.clear();
    for (const std::size_t index : batch.indices())
      host_rows_.push_back(chain_.origin_of({context.seed, context.epoch, index}).index);
    rows_.assign(host_rows_);
    StepBatch<T, B> step{{{}, scalers_}, {}, this};
    for (ResidentRows<B>& input : inputs_) step.inputs.values.push_back(input.batch_of(std::ssize(host_rows_)));
    for (ResidentRows<B>& target : targets_) step.targets.push_back(target.batch_of(std::ssize(host_rows_)));
    return step;
  }

  void write_targets() const override {
    for (const ResidentRows<B>& target : targets_) target.gather(rows_.data(), std::ssize(host_rows_));
  }

  void write_inputs(std::size_t input, const InputStage<T, B>& stage, Interval samples,
                    GivenValue<T, B> to) const override {
    const AnyView gathered = inputs_[input].gather(rows_.data() + samples.begin, samples.size());
    scalers_[input](stage, gathered.data, gathered.shape.elements(), to);
  }

 private:
  BareIndices indices_;
  std::unique_ptr<AnyIndexed> stored_;
  DeviceChain chain_;
  InputScalers<T, B> scalers_;
  std::vector<ResidentRows<B>> inputs_;
  std::vector<ResidentRows<B>> targets_;
  std::vector<std::size_t> host_rows_;
  Buffer<std::size_t, B> rows_;
};

}  // namespace millrace::detail
