#pragma once

#include <cstddef>
#include <millrace/core/function_ref.hpp>
#include <millrace/data/read_context.hpp>
#include <string>
#include <vector>

namespace millrace::detail {

/// A reference to a `Sample` of any type.
struct SampleRef {
  struct Part {
    const void* values;
    TensorStorage* tensor;  ///< null if the part is a single number
  };

  template <class In, class Target>
  explicit SampleRef(Sample<In, Target>& sample) {
    for_each_part(sample.input, [&](auto& part) { inputs.push_back(part_of(part)); });
    for_each_part(sample.target, [&](auto& part) { targets.push_back(part_of(part)); });
  }

  Parts<Part> inputs;
  Parts<Part> targets;

 private:
  template <class Value>
  static Part part_of(Value& value) {
    if constexpr (is_tensor<Value>) {
      return {value.data(), &value.storage()};
    } else {
      return {&value, nullptr};
    }
  }
};

/// A reference to a `Batch` of any element types.
struct BatchRef {
  struct Part {
    TensorStorage* tensor;
    std::size_t element_size;
  };

  Parts<Part> inputs;
  Parts<Part> targets;
  std::vector<std::size_t>* indices;
  Index* first_sample;
};

/// Gives the name of the sample at an index, for error messages.
using SampleNamer = FunctionRef<std::string(std::size_t index)>;

/// The samples of a batch differ in shape, and cannot be padded.
class MixedShapesError : public DataError {
 public:
  using DataError::DataError;
};

/// How a collator pads sequences of different lengths.
struct PaddingRule {
  Index buckets = 0;                      // See `LoaderOptions::length_buckets`.
  std::array<bool, most_parts> always{};  // These inputs are padded to a bucket even if a batch's lengths are equal.

  /// The longest sequence of the datastore in each bucket, in rising order, if that is known. A batch is padded only up
  /// to such a length, because a network may refuse a length that no sample has.
  std::vector<Length> longest{};

  /// The length of a batch whose longest sequence has `length`.
  Index padded_length(Index length) const;

  /// Fills in `longest`.
  void fit_buckets(std::span<const Length> lengths);
};

/// Refuses a sample that is a sequence with no steps.
[[noreturn]] void refuse_empty_sequence(const std::string& sample);

/// Stacks up to `capacity` samples into a batch, in the memory that the batch has already. The samples must have the
/// batch's element types.
class Collator {
 public:
  /// Empties the batch. Without `padding`, all the samples must have one shape.
  Collator(const BatchRef& batch, Index capacity, const PaddingRule* padding = nullptr);

  /// Copies a sample to the end of the batch, and gives the sample's memory to the context's recycler.
  void add(std::size_t index, const SampleRef& sample, const ReadContext& context, SampleNamer name);

  /// Shrinks the batch to the samples that were added, for a stream that ended before the batch was full.
  void trim();

 private:
  void stack(const BatchRef::Part& to, const SampleRef::Part& from, bool always_pads, FunctionRef<std::string()> what,
             SampleNamer name) const;
  void pad(const BatchRef::Part& to, const TensorStorage& sequence, SampleNamer name) const;

  BatchRef batch_;
  Index capacity_;
  const PaddingRule* padding_;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/collator.ipp>
#endif
