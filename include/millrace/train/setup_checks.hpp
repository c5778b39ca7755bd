#pragma once

#include <millrace/model/any_model.hpp>
#include <millrace/nn/losses/targets.hpp>

// Warnings about runs that would train without an error, and give a useless model. The model must be built.
namespace millrace::detail {

/// Warns if batch norms get one sample at a time.
void check_batch_norms(const AnyModel& model, Index samples_per_pass);

/// Warns if the inputs are divided by their type's maximum, while targets of the same kind are not.
void check_target_scale(const AnyModel& model, std::size_t output, const AnyView& inputs, const AnyView& targets,
                        const TargetRules& rules);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/train/setup_checks.ipp>
#endif
