#pragma once

#include <cstddef>
#include <cstdint>
#include <millrace/data/erased_datastore.hpp>
#include <millrace/train/gradient_stepper.hpp>
#include <utility>

// Training on data that stays in a device's memory.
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
  ResidentRows(const B& backend, std::size_t count)
      : backend_(backend), count_(count), all_(backend), batch_(backend) {}

  void append(const AnyView& batch) {
    if (filled_ == 0) row_ = {nullptr, batch.shape.unstacked(), batch.element, true};
    if (batch.shape.unstacked() != row_.shape) {
      fail<ShapeError>("keep_on_device needs samples of one shape, but there are ", row_.shape, " and ",
                       batch.shape.unstacked());
    }
    backend_.upload(all_.reserve(to_index(count_ * row_.bytes())) + filled_, batch.data, batch.bytes());
    filled_ += batch.bytes();
  }

  /// `rows` is on the device.
  AnyView gather(const std::size_t* rows, Index count) {
    batch_.reserve(count * to_index(row_.bytes()));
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
    backend_.for_each_index(count * words, GatherRows<Word>{reinterpret_cast<const Word*>(all_.data()), rows, words,
                                                            reinterpret_cast<Word*>(batch_.data())});
  }

  B backend_;
  std::size_t count_;
  AnyView row_;             // the shape and the type of one sample
  std::size_t filled_ = 0;  // in bytes
  Buffer<std::byte, B> all_;
  Buffer<std::byte, B> batch_;
};

/// Stands for a datastore in a loader, which then deals out the datastore's indices in the usual order. It is a
/// template so that only programs with a device compile its loader.
template <Backend B>
struct BareIndices {
  std::size_t count;

  std::size_t size() const { return count; }
  static Sample<bool, bool> read(std::size_t /*index*/) { return {}; }
};

/// A base of `ResidentStepper`, because it must exist before the loader does.
template <Backend B>
struct IndexSource {
  explicit IndexSource(std::size_t count) : indices{count}, erased(indices) {}

  BareIndices<B> indices;
  ErasedIndexed<BareIndices<B>> erased;
};

template <class T, Backend B>
class ResidentStepper final : IndexSource<B>, public GradientStepper<T, B> {
 public:
  ResidentStepper(GradientTask<T, B> task, const LoaderOptions& loading)
      : IndexSource<B>(*task.data.size()),
        GradientStepper<T, B>(std::move(task), this->erased, on_this_thread(loading)),
        inputs_(this->trainer.model().backend(), this->indices.count),
        targets_(this->trainer.model().backend(), this->indices.count),
        rows_(this->trainer.model().backend()) {
    BatchSource reader(this->data, {.batch_size = loading.batch_size,
                                    .shuffle = Shuffle::never,
                                    .threads = loading.threads,
                                    .class_names = loading.class_names});
    reader.start_epoch(0);
    while (const AnyBatch* read = reader.next()) naming_samples(this->data, *read, [&] { upload(*read); });
  }

 private:
  static LoaderOptions on_this_thread(LoaderOptions loading) {
    loading.threads = 0;
    return loading;
  }

  void upload(const AnyBatch& read) {
    ModelCore<T, B>& model = this->trainer.model();
    if (read.indices()[0] == 0) {
      model.build(read.inputs().shape.unstacked());
      model.input_type().check(read.inputs(), model.options().scaling, true);
      check_target_scale(model, read, this->trainer.criterion().rules());
    }
    inputs_.append(read.inputs());
    const Shape output = model.output_shape().stacked(std::ssize(read.indices()));
    targets_.append(this->trainer.criterion().convert(output, read.targets()));
  }

  void submit_batch(double rate_factor) override {
    const std::size_t* rows = rows_.assign(this->batch->indices());
    const Index samples = std::ssize(this->batch->indices());
    this->trainer.submit_batch({inputs_.gather(rows, samples), this->scale, targets_.gather(rows, samples)},
                               rate_factor);
  }

  ResidentRows<B> inputs_;
  ResidentRows<B> targets_;
  Buffer<std::size_t, B> rows_;
};

}  // namespace millrace::detail
