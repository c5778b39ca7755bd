#pragma once

#include <optional>

#include "../common/classifying_flags.hpp"
#include "../common/image_flags.hpp"

struct Flags : example::ClassifyingFlags {
  static constexpr const char* about =
      "usage: classify_folder FOLDER [FLAGS]\n"
      "       classify_folder predict {IMAGE | FOLDER}... --weights FILE [--predictions CSV]\n"
      "Trains on the pictures under FOLDER, which has a subfolder for each class.";

  explicit Flags(example::CommandLine& line) : ClassifyingFlags(line), images(line) {
    line.group("Training");
    line.flag("--size", "N", size, "the side that pictures are resized to, 8 or more (default: 32)");
    line.toggle("--mirror", mirror, "also trains on mirror images");
  }

  example::ImageFlags images;
  std::optional<int> size;
  bool mirror = false;
};
