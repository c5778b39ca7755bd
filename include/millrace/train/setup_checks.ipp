#pragma once

#include <cstddef>
#include <millrace/core/warning.hpp>
#include <millrace/train/setup_checks.hpp>
#include <string>

namespace millrace::detail {

MILLRACE_API void check_batch_norms(const AnyModel& model, Index samples_per_pass) {
  for (std::size_t i = 0; samples_per_pass == 1 && i < model.layers().size(); ++i) {
    const BoundLayer& layer = model.lowered().layers[i];
    if (layer.role.kind != LayerKind::batch_norm || layer.frozen) continue;
    return warn("batch-of-one", "layer ", model.layers()[i].path,
                ", BatchNorm, gets one sample at a time, so the model "
                "will predict differently from how it trains; use GroupNorm or a larger batch, or freeze the layer");
  }
}

MILLRACE_API void check_target_scale(const AnyModel& model, std::size_t output, const AnyView& inputs,
                                     const AnyView& targets, const TargetRules& rules) {
  if (rules.takes_labels || rules.has_range || targets.element->is_signed || inputs.element->is_signed) return;
  const bool is_like_input = targets.shape.rank() > 2 || (targets.shape == inputs.shape && targets.shape.rank() > 1);
  if (!is_like_input || model.layers().empty() || model.last_layer_name(output) == "Rescale") return;
  const double divisor = divisor_for(name_of(*inputs.element), model.options().scaling);
  if (divisor == 1 || peak_of(targets) <= 1) return;
  warn("target-scale", "the ", name_of(*inputs.element), " inputs are divided by ", divisor, ", but the ",
       name_of(*targets.element), " targets are used as they are; convert them with cast<float>(1.0 / ", divisor,
       "), or end the network in Rescale and call fit_scaling");
}

}  // namespace millrace::detail
