#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <millrace/core/linkage.hpp>
#include <millrace/data/transforms/augment.hpp>
#include <utility>

namespace millrace::detail {

MILLRACE_HOT_API void Augment::check_fit(const Frame& frame) const {
  const AugmentOptions& o = options;
  const auto [thickness, row_spacing, column_spacing] = o.spacing;
  if (!frame.is_volume &&
      (o.flip_z || o.tilt.value_or(0) != 0 || thickness != 1 || row_spacing != 1 || column_spacing != 1)) {
    fail<ShapeError>("flip_z, tilt and spacing need a volume, depth x height x width x channels, but the sample is ",
                     frame.is_signal ? "a signal" : "an image");
  }
  if (frame.is_volume && (o.saturation != 0 || o.hue != 0 || o.alpha.value_or(false)))
    fail<ShapeError>(
        "saturation, hue and alpha need an image, but the sample is a volume, whose channels are not colours");
  if (frame.is_volume && o.quarter_turns &&
      (frame.height != frame.width || std::abs(row_spacing / column_spacing - 1) > 1e-3)) {
    fail<ShapeError>("quarter_turns needs square slices of square pixels, but the volume is ", frame.shape(),
                     ", and its pixels are ", row_spacing, " x ", column_spacing, "; resample or crop it first");
  }
  if (frame.is_signal &&
      (o.flip_y || o.quarter_turns || o.rotation != 0 || o.shear != 0 || o.saturation != 0 || o.hue != 0)) {
    fail<ShapeError>(
        "flip_y, quarter_turns, rotation, shear, saturation and hue need height x width x channels, but the sample "
        "is a signal");
  }
  if (o.quarter_turns && frame.height != frame.width)
    fail<ShapeError>("quarter_turns needs a square image, but it is ", frame.shape(), "; crop it first");

  if (!frame.is_signal && (o.time_mask > 0 || o.frequency_mask > 0)) {
    fail<ShapeError>("time_mask and frequency_mask need a signal, length x channels, but the sample is ",
                     frame.is_volume ? "a volume" : "an image", "; use cutout");
  }
}

MILLRACE_HOT_API Augmentation Augment::plan(const Frame& frame, Random& random) const {
  check_fit(frame);
  const AugmentOptions& o = options;
  Augmentation drawn{o, frame.is_signal};
  const Index turns = o.quarter_turns ? random.integer(0, 3) : 0;
  drawn.transpose = turns % 2 == 1;
  drawn.flip_x = (o.flip_x && random.chance(0.5)) != (turns == 1 || turns == 2);
  drawn.flip_y = (o.flip_y && random.chance(0.5)) != (turns >= 2);
  drawn.flip_z = o.flip_z && random.chance(0.5);
  const bool is_warped = warps(o) && (o.warp_share == 1 || random.chance(o.warp_share));
  if (is_warped && frame.is_volume) drawn.volume_warp = draw_volume_warp(frame, random);
  if (is_warped && !frame.is_volume) drawn.warp = draw_warp(frame, random);
  drawn.colours = {1 + either_way(o.brightness, random), 1 + either_way(o.contrast, random),
                   1 + either_way(o.saturation, random), either_way(o.hue * degree, random), o.alpha};
  drawn.noise = random.branch("noise");
  const auto side = [&](Index whole) { return std::max<Index>(std::lround(o.cutout * static_cast<double>(whole)), 1); };
  drawn.cutout = {random.integer(0, frame.height - 1) - side(frame.height) / 2,
                  random.integer(0, frame.width - 1) - side(frame.width) / 2, side(frame.height), side(frame.width)};
  if (frame.is_volume) {
    const Index front = random.integer(0, frame.depth - 1) - side(frame.depth) / 2;
    drawn.cutout_slices = {front, front + side(frame.depth)};
  }
  const auto band = [&](double share, Index whole) {
    if (share == 0) return Interval{};
    const Index size = random.integer(0, std::lround(share * static_cast<double>(whole)));
    const Index begin = random.integer(0, whole - size);
    return Interval{begin, begin + size};
  };
  drawn.masked_steps = band(o.time_mask, frame.width);
  drawn.masked_channels = band(o.frequency_mask, frame.channels);
  return drawn;
}

MILLRACE_HOT_API Affine Augment::draw_warp(const Frame& frame, Random& random) const {
  const auto height = static_cast<double>(frame.height);
  const auto width = static_cast<double>(frame.width);
  const double angle = either_way(options.rotation * degree, random);
  const double slant = std::tan(either_way(options.shear * degree, random));
  const double shrink = 1 / random.uniform(options.scale.low, options.scale.high);
  const double right = either_way(options.translation * width, random);
  const double down = either_way(frame.is_signal ? 0 : options.translation * height, random);
  const Affine from_centre{1, 0, -(width - 1) / 2 - right, 0, 1, -(height - 1) / 2 - down};
  const Affine turn{std::cos(angle), -std::sin(angle), 0, std::sin(angle), std::cos(angle), 0};
  return Affine{shrink, shrink * slant, (width - 1) / 2, 0, shrink, (height - 1) / 2}.after(turn).after(from_centre);
}

MILLRACE_HOT_API VolumeAffine Augment::draw_volume_warp(const Frame& frame, Random& random) const {
  const double tilt = options.tilt.value_or(options.rotation) * degree;
  VolumeAffine map = VolumeAffine::turning(1, 2, either_way(options.rotation * degree, random));
  map = VolumeAffine::turning(0, 1, either_way(tilt, random)).after(map);
  map = VolumeAffine::turning(0, 2, either_way(tilt, random)).after(map);
  VolumeAffine slant;
  slant.factors[2][1] = std::tan(either_way(options.shear * degree, random));
  map = slant.after(map);
  const double shrink = 1 / random.uniform(options.scale.low, options.scale.high);

  // So far the map is in the spacing's unit. From here on it is in voxels.
  const Shape sides = frame.shape();
  VolumeAffine from_centre;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    for (std::size_t other = 0; other < 3; ++other)
      map.factors[axis][other] *= shrink * (options.spacing[other] / options.spacing[axis]);
    const auto side = static_cast<double>(sides[axis]);
    map.offset[axis] = (side - 1) / 2;
    from_centre.offset[axis] = -(side - 1) / 2 - either_way(options.translation * side, random);
  }
  return map.after(from_centre);
}

MILLRACE_API void check_augment_options(const AugmentOptions& options) {
  const auto check = [](const char* name, double value, double most, const char* rule) {
    check_option(value >= 0 && value <= most, name, value, rule);
  };
  check("rotation", options.rotation, 360, "from 0 to 360 degrees");
  check("tilt", options.tilt.value_or(0), 360, "from 0 to 360 degrees");
  check_spacing("augment's spacing", options.spacing);
  const auto [finest, coarsest] = std::minmax({options.spacing[0], options.spacing[1], options.spacing[2]});
  check_option(coarsest / finest <= 1e4, "the ratio of augment's largest spacing to its smallest", coarsest / finest,
               "at most 10,000; give all three in one unit");
  check("shear", options.shear, 80, "from 0 to 80 degrees");
  check("hue", options.hue, 180, "from 0 to 180 degrees");
  check("noise", options.noise, 1e30, "at least 0");
  for (const auto& [name, share] : {std::pair("translation", options.translation),
                                    {"brightness", options.brightness},
                                    {"contrast", options.contrast},
                                    {"saturation", options.saturation},
                                    {"cutout", options.cutout},
                                    {"warp_share", options.warp_share},
                                    {"time_mask", options.time_mask},
                                    {"frequency_mask", options.frequency_mask}}) {
    check(name, share, 1, "a share, from 0 to 1");
  }
  check_option(options.scale.low >= 1e-3 && options.scale.low <= options.scale.high && options.scale.high <= 1e3,
               "scale", text(options.scale.low, " to ", options.scale.high), "a range of factors, such as {0.9, 1.1}");
  check_option(options.interpolation != Interpolation::bicubic, "augment's interpolation", "bicubic",
               "bilinear or nearest");
}

}  // namespace millrace::detail
