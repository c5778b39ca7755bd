#pragma once

#include <algorithm>
#include <millrace/core/recycler.hpp>
#include <millrace/nn/losses/criterion.hpp>
#include <millrace/nn/model.hpp>

namespace millrace::detail {

struct AddLoss {
  const LossTotal* part;
  LossTotal* total;
  bool is_first;

  MILLRACE_PORTABLE void operator()(Index /*only*/) const {
    *total = is_first ? *part : LossTotal{total->sum + part->sum, total->weight + part->weight};
  }
};

template <class T>
DeviceView<T> samples_of(const DeviceView<T>& batch, Interval samples, Recycler& /*recycler*/) {
  const Shape sample = batch.shape.unstacked();
  return {batch.data + samples.begin * sample.elements(), sample.stacked(samples.size())};
}

template <class T>
Tensor<T> samples_of(const Tensor<T>& batch, Interval samples, Recycler& recycler) {
  const DeviceView<T> view = samples_of(DeviceView<T>{batch.data(), batch.shape()}, samples, recycler);
  Tensor<T> part = recycler.take<T>(view.shape);
  std::copy_n(view.data, part.size(), part.data());
  return part;
}

/// A batch's gradient as the sum of its parts'. It is the whole batch's, but for what a batch norm or a loss
/// measures over a part: each sample has its own weight in it, and its own dropout.
template <Backend B>
class BatchParts {
 public:
  BatchParts(const B& backend, Index count) : count_(count), total_(backend) {
    check_option(count > 0, "the accumulation", count, "positive");
  }

  Index count() const { return count_; }

  /// The batch's loss, on the device.
  LossTotal* total() { return total_.reserve(1); }

  /// Leaves the gradient of the loss's sum, which `criterion` must give too.
  template <class Model>
  void add_up(Model& model, auto& criterion, const auto& inputs, const auto& targets) {
    const Index size = count_of(inputs);
    if (size == 0 || count_of(targets) != size)
      fail<ShapeError>("a batch has ", size, " inputs and ", count_of(targets), " targets");
    const DrawPosition start = model.draw_position();
    for (Index part = 0; part < std::min(count_, size); ++part) {
      const Interval samples = even_share(size, part, count_);
      auto own_inputs = samples_of(inputs, samples, recycler_);
      auto own_targets = samples_of(targets, samples, recycler_);
      model.draw_position() = {start.step, start.first_sample + samples.begin, start.peers};
      const auto output = model.forward(own_inputs, Mode::training);
      model.draw_position().first_sample = start.first_sample;
      try {
        model.backward(criterion(output, own_targets), {.accumulate = part > 0});
      } catch (const TargetError& error) {
        throw TargetError(error.position() + to_size(samples.begin), std::string(error.cause()));
      }
      model.backend().for_each_index(1, AddLoss{criterion.total_on_device(), total(), part == 0});
      if constexpr (is_tensor<decltype(own_inputs)>) give_to(&recycler_, own_inputs);
      if constexpr (is_tensor<decltype(own_targets)>) give_to(&recycler_, own_targets);
    }
  }

  /// Makes it the gradient of the mean.
  template <class T>
  void divide(const Parameters<T, B>& parameters) {
    parameters.backend().template for_each<T>(Grid::flat(parameters.table().values_size()),
                                              DivideByWeight<T>{total(), parameters.gradients()});
  }

 private:
  template <class Batch>
  static Index count_of(const Batch& batch) {
    if constexpr (is_tensor<Batch>) {
      return batch.shape()[0];
    } else {
      return batch.shape[0];
    }
  }

  Index count_;
  Buffer<LossTotal, B> total_;
  Recycler recycler_;
};

}  // namespace millrace::detail
