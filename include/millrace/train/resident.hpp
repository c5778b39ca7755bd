#pragma once

#include <functional>
#include <millrace/backend/buffer.hpp>
#include <millrace/train/descent.hpp>
#include <span>

// Training on data that stays in a device's memory.
namespace millrace::detail {

template <class T>
struct GatherRows {
  const T* all;
  const std::size_t* rows;
  Index row_size;
  T* gathered;

  MILLRACE_PORTABLE void operator()(Index i) const {
    gathered[i] = all[static_cast<Index>(rows[i / row_size]) * row_size + i % row_size];
  }
};

/// The inputs or the targets of a whole datastore, on a device.
template <class T, Backend B>
class ResidentRows {
 public:
  ResidentRows(const B& backend, std::size_t count)
      : backend_(backend), count_(count), all_(backend), batch_(backend) {}

  void append(std::span<const T> values, const Shape& batch) {
    if (filled_ == 0) row_ = batch.unstacked();
    if (batch.unstacked() != row_) {
      fail<ShapeError>("keep_on_device needs samples of one shape, but there are ", row_, " and ", batch.unstacked());
    }
    backend_.upload(all_.reserve(to_index(count_) * row_.elements()) + filled_, values.data(), values.size_bytes());
    filled_ += values.size();
  }

  /// `rows` is on the device.
  DeviceView<T> gather(const std::size_t* rows, Index count) {
    const Index size = count * row_.elements();
    backend_.for_each_index(size, GatherRows<T>{all_.data(), rows, row_.elements(), batch_.reserve(size)});
    return {batch_.data(), row_.stacked(count)};
  }

 private:
  B backend_;
  std::size_t count_;
  Shape row_;
  std::size_t filled_ = 0;
  Buffer<T, B> all_;
  Buffer<T, B> batch_;
};

/// Stands for a datastore in a loader, which then deals out its indices in the usual order.
struct BareIndices {
  std::size_t count;

  std::size_t size() const { return count; }
  static Sample<bool, bool> read(std::size_t /*index*/) { return {}; }
};

template <class Model, class D, class Loss, class Rule>
class ResidentDescent : BareIndices, public Descent<Model, D, Loss, Rule, BareIndices> {
  using B = typename Model::BackendType;

 public:
  ResidentDescent(Model& trained, const D& source, const Loss& loss, const Rule& rule, const TrainOptions& training,
                  const LoaderOptions& loading)
      : BareIndices{static_cast<std::size_t>(source.size())},
        Descent<Model, D, Loss, Rule, BareIndices>(trained, source, *this, loss, rule, training,
                                                   on_this_thread(loading)),
        inputs_(trained.backend(), count),
        targets_(trained.backend(), count),
        rows_(trained.backend()) {
    Loader reader(std::cref(source), {.batch_size = loading.batch_size,
                                      .shuffle = Shuffle::never,
                                      .threads = loading.threads,
                                      .class_names = loading.class_names});
    for (const auto& read : reader.epoch(0)) {
      naming_samples(source, read, [&] {
        if (read.indices[0] == 0) trained.build(read.inputs.shape().unstacked());
        inputs_.append(read.inputs, read.inputs.shape());
        const Shape output = trained.output_shape().stacked(to_index(read.size()));
        targets_.append(this->trainer.criterion().checked(output, read.targets), read.targets.shape());
      });
    }
  }

 private:
  static LoaderOptions on_this_thread(LoaderOptions loading) {
    loading.threads = 0;
    return loading;
  }

  void submit_batch(double rate_factor) override {
    const std::size_t* rows = rows_.assign(this->batch->indices);
    const Index samples = to_index(this->batch->size());
    this->trainer.submit(inputs_.gather(rows, samples), targets_.gather(rows, samples), rate_factor);
  }

  ResidentRows<ElementOf<decltype(ItemOf<D>::input)>, B> inputs_;
  ResidentRows<typename Criterion<Model, Loss>::Target, B> targets_;
  Buffer<std::size_t, B> rows_;
};

}  // namespace millrace::detail
