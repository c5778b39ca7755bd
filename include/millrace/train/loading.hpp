#pragma once

#include <millrace/data/batch_source.hpp>
#include <millrace/model/any_model.hpp>
#include <millrace/train/run.hpp>
#include <string>

namespace millrace::detail {

/// Checks a run's options, and gives those of its loader. A model that has trained before gets new orders and
/// augmentations. A model without class names takes the datastore's.
LoaderOptions prepare_loading(AnyModel& model, const AnyDatastore& data, const TrainOptions& options);

/// The shapes of the inputs of a datastore's first sample.
Shapes first_input_shapes(const AnyDatastore& data);

/// Says which samples a step diverged on, by reading its whole batch again. A stream may not be able to repeat itself,
/// so of a stream it gives only the position.
std::string blame_by_reading(const AnyDatastore& data, LoaderOptions loading, Index epoch, Index step);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/train/loading.ipp>
#endif
