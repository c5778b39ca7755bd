#pragma once

#include <initializer_list>
#include <millrace/data.hpp>
#include <span>
#include <string>
#include <string_view>

namespace example {

/// Warns of the flags on a command line that have no effect in the way that the program is being run.
class UnusedFlags {
 public:
  UnusedFlags(int count, char** arguments) : arguments_(arguments, arguments + count) {}

  /// `when` ends the sentence "... has no effect", as "in predict" does.
  void warn(std::string_view when, std::initializer_list<std::string_view> flags) const {
    for (const std::string_view argument : arguments_) {
      for (const std::string_view flag : flags) {
        if (argument.substr(0, argument.find('=')) == flag)
          millrace::emit_warning(
              {"unused-flag", std::string(flag) + " has no effect " + std::string(when) + "; leave it out"});
      }
    }
  }

  /// The same, and also for those of the `TrainingFlags` that only a training reads.
  void warn_outside_training(std::string_view when, std::initializer_list<std::string_view> flags) const {
    warn(when, flags);
    warn(when, {"--loader-threads", "--replicas", "--seed", "--out", "--onnx", "--checkpoint", "--checkpoint-steps",
                "--report"});
  }

 private:
  std::span<char*> arguments_;
};

}  // namespace example
