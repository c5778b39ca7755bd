#pragma once

#include <cstddef>
#include <millrace/core/any_view.hpp>
#include <millrace/data/any_datastore.hpp>
#include <string>
#include <vector>

// These functions put the names of samples into error messages. The model and the loss know only positions in a batch.
namespace millrace::detail {

/// Whether the sample at a position of a batch holds no NaN and no infinity.
bool sample_is_finite(const AnyViews& batch, std::size_t position);

/// Says which samples hold a NaN or an infinity, or else which samples were in the batch.
std::string blame_for_divergence(const AnyDatastore& data, const AnyBatch& batch);

/// Runs `work` on the batch with these indices, and names the sample in an error about a target or a shape.
void naming_samples(SampleNamer name, const std::vector<std::size_t>& indices, FunctionRef<void()> work);

inline void naming_samples(const AnyDatastore& data, const AnyBatch& batch, FunctionRef<void()> work) {
  naming_samples([&](std::size_t index) { return data.name(index); }, batch.indices(), work);
}

template <MiniBatchable D>
void naming_samples(const D& data, const BatchOf<D>& batch, FunctionRef<void()> work) {
  naming_samples([&](std::size_t index) { return sample_name(data, index); }, batch.indices, work);
}

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/evaluation/diagnosis.ipp>
#endif
