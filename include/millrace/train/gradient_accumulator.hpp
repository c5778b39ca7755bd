#pragma once

#include <algorithm>
#include <millrace/train/feeds/device_feed.hpp>

namespace millrace::detail {

/// Works out a batch's gradient as the sum of the gradients of its parts. Each sample keeps its weight and its dropout,
/// so the result differs from the whole batch's only where a batch norm or a loss measures over a part.
template <class T, Backend B>
class GradientAccumulator {
 public:
  GradientAccumulator(const B& backend, Index parts) : parts_(parts), total_(backend) {
    check_option(parts > 0, "the accumulation", parts, "positive");
  }

  Index parts() const { return parts_; }

  /// The batch's loss, in the backend's memory.
  LossTotal* total() { return total_.reserve(1); }

  /// Leaves the gradient of the loss's sum in the model. The criterion must have been told to `use_sum`.
  void accumulate(ModelCore<T, B>& model, AnyCriterion<T, B>& criterion, const StepBatch<T, B>& batch) {
    const Index size = batch.inputs.size();
    for (const AnyViews* side : {&batch.inputs.values, &batch.targets}) {
      for (const AnyView& part : *side) {
        if (size == 0 || part.shape[0] != size)
          fail<ShapeError>("a batch has ", size, " inputs and ", part.shape[0],
                           side == &batch.targets ? " targets" : " further inputs");
      }
    }
    batch.write_targets();
    if (criterion.size() > 1) {
      if (batch.inputs.segment == Segment::whole) model.accept(batch.inputs.values, Mode::training);
      DeviceViews<T> outputs;
      for (const Shape& shape : model.output_shapes())
        outputs.push_back({nullptr, shape.stacked(size), model.output_lengths(outputs.size())});
      criterion.preview(outputs, batch.targets, model.draw_position().peers);
    }
    const DrawPosition start = model.draw_position();
    for (Index part = 0; part < std::min(parts_, size); ++part) {
      const Interval samples = even_share(size, part, parts_);
      model.draw_position() = {start.step, start.first_sample + samples.begin, start.peers};
      const DeviceViews<T> outputs = batch.forward(model, samples);
      model.draw_position().first_sample = start.first_sample;
      try {
        model.run_backward(criterion.compare_all(outputs, samples_of(batch.targets, samples)),
                           {.accumulate = part > 0});
      } catch (const TargetError& error) {
        throw TargetError(error.position() + to_size(samples.begin), std::string(error.cause()));
      }
      model.backend().for_each_index(1, AddLoss{criterion.total_on_device(), total(), part == 0});
    }
  }

  /// Turns the gradient of the sum into the gradient of the mean.
  void divide(const Parameters<T, B>& parameters) {
    parameters.backend().template for_each<T>(Grid::flat(parameters.table().values_size()),
                                              DivideByWeight<T>{total(), parameters.gradients()});
  }

 private:
  Index parts_;
  Buffer<LossTotal, B> total_;
};

}  // namespace millrace::detail
