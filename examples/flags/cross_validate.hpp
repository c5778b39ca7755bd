#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "../common/image_flags.hpp"
#include "../common/training_flags.hpp"

struct Flags : example::TrainingFlags {
  static constexpr const char* about =
      "usage: cross_validate FOLDER [--learning-rate R,...] [--size N,...] [FLAGS]\n"
      "Cross-validates each pair of a learning rate and a size on the pictures under FOLDER, which has a subfolder\n"
      "for each class. It then trains on all the pictures with the best pair. The flags that save, export and report\n"
      "apply to that last training, and classify_folder predict takes its model.";

  explicit Flags(example::CommandLine& line)
      : TrainingFlags(line, {0, "FOLDER",
                             "a folder with a subfolder for each class (default with --patience: a tenth of what each "
                             "training gets)"}),
        images(line) {
    line.positional(folders);
    line.group("Training");
    line.flag("--epochs", "N", epochs, "passes in each training (default: 10)");
    line.flag("--batch-size", "N", batch_size, "samples in a step (default: 32)");
    line.group("Search");
    line.flag("--learning-rate", "R,...", learning_rates, "the learning rates to try (default: 0.0003,0.003)");
    line.flag("--size", "N,...", sizes, "the sides to try that pictures are resized to, 8 or more (default: 16,32)");
    line.flag("--folds", "K", folds, "the trainings for each pair, each of which holds out a K-th (default: 5)");
    line.flag("--scores", "CSV", scores, "writes the loss and the accuracy of each pair on each fold");
    line.group("");
    line.toggle("--skip-bad", skip_bad, "leaves out the files that cannot be read, and lists them");
  }

  void check(const example::CommandLine& line) {
    if (folders.size() != 1) throw millrace::Error("give one FOLDER; see --help");
    for (const double rate : learning_rates) example::check_rate(rate);
    learning_rate = learning_rates[0];
    TrainingFlags::check(line);
    if (std::ranges::min(sizes) < 8) throw millrace::Error("each --size must be 8 or more");
    if (folds < 2) throw millrace::Error("--folds must be 2 or more");
    example::check_writable(scores);
  }

  /// The flags of a training on one fold, which leaves no files.
  Flags for_a_fold() const {
    Flags quiet = *this;
    quiet.checkpoint = quiet.report = "";
    return quiet;
  }

  example::ImageFlags images;
  std::vector<std::string> folders;
  int epochs = 10;
  int batch_size = 32;
  std::vector<double> learning_rates{3e-4, 3e-3};
  std::vector<int> sizes{16, 32};
  int folds = 5;
  std::string scores;
  bool skip_bad = false;
};
