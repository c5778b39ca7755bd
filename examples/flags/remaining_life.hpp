#pragma once

#include <optional>

#include "../common/predicting.hpp"

struct Flags : example::PredictingFlags {
  static constexpr const char* about =
      "usage: remaining_life FOLDER [FLAGS]\n"
      "       remaining_life predict {FILE | FOLDER}... --weights FILE [--predictions CSV]\n"
      "FOLDER has NASA's C-MAPSS files: train.txt, with engines that ran until they failed; test.txt, with engines\n"
      "that still run; and truth.txt, with the cycles that each of those has left. predict takes files like test.txt.";

  explicit Flags(example::CommandLine& line)
      : PredictingFlags(line,
                        {5e-3, "FOLDER",
                         "a folder with another train.txt, or for --test with test.txt and truth.txt (default with "
                         "--patience: a tenth of the engines)"},
                        "the model to predict with",
                        "writes the cycles that each predicted or tested engine has left") {
    line.flag("--epochs", "N", epochs, "passes over the training engines (default: 60)");
    line.flag("--longest-life", "N", longest_life, "a longer life is learnt as this many cycles (default: 125)");
    line.flag("--window", "N", window, "trains in windows of N cycles that carry the state (default: whole lives)");
  }

  void check(const example::CommandLine& line) {
    if (!predicts() && arguments.size() != 1)
      throw millrace::Error("give one FOLDER, or predict and some files or folders; see --help");
    PredictingFlags::check(line);
    if (!predicts()) example::refuse(line, {"--weights", "--skip-bad"}, "in training");
    if (predicts() && !example::parse_number(saved_note("longest_life"), longest_life))
      throw millrace::FileError(weights, "remaining_life did not save it");
    if (longest_life < 1) throw millrace::Error("--longest-life must be positive");
    if (test.empty()) test = arguments[0];
  }

  int epochs = 60;
  int longest_life = 125;
  std::optional<millrace::Index> window;
};
