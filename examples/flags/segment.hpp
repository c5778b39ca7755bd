#pragma once

#include "../common/image_flags.hpp"
#include "../common/scaling_flags.hpp"
#include "../common/segmenting_flags.hpp"

struct Flags : example::SegmentingFlags {
  static constexpr const char* about =
      "usage: segment IMAGES MASKS --classes name=value,... [FLAGS]\n"
      "       segment predict {IMAGE | FOLDER}... --weights FILE [--to DIR] [--predictions CSV]\n"
      "Trains a U-Net on images and masks of the same names. A value is a grey or a palette index, or a colour as "
      "R:G:B or #RRGGBB.";

  explicit Flags(example::CommandLine& line) : SegmentingFlags(line, 3e-3, 600, 4), images(line), scaling(line) {
    line.flag("--patch", "P", patch, "a patch's side, 8 or more (default: 128)");
    line.toggle("--turn", turn, "also trains on quarter turns, for images that have no up");
  }

  example::ImageFlags images;
  example::ScalingFlags scaling;
  int patch = 128;
  bool turn = false;
};
