#pragma once

#include <algorithm>

#include "../common/clothes_flags.hpp"

struct Flags : example::ClothesFlags {
  static constexpr const char* about =
      "Trains a convolutional network on Fashion-MNIST over MPI. The batch size is that of all the ranks together.";

  explicit Flags(example::CommandLine& line) : ClothesFlags(line, 1e-3, example::twentieth) {
    line.flag("--ranks", "N", ranks, "processes to start on this machine (default: 2)");
    line.flag("--steps", "S", steps, "updates (default: 1000)");
  }

  void check(const example::CommandLine& line) const {
    ClothesFlags::check(line);
    if (std::min({ranks, steps, batch_size}) < 1)
      throw millrace::Error("--ranks, --steps and --batch-size must be positive");
    if (replicas != 1) throw millrace::Error("each rank is one replica here; use --ranks");
  }

  int ranks = 2;
  int steps = 1000;
};
