#pragma once

#include <millrace/core/warning.hpp>
#include <millrace/evaluation/measure_scaling.hpp>
#include <string>

namespace millrace::detail {

MILLRACE_API bool ChannelSpread::is_constant(const Channel& channel) const {
  return channel.high - channel.low <= 8 * rounding_ * std::max(std::abs(channel.low), std::abs(channel.high));
}

MILLRACE_API InputScaling ChannelSpread::scaling(ScalingMethod kind, double divisor,
                                                 double deviation_of_constants) const {
  InputScaling result{divisor};
  for (const Channel& c : channels_) {
    const double shift = c.count > 0 ? c.sum / c.count : 0;
    const double deviation = std::sqrt(std::max(c.squares / c.count - shift * shift, 0.0));
    const double spread = kind == ScalingMethod::z_score ? deviation : (c.high - c.low) / 2;
    result.mean.push_back((kind == ScalingMethod::z_score ? c.origin + shift : (c.low + c.high) / 2) / divisor);
    result.deviation.push_back(spread > 0 && !is_constant(c) ? spread / divisor : deviation_of_constants);
  }
  return result;
}

MILLRACE_API InputScaling ChannelSpread::of_inputs(const ScalingOptions& options, const std::string& input) const {
  std::vector<std::string> constant;
  for (std::size_t i = 0; i < channels_.size() && !options.constant_channels; ++i) {
    if (is_constant(channels_[i])) constant.push_back(text(i, " (always ", significant(channels_[i].origin, 6), ')'));
  }
  if (!constant.empty()) {
    warn("constant-channel", input, " is constant in channel(s) ", abridged(constant, 8),
         ", so the model cannot learn what a change there means, and one would give wrong results; set the scaling's "
         ".constant_channels to ignore, or to center if they never change");
  }
  constexpr double silencing = 1e30;  // A deviation must be finite, and its inverse must fit in a float.
  return scaling(options.method, divisor_, options.constant_channels == ConstantChannels::ignore ? silencing : 1);
}

/// Warns if a model in float cannot tell the targets apart, because they are large and close together.
inline void check_targets_fit_floats(const InputScaling& of_targets) {
  for (std::size_t i = 0; i < of_targets.mean.size(); ++i) {
    const double step = std::abs(of_targets.mean[i]) * std::numeric_limits<float>::epsilon();
    if (step < 0.01 * of_targets.deviation[i]) continue;
    return warn("target-precision", "target ", i, " lies near ", significant(of_targets.mean[i], 4), " and varies by ",
                significant(of_targets.deviation[i], 3), ", but a float that large moves in steps of up to ",
                significant(step, 3), "; give the model the tag Fp64, or subtract an offset from the targets");
  }
}

MILLRACE_API void set_rescale(AnyModel& model, std::size_t output, const InputScaling& of_targets) {
  if (!model.is_double()) check_targets_fit_floats(of_targets);
  const Graph& graph = model.lowered();
  const std::string& layer =
      model.layers()[graph.parameter_owner(graph.producer_of(graph.outputs[output])->layer)].path;
  model.write_parameter(layer + ".scale", Tensor<double>({of_targets.deviation.size()}, of_targets.deviation));
  model.write_parameter(layer + ".shift", Tensor<double>({of_targets.mean.size()}, of_targets.mean));
}

}  // namespace millrace::detail
