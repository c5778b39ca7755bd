#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "../common/training_flags.hpp"

struct Flags : example::TrainingFlags {
  static constexpr const char* about =
      "usage: language_model FILE [FLAGS]\nLearns the characters of a text file, and writes more of them.";

  explicit Flags(example::CommandLine& line)
      : TrainingFlags(line, {1e-3, "FILE", "another text (default: the last tenth of FILE)", example::twentieth}) {
    line.positional(files);
    line.flag("--steps", "N", steps, "updates of the weights (default: 2000)");
    line.flag("--batch-size", "N", batch_size, "passages in a step (default: 12)");
    line.group("");
    line.flag("--sample", "N", sample, "characters to write at the end (default: 400)");
    line.flag("--encoding", "NAME", encoding,
              "of the texts, such as Shift_JIS (default: UTF-8, or UTF-16 with its mark)");
  }

  void check(const example::CommandLine& line) const {
    TrainingFlags::check(line);
    if (files.size() != 1) throw millrace::Error("give one text FILE; see --help");
    if (steps < 1 || batch_size < 1) throw millrace::Error("--steps and --batch-size must be positive");
  }

  std::vector<std::string> files;
  int steps = 2000;
  int batch_size = 12;
  std::size_t sample = 400;
  std::string encoding;
};
