#pragma once

#include <cstddef>
#include <millrace/data/collator.hpp>
#include <millrace/data/concepts.hpp>
#include <string>
#include <vector>

namespace millrace {

/// Samples stacked along a first axis, in the types in which they are stored. Where the samples have a tuple, `In` or
/// `Target` is a tuple of element types, and the batch has a tuple of tensors. Sequences of different lengths are
/// padded, and their tensor has their `lengths()`.
template <class In, class Target>
struct Batch {
  /// These two are each a `Tensor` whose first axis counts the samples, or a tuple of such tensors.
  detail::TensorsOf<In> inputs;
  detail::TensorsOf<Target> targets;
  std::vector<std::size_t> indices;  ///< each sample's index in the datastore, or its position in a stream
  Index first_sample = 0;            ///< where a shard's share starts in the whole batch

  /// The number of samples, which may be below the batch size at the end of an epoch.
  std::size_t size() const { return indices.size(); }
};

template <class In, class Target>
Batch(Tensor<In>, Tensor<Target>, std::vector<std::size_t> = {}, Index = 0) -> Batch<In, Target>;

/// The type of the batches that a `Loader` makes of a datastore.
template <class D>
using BatchOf = Batch<detail::InputElementOf<D>, detail::TargetElementOf<D>>;

namespace detail {

/// Throws a `DataError` about `sample`, and nests the current exception in the error. Call this only in a `catch`.
[[noreturn]] void rethrow_about(const std::string& sample);

/// `read_item`, where a failure is a `DataError` that names the sample.
template <Indexed D>
ItemOf<D> read_named(const D& data, std::size_t index, const ReadContext& context) {
  try {
    return read_item(data, index, context);
  } catch (...) {
    rethrow_about(sample_name(data, index));
  }
}

template <class In, class Target>
BatchRef batch_ref(Batch<In, Target>& batch) {
  const auto parts_of = [](auto& tensors) {
    Parts<BatchRef::Part> parts;
    for_each_part(tensors, [&]<class T>(Tensor<T>& tensor) { parts.push_back({&tensor.storage(), sizeof(T)}); });
    return parts;
  };
  return {parts_of(batch.inputs), parts_of(batch.targets), &batch.indices, &batch.first_sample};
}

/// A `Collator` for the samples of one datastore.
template <class D>
class BatchFiller {
 public:
  BatchFiller(const D& data, BatchOf<D>& batch, Index capacity) : data_(data), collator_(batch_ref(batch), capacity) {}

  void add(std::size_t index, ItemOf<D>& sample, const ReadContext& context) {
    collator_.add(index, SampleRef(sample), context, [&](std::size_t named) { return sample_name(data_, named); });
  }

 private:
  const D& data_;
  Collator collator_;
};

}  // namespace detail
}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/batch.ipp>
#endif
