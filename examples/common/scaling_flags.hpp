#pragma once

#include <millrace/millrace.hpp>
#include <string>

#include "command_line.hpp"

namespace example {

/// The flag of the examples that measure their input's scaling.
struct ScalingFlags {
  explicit ScalingFlags(CommandLine& command_line) {
    command_line.group("Training");
    command_line.flag("--constant-channels", "center|ignore", constant_channels,
                      "what becomes of an input that never changes in training (default: center, with a warning)");
  }

  millrace::ScalingOptions applied_to(millrace::ScalingOptions options) const {
    if (constant_channels.empty()) return options;
    if (constant_channels != "center" && constant_channels != "ignore")
      throw millrace::Error("--constant-channels is center or ignore");
    options.constant_channels =
        constant_channels == "center" ? millrace::ConstantChannels::center : millrace::ConstantChannels::ignore;
    return options;
  }

  std::string constant_channels;
};

}  // namespace example
