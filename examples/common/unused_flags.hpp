#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <millrace/data.hpp>
#include <string>
#include <string_view>

#include "command_line.hpp"

namespace example {

/// Refuses flags, or groups of them, that cannot act in the way that the program is being run. `when` ends the sentence
/// "... has no effect", as "in predict" does.
inline void refuse(const CommandLine& line, std::initializer_list<std::string_view> flags, const std::string& when) {
  // The first release accepted these flags in any command, so they only give a warning.
  static constexpr auto tolerated = std::to_array<std::string_view>({"--batch-size", "--body-rate",
                                                                     "--checkpoint", "--checkpoint-steps",
                                                                     "--classes",    "--columns",
                                                                     "--epochs",     "--ignore",
                                                                     "--labels",     "--loader-threads",
                                                                     "--mirror",     "--onnx",
                                                                     "--out",        "--patch",
                                                                     "--recipe",     "--replicas",
                                                                     "--report",     "--rows",
                                                                     "--scale",      "--seed",
                                                                     "--sheet",      "--size",
                                                                     "--steps",      "--suffix",
                                                                     "--test-last",  "--to",
                                                                     "--turn"});
  for (const std::string& flag : line.given(flags)) {
    std::string message = flag;
    message.append(" has no effect ").append(when).append("; leave it out");
    if (std::ranges::find(tolerated, flag) == tolerated.end()) throw millrace::Error(message);
    millrace::emit_warning({"unused-flag", message});
  }
}

}  // namespace example
