#pragma once

#include "../common/training_flags.hpp"

struct Flags : example::TrainingFlags {
  static constexpr const char* about =
      "Trains on a patch store and on a stream, each on one replica and on --replicas (default: 4).";

  explicit Flags(example::CommandLine& line)
      : TrainingFlags(line,
                      {0.01, "CSV",
                       "rows of a patch's 64 pixels, and then 0 for stripes down or 1 for stripes across (default: "
                       "a quarter of the fabrics)"}) {
    line.flag("--epochs", "N", epochs, "passes in each training (default: 5)");
    replicas = 4;
    device = "cpu";
  }

  void check(const example::CommandLine& line) const {
    TrainingFlags::check(line);
    if (!checkpoint.empty() || !report.empty())
      throw millrace::Error("--checkpoint and --report are for one run, and this example has four");
  }

  int epochs = 5;
};
