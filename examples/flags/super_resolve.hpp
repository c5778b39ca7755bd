#pragma once

#include <string>

#include "../common/image_flags.hpp"
#include "../common/predicting.hpp"

struct Flags : example::PredictingFlags {
  static constexpr const char* about =
      "usage: super_resolve train FOLDER --out FILE [FLAGS]\n"
      "       super_resolve upscale IN OUT --weights FILE --scale K\n"
      "       super_resolve score FOLDER --weights FILE --scale K\n"
      "IN and OUT are two files or two folders. One network learns the scales 2, 3 and 4. Its recipes:\n"
      "  quick   8 layers of 32 filters, 2,000 Adam steps of 16 patches\n"
      "  long    the same for 30,000 steps\n"
      "  paper   20 layers of 64 filters, 30,000 steps of 64 patches, SGD with clipping";

  explicit Flags(example::CommandLine& line)
      : PredictingFlags(
            line, {0, "FOLDER", "a folder of images (default with --patience: every tenth image)", example::twentieth},
            "the model to use or to start from: what train saved, or a PyTorch state dict as safetensors",
            "writes each scored image's PSNR and SSIM, or each enlarged image's size"),
        images(line) {
    line.group("Training");
    line.flag("--learning-rate", "R", learning_rate,
              "the highest learning rate of the run (default: 0.002; 0.1 for paper)");
    line.flag("--recipe", "NAME", recipe, "quick (default), long or paper");
    line.flag("--steps", "N", steps, "in place of the recipe's");
    line.flag("--patch", "P", patch, "a patch's side (default: 41)");
    line.toggle("--pad", pad, "pads an image that is smaller than a patch");
    line.group("");
    line.flag("--scale", "K", scale, "how much to enlarge (default: 2)");
    line.flag("--to", "DIR", to, "where score and --test write bicubic, sharpened and true images side by side");
  }

  void check(const example::CommandLine& line) {
    using millrace::Error;
    command = arguments.empty() ? "" : arguments[0];
    const bool known = command == "train" || command == "score" || command == "upscale";
    if (!known || arguments.size() != (command == "upscale" ? 3 : 2))
      throw Error("give train FOLDER, upscale IN OUT or score FOLDER; see --help");
    if (command != "train") example::refuse(line, {"Training"}, "in " + command);
    if (command == "upscale") example::refuse(line, {"--to"}, "in upscale");
    if (command == "train" && test.empty())
      example::refuse(line, {"--scale", "--to", "--predictions"}, "in train without --test");
    PredictingFlags::check(line);
    if (command != "train" && weights.empty()) throw Error("give the model as --weights FILE");
    if (command == "train") complete_recipe(line);
    if (scale < 1 || steps < 1) throw Error("--scale and --steps must be positive");
  }

  example::ImageFlags images;
  std::string command;
  std::string recipe = "quick";
  int steps = 2'000;
  int patch = 41;
  bool pad = false;
  int scale = 2;
  std::string to;

 private:
  void complete_recipe(const example::CommandLine& line) {
    if (recipe != "paper" && recipe != "quick" && recipe != "long")
      throw millrace::Error("the recipes are quick, long and paper");
    if (out.empty()) throw millrace::Error("train needs --out FILE");
    if (recipe != "quick" && !line.has("--steps")) steps = 30'000;
    if (learning_rate == 0) learning_rate = recipe == "paper" ? 0.1 : 2e-3;
  }
};
