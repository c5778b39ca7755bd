#pragma once

#include <algorithm>
#include <cstring>
#include <millrace/core/linkage.hpp>
#include <millrace/data/collator.hpp>

namespace millrace::detail {

MILLRACE_HOT_API Collator::Collator(const BatchRef& batch, Index capacity) : batch_(batch), capacity_(capacity) {
  batch.indices->clear();
  for (const auto* side : {&batch.inputs, &batch.targets}) {
    for (const BatchRef::Part& part : *side) part.tensor->resize({0}, part.element_size);
  }
}

MILLRACE_HOT_API void Collator::add(std::size_t index, const SampleRef& sample, const ReadContext& context,
                                    SampleNamer name) {
  context.finished("reading");
  batch_.indices->push_back(index);
  const auto stack_side = [&](const Parts<BatchRef::Part>& to, const Parts<SampleRef::Part>& from, const char* alone,
                              const char* numbered) {
    for (std::size_t k = 0; k < to.size(); ++k) {
      stack(to[k], from[k], [&] { return to.size() == 1 ? std::string(alone) : text(numbered, k); }, name);
      if (from[k].tensor != nullptr && context.recycler != nullptr) context.recycler->give(from[k].tensor->release());
    }
  };
  stack_side(batch_.inputs, sample.inputs, "an input", "input ");
  stack_side(batch_.targets, sample.targets, "a target", "target ");
  context.finished("stacking");
}

MILLRACE_HOT_API void Collator::trim() {
  const Index size = to_index(batch_.indices->size());
  if (size == 0 || size == capacity_) return;
  for (const auto* side : {&batch_.inputs, &batch_.targets}) {
    for (const BatchRef::Part& part : *side)
      part.tensor->resize(part.tensor->shape().unstacked().stacked(size), part.element_size);
  }
}

MILLRACE_HOT_API void Collator::stack(const BatchRef::Part& to, const SampleRef::Part& from,
                                      FunctionRef<std::string()> what, SampleNamer name) const {
  static constexpr Shape scalar;
  const Shape& shape = from.tensor != nullptr ? from.tensor->shape() : scalar;
  const std::vector<std::size_t>& indices = *batch_.indices;
  TensorStorage& stacked = *to.tensor;
  if (indices.size() == 1) stacked.resize(shape.stacked(capacity_), to.element_size);
  if (!std::equal(shape.begin(), shape.end(), stacked.shape().begin() + 1, stacked.shape().end())) {
    fail<DataError>(
        name(indices.back()), " has ", what(), " of shape ", shape, ", but ", name(indices.front()),
        " in the same batch has ", stacked.shape().unstacked(),
        shape.rank() < 2 ? "; bring them to one size" : "; bring them to one size, as with resize or random_crop",
        ", or use a batch size of 1");
  }
  const std::size_t bytes = (from.tensor != nullptr ? from.tensor->size() : 1) * to.element_size;
  if (bytes > 0)
    std::memcpy(static_cast<std::byte*>(stacked.data()) + (indices.size() - 1) * bytes, from.values, bytes);
}

}  // namespace millrace::detail
