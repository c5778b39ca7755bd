#pragma once

#include <filesystem>
#include <millrace/millrace.hpp>
#include <optional>
#include <string>

#include "mask_values.hpp"
#include "predicting.hpp"

namespace example {

/// The flags of the examples that segment images and volumes.
struct SegmentingFlags : PredictingFlags {
  SegmentingFlags(CommandLine& line, double usual_rate, int usual_steps, int usual_batch_size)
      : PredictingFlags(
            line,
            {usual_rate, "IMAGES",
             "a folder like IMAGES (default with --patience: the last tenth of the training images)", twentieth},
            "the model to predict with, or to start from",
            "writes each class's size, in pixels or voxels, for each predicted or scored image"),
        masks(line),
        steps(usual_steps),
        batch_size(usual_batch_size) {
    line.group("");
    line.flag("--to", "DIR", to, "where to write pictures or masks (default: overlays, or predicted)");
    line.group("Training");
    line.flag("--validate-masks", "MASKS", validate_masks, "the masks of --validate");
    line.flag("--test-masks", "MASKS", test_masks, "the masks of --test");
    line.flag("--test-last", "N", test_last,
              "tests on the last N images in natural order (default without --validate or --test: a fifth)");
    line.flag("--steps", "N", steps, ("training steps (default: " + std::to_string(steps) + ')').c_str());
    line.flag("--batch-size", "B", batch_size,
              ("patches in a step (default: " + std::to_string(batch_size) + ')').c_str());
  }

  void check(const CommandLine& line) const {
    using millrace::Error;
    if (!predicts() && arguments.size() != 2) throw Error("give IMAGES and MASKS, or predict and IMAGES; see --help");
    PredictingFlags::check(line);
    if (predicts()) refuse(line, {"Mask"}, "in predict");
    if (steps < 1 || batch_size < 1) throw Error("--steps and --batch-size must be positive");
    if (validate.empty() != validate_masks.empty()) throw Error("--validate and --validate-masks go together");
    if (test.empty() != test_masks.empty()) throw Error("--test and --test-masks go together");
    if (test_last && !test.empty()) throw Error("--test and --test-last each give the test set; leave one out");
  }

  std::filesystem::path output_folder() const {
    if (!to.empty()) return to;
    return predicts() ? "predicted" : "overlays";
  }

  /// The patches that each of some images must give to fill a number of batches.
  millrace::Index patches_per_image(int batches, std::size_t images) const {
    return millrace::Index{batches} * batch_size / static_cast<millrace::Index>(images) + 1;
  }

  MaskFlags masks;
  std::string validate_masks;
  std::string test_masks;
  std::optional<int> test_last;
  int steps;
  int batch_size;
  std::string to;
};

}  // namespace example
