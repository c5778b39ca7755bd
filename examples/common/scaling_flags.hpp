#pragma once

#include <millrace/millrace.hpp>
#include <string>

#include "command_line.hpp"

namespace example {

/// The flag of the examples that measure their input's scaling.
struct ScalingFlags {
  explicit ScalingFlags(CommandLine& command_line) {
    command_line.group("Training");
    command_line.flag("--constant-channels", "centre|ignore", constant_channels,
                      "what becomes of an input that never changes in training (default: centre, with a warning)");
  }

  millrace::ScalingOptions applied_to(millrace::ScalingOptions options) const {
    if (constant_channels.empty()) return options;
    if (constant_channels != "centre" && constant_channels != "ignore")
      throw millrace::Error("--constant-channels is centre or ignore");
    options.constant_channels =
        constant_channels == "centre" ? millrace::ConstantChannels::centre : millrace::ConstantChannels::ignore;
    return options;
  }

  std::string constant_channels;
};

}  // namespace example
