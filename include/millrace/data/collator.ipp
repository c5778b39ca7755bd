#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <millrace/core/linkage.hpp>
#include <millrace/data/collator.hpp>

namespace millrace::detail {

MILLRACE_API void refuse_empty_sequence(const std::string& sample) {
  fail<DataError>(sample, " is an empty sequence; leave it out, as without_bad(check_datastore(data)) does");
}

inline Index bucket_for(Index length, Index buckets) {
  if (buckets == 0) return length;
  const Index octave = to_index(std::bit_floor(to_size(length)));
  return std::min(octave + round_up(length - octave, divide_up(octave, buckets)), 2 * octave);
}

MILLRACE_HOT_API Index PaddingRule::padded_length(Index length) const {
  const Index bucket = bucket_for(length, buckets);
  const auto known = std::lower_bound(longest.begin(), longest.end(), length);
  return known != longest.end() && *known <= bucket ? *known : bucket;
}

MILLRACE_API void PaddingRule::fit_buckets(std::span<const Length> lengths) {
  for (const Length length : lengths) {
    const auto next = std::lower_bound(longest.begin(), longest.end(), length);
    const auto shares_bucket = [&](Length other) { return bucket_for(other, buckets) == bucket_for(length, buckets); };
    if (next != longest.end() && shares_bucket(*next)) continue;
    if (next != longest.begin() && shares_bucket(next[-1])) {
      next[-1] = length;
    } else {
      longest.insert(next, length);
    }
  }
}

MILLRACE_HOT_API Collator::Collator(const BatchRef& batch, Index capacity, const PaddingRule* padding)
    : batch_(batch), capacity_(capacity), padding_(padding) {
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
      const bool always_pads = padding_ != nullptr && &to == &batch_.inputs && padding_->always[k];
      stack(to[k], from[k], always_pads, [&] { return to.size() == 1 ? std::string(alone) : text(numbered, k); }, name);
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
    for (const BatchRef::Part& part : *side) part.tensor->keep_first(size);
  }
}

MILLRACE_HOT_API void Collator::stack(const BatchRef::Part& to, const SampleRef::Part& from, bool always_pads,
                                      FunctionRef<std::string()> what, SampleNamer name) const {
  static constexpr Shape scalar;
  const Shape& shape = from.tensor != nullptr ? from.tensor->shape() : scalar;
  const std::vector<std::size_t>& indices = *batch_.indices;
  TensorStorage& stacked = *to.tensor;
  if (indices.size() == 1) stacked.resize(shape.stacked(capacity_), to.element_size);
  const bool fits = std::equal(shape.begin(), shape.end(), stacked.shape().begin() + 1, stacked.shape().end());
  if (!fits || always_pads || !stacked.lengths().empty()) {
    Shape first = stacked.shape().unstacked();
    if (padding_ != nullptr && pad_together(shape, first)) return pad(to, *from.tensor, name);
    if (!stacked.lengths().empty()) first[0] = stacked.lengths()[0];
    if (padding_ != nullptr && shape == Shape{0}) refuse_empty_sequence(name(indices.back()));
    const char* cure = shape.rank() < 2
                           ? "; bring them to one size, or use a batch size of 1"
                           : "; bring them to one size, as with resize or random_crop, or use a batch size of 1";
    if (padding_ != nullptr && shape.rank() == 2 && first.rank() == 2)
      cure = "; sequences may differ in length, but need the same channels, which come last";
    if (!fits)
      fail<MixedShapesError>(name(indices.back()), " has ", what(), " of shape ", shape, ", but ",
                             name(indices.front()), " in the same batch has ", first, cure);
  }
  const std::size_t bytes = (from.tensor != nullptr ? from.tensor->size() : 1) * to.element_size;
  if (bytes > 0)
    std::memcpy(static_cast<std::byte*>(stacked.data()) + (indices.size() - 1) * bytes, from.values, bytes);
}

MILLRACE_HOT_API void Collator::pad(const BatchRef::Part& to, const TensorStorage& sequence, SampleNamer name) const {
  const std::vector<std::size_t>& indices = *batch_.indices;
  TensorStorage& stacked = *to.tensor;
  const Index place = std::ssize(indices) - 1;
  const Index length = sequence.shape()[0];
  if (stacked.size() == 0 || sequence.size() == 0)
    refuse_empty_sequence(name(sequence.size() == 0 ? indices.back() : indices.front()));

  std::vector<Length>& lengths = stacked.lengths();
  lengths.reserve(to_size(capacity_));
  // Earlier samples may have needed no padding.
  lengths.resize(to_size(place), static_cast<Length>(stacked.shape()[1]));
  lengths.push_back(static_cast<Length>(length));
  const Index steps = padding_->padded_length(std::max(length, stacked.shape()[1]));
  if (steps > stacked.shape()[1]) stacked.pad_to(steps, place, to.element_size);

  const std::size_t padded_bytes = stacked.size() / to_size(capacity_) * to.element_size;
  const std::size_t bytes = sequence.size() * to.element_size;
  std::byte* const row = static_cast<std::byte*>(stacked.data()) + to_size(place) * padded_bytes;
  std::memcpy(row, sequence.data(), bytes);
  std::memset(row + bytes, 0, padded_bytes - bytes);
}

}  // namespace millrace::detail
