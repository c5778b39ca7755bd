#pragma once

#include <optional>
#include <string>

#include "../common/segmenting_flags.hpp"
#include "../common/volume_flags.hpp"

struct Flags : example::SegmentingFlags {
  static constexpr const char* about =
      "usage: segment_volumes IMAGES MASKS --classes name=value,... [FLAGS]\n"
      "       segment_volumes predict {VOLUME | FOLDER}... --weights FILE [--to DIR] [--predictions CSV]\n"
      "Trains a 3-D U-Net on volumes and masks of the same names: NIfTI files, TIFF stacks or .npy arrays. The first "
      "class is the background.";

  explicit Flags(example::CommandLine& line) : SegmentingFlags(line, 0.01, 1000, 2), volumes(line) {
    line.group("Training");
    line.flag("--warp", "N", warp,
              "turns half of the patches by up to N degrees, and zooms them by up to N percent (default: 0)");
    line.flag("--flip", "AXES", flip, "also trains on mirror images: any of x (the width), y and z");
  }

  void check(const example::CommandLine& line) const {
    SegmentingFlags::check(line);
    if (warp < 0 || warp > 50) throw millrace::Error("--warp must be from 0 to 50");
    if (flip.find_first_not_of("xyz") != std::string::npos) throw millrace::Error("--flip takes x, y and z, as in xy");
  }

  /// The augmentation that `--flip` and `--warp` ask for.
  millrace::AugmentOptions changes(const std::optional<example::Triple>& spacing) const {
    const auto flips = [&](char axis) { return flip.find(axis) != std::string::npos; };
    const double zoom = warp / 100;
    return {.flip_x = flips('x'),
            .flip_y = flips('y'),
            .rotation = warp,
            .scale = {1 - zoom, 1 + zoom},
            .translation = zoom / 2,
            .spacing = spacing.value_or(example::Triple{1, 1, 1}),
            .flip_z = flips('z'),
            .warp_share = 0.5};
  }

  example::VolumeFlags volumes;
  double warp = 0;
  std::string flip;
};
