#pragma once

#include "../common/training_flags.hpp"

struct Flags : example::TrainingFlags {
  static constexpr const char* about = "Fits a surface with a datastore, a layer, a loss and a loop of its own.";

  explicit Flags(example::CommandLine& line)
      : TrainingFlags(line, {1e-2, "CSV", "rows of x, y and the height (default: a fifth of the points)"}) {
    line.flag("--epochs", "N", epochs, "passes over the training set (default: 40)");
  }

  void check(const example::CommandLine& line) const {
    TrainingFlags::check(line);
    if (!checkpoint.empty() || !report.empty() || replicas != 1 || keep_on_device) {
      throw millrace::Error(
          "--checkpoint, --report, --replicas and --keep-on-device are arguments of train, which this example does "
          "without");
    }
  }

  int epochs = 40;
};
