#pragma once

#include <algorithm>
#include <cstring>
#include <millrace/train/windows.hpp>

namespace millrace::detail {

MILLRACE_API void BatchWindows::start(const AnyBatch& batch) {
  batch_ = &batch;
  windows_cut_ = 0;
  places_.clear();
  const AnyViews inputs = batch.inputs();
  const AnyViews targets = batch.targets();
  const auto is_longer = [&](std::size_t a, std::size_t b) {
    return inputs[0].length_of(to_index(a)) > inputs[0].length_of(to_index(b));
  };
  for (std::size_t place = 0; place < batch.indices().size(); ++place) {
    for (const AnyViews* side : {&inputs, &targets}) {
      for (const AnyView& part : *side) {
        if (may_be_sequence(part.shape.unstacked()) &&
            part.length_of(to_index(place)) == inputs[0].length_of(to_index(place)))
          continue;
        fail<DataError>(data_.name(batch.indices()[place]), " has ", side == &inputs ? "an input" : "a target",
                        " that is not a sequence as long as its first input, so it cannot be cut into windows; give it "
                        "a value for each step");
      }
    }
    places_.insert(std::upper_bound(places_.begin(), places_.end(), place, is_longer), place);
  }
}

MILLRACE_HOT_API const AnyBatch& BatchWindows::next() {
  const BatchRef window = window_->ref();
  const AnyViews inputs = batch_->inputs();
  const AnyViews targets = batch_->targets();
  const Index first = steps_ * windows_cut_++;
  window.indices->clear();
  for (const std::size_t place : places_) {
    if (inputs[0].length_of(to_index(place)) > first) window.indices->push_back(batch_->indices()[place]);
  }
  const Index samples = std::ssize(*window.indices);
  if (samples == 0) return *window_;
  const Interval steps{first, first + std::min(steps_, inputs[0].shape[1])};
  for (std::size_t k = 0; k < inputs.size(); ++k) cut(inputs[k], window.inputs[k], steps, samples);
  for (std::size_t k = 0; k < targets.size(); ++k) cut(targets[k], window.targets[k], steps, samples);
  return *window_;
}

MILLRACE_HOT_API void BatchWindows::cut(const AnyView& from, const BatchRef::Part& to, Interval steps,
                                        Index samples) const {
  Shape shape = from.shape;
  shape[0] = samples;
  shape[1] = steps.size();
  to.tensor->resize(shape, to.element_size);
  std::memset(to.tensor->data(), 0, to.tensor->size() * to.element_size);
  const Index channels = shape.unstacked().unstacked().elements();
  for (Index i = 0; i < samples; ++i) {
    const AnyView sequence = from.unpadded(to_index(places_[to_size(i)]));
    const Index length = std::min(steps.end, sequence.shape[1]) - steps.begin;
    to.tensor->lengths().push_back(static_cast<Length>(length));
    std::memcpy(static_cast<std::byte*>(to.tensor->data()) + to_size(i * steps.size() * channels) * to.element_size,
                sequence.address_of(steps.begin * channels), to_size(length * channels) * to.element_size);
  }
}

MILLRACE_API void require_trainable_in_windows(const AnyModel& model) {
  require_causal_state(model.lowered(), model.layers(), Pieces::windows);
  for (const Shape& output : model.output_shapes()) {
    if (output.rank() != 2)
      fail("a run with a window needs an output for each step, but the network gives ", output, "; leave out LastStep");
  }
}

}  // namespace millrace::detail
