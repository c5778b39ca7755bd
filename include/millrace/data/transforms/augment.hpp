#pragma once

#include <array>
#include <millrace/data/transforms/jitter.hpp>
#include <millrace/data/transforms/resample.hpp>
#include <millrace/data/transforms/volume_warp.hpp>
#include <millrace/data/transforms/warp.hpp>
#include <numbers>
#include <optional>

namespace millrace {

/// The random changes that `augment` makes.
/// Each number is the largest change in either direction, and each sample draws its own change uniformly.
/// The options that need two axes are an error on a signal, and those for colours are an error on a volume.
/// A volume's quarter turns and shear are in the plane of its slices.
struct AugmentOptions {
  bool flip_x = false;         ///< left to right, or a signal backwards, half of the time
  bool flip_y = false;         ///< top to bottom, half of the time
  bool quarter_turns = false;  ///< by 0, 90, 180 or 270 degrees. The image must be square.
  double rotation = 0;         ///< in degrees. A volume turns about each of its axes, but see `tilt`.
  Range scale{1, 1};           ///< above 1 enlarges
  double shear = 0;            ///< in degrees
  double translation = 0;      ///< as a share of each side
  Border fill{};               ///< for what comes in from outside the sample, and for what is blanked
  Interpolation interpolation = Interpolation::bilinear;  ///< or nearest, which a mask always uses

  double brightness = 0;  ///< 0.2 multiplies the values by 0.8 to 1.2
  double contrast = 0;    ///< scales the values' distance from the mean in the same way
  double saturation = 0;  ///< scales the colours' distance from grey in the same way
  double hue = 0;         ///< in degrees
  double noise = 0;       ///< the deviation, as a share of the type's maximum, which is 1 for floating point
  double cutout = 0;      ///< blanks a box at a random place; its sides are this share of the image's

  /// Whether the last of 2 or 4 channels is alpha, which brightness and contrast leave alone, or a band like the
  /// others. If this is not set, it is taken for alpha, with a warning.
  std::optional<bool> alpha{};

  // These two blank one band of a signal, such as a spectrogram, with `fill.value` (Park and others, 2019).
  double time_mask = 0;       ///< up to this share of its steps
  double frequency_mask = 0;  ///< up to this share of its channels

  // These three are for volumes.
  /// In degrees, the rotation about the two axes that lie in the slices. By default it is `rotation`, and 0 keeps the
  /// rotation in the plane of the slices.
  std::optional<double> tilt{};
  std::array<double, 3> spacing{1, 1, 1};  ///< the voxels' depth, height and width, so that a volume turns rigidly
  bool flip_z = false;                     ///< reverses the slices, half of the time

  /// The share of the samples that are rotated, scaled, sheared and translated. Interpolation blurs a sample a little,
  /// so the others show a network the sharpness that it will meet in a prediction.
  double warp_share = 1;
};

namespace detail {

/// Whether the options move pixels by more than flips and quarter turns.
inline bool warps(const AugmentOptions& o) {
  return o.rotation != 0 || o.shear != 0 || o.translation != 0 || o.scale.low != 1 || o.scale.high != 1 ||
         o.tilt.value_or(0) != 0;
}

/// The random changes that were drawn for one sample.
struct Augmentation {
  const AugmentOptions& options;
  bool is_signal;
  bool flip_x = false;
  bool flip_y = false;
  bool transpose = false;
  std::optional<Affine> warp{};
  ColourChange colours{};
  Random noise{0};
  Region cutout{};
  Interval masked_steps{};
  Interval masked_channels{};
  bool flip_z = false;
  std::optional<VolumeAffine> volume_warp{};  // in place of `warp`
  Interval cutout_slices{0, 1};

  /// Flips and quarter turns only change the strides with which the source is read, so they cost no pass of their own.
  template <class T>
  Tensor<T> operator()(const Tensor<T>& image, Role role, const ReadContext& context) const;
};

template <class T>
Tensor<T> Augmentation::operator()(const Tensor<T>& image, Role role, const ReadContext& context) const {
  Voxels<T> voxels = voxels_of(image);
  if (flip_z) voxels = voxels.flipped_z();
  Pixels<T>& source = voxels.front;
  if (transpose) source = source.transposed();
  if (flip_x) source = source.flipped_x();
  if (flip_y) source = source.flipped_y();
  Tensor<T> result = context.tensor<T>(image.shape());
  const bool is_nearest = role == Role::mask || options.interpolation == Interpolation::nearest;
  if (volume_warp) {
    const auto warp_by = is_nearest ? warp_volume<true, T> : warp_volume<false, T>;
    warp_by(voxels, *volume_warp, fill_for<T>(options.fill, role), result.data());
  } else if (!warp) {
    voxels.copy_to(result.data());
  } else if (is_nearest) {
    warp_nearest(source, *warp, fill_for<T>(options.fill, role), result.data());
  } else {
    run_vectorised<BilinearWarp<T>>(BilinearWarp<T>{source, *warp, fill_for<T>(options.fill, role), result.data()});
  }
  if (role != Role::input) return result;
  colours.apply(result, !is_signal && image.shape().rank() == 3);
  if (options.noise > 0) add_noise(result, options.noise * full_scale<T>, noise);
  if (options.cutout > 0) blank_out(result, cutout_slices, cutout, fill_for<T>(options.fill, role));
  if (options.time_mask > 0 || options.frequency_mask > 0)
    mask_bands(result, masked_steps, masked_channels, fill_for<T>(options.fill, role));
  return result;
}

#if defined(MILLRACE_COMPILED)
extern template Tensor<std::uint8_t> Augmentation::operator()(const Tensor<std::uint8_t>&, Role,
                                                              const ReadContext&) const;
extern template Tensor<float> Augmentation::operator()(const Tensor<float>&, Role, const ReadContext&) const;
#endif

struct Augment {
  static constexpr const char* name = "augment";
  static constexpr bool draws = true;

  AugmentOptions options;

  Augmentation plan(const Frame& frame, Random& random) const;

 private:
  static constexpr double degree = std::numbers::pi / 180;

  static double either_way(double most, Random& random) { return random.uniform(-most, most); }

  /// Refuses the options that make no sense for this kind of sample.
  void check_fit(const Frame& frame) const;

  /// Rotation, shear and scaling are about the image's centre.
  Affine draw_warp(const Frame& frame, Random& random) const;
  VolumeAffine draw_volume_warp(const Frame& frame, Random& random) const;
};

void check_augment_options(const AugmentOptions& options);

}  // namespace detail

/// Random changes, drawn anew for each sample in each epoch. All the geometry is one pass over the sample, and
/// moves a mask or a target image with the input. Colours, noise, cutout and masking change the input alone.
inline auto augment(const AugmentOptions& options) {
  detail::check_augment_options(options);
  return detail::moving(detail::Augment{options});
}

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/transforms/augment.ipp>
#endif
