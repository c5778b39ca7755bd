#pragma once

#include <millrace/evaluation/measure_scaling.hpp>

namespace millrace::detail {

MILLRACE_API InputScaling ChannelSpread::scaling(ScalingMethod kind, double divisor) const {
  InputScaling result{divisor};
  for (const Channel& c : channels_) {
    const double shift = c.count > 0 ? c.sum / c.count : 0;
    const double deviation = std::sqrt(std::max(c.squares / c.count - shift * shift, 0.0));
    const double spread = kind == ScalingMethod::z_score ? deviation : (c.high - c.low) / 2;
    result.mean.push_back((kind == ScalingMethod::z_score ? c.origin + shift : (c.low + c.high) / 2) / divisor);
    result.deviation.push_back(spread > 0 ? spread / divisor : 1);
  }
  return result;
}

}  // namespace millrace::detail
