#pragma once

#include <cstdint>
#include <map>
#include <millrace/backend/cuda/execution_plan.hpp>
#include <sstream>
#include <string>

namespace millrace::detail::cuda {

/// The engine that a run uses for each convolution, as a checkpoint keeps it: see docs/file-formats.md.
struct EnginePicks {
  /// Marks a problem that had no engine, and so ran unfused or on a plain kernel.
  static constexpr Engine none{-1, -1};

  std::string platform;  ///< the card and the version of cuDNN, on which each `Engine::rank` depends
  std::map<std::string, Engine> by_problem{};

  [[gnu::cold]] static EnginePicks parse(const std::string& lines) {
    EnginePicks picks;
    std::istringstream in(lines);
    std::getline(in, picks.platform);
    Engine engine;
    for (std::string problem; std::getline(in >> engine.rank >> engine.number >> std::ws, problem);)
      picks.by_problem[problem] = engine;
    return picks;
  }

  [[gnu::cold]] friend std::string to_string(const EnginePicks& picks) {
    std::string lines = picks.platform;
    for (const auto& [problem, engine] : picks.by_problem)
      lines += text('\n', engine.rank, ' ', engine.number, ' ', problem);
    return lines;
  }
};

}  // namespace millrace::detail::cuda
