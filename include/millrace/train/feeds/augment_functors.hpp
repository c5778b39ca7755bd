#pragma once

#include <millrace/data/on_device/planned_pixels.hpp>
#include <millrace/model/input_stage.hpp>

// The kernels that carry out `SamplePlan`s. Each runs over a grid of one channel, so a thread has a whole pixel.
namespace millrace::detail {

/// Sums each warped image's brightness, which a change of contrast needs. The samples may differ in size, so the
/// grid is samples x `rows` x `columns` of threads, which step over each image.
template <class T, class In>
struct SumBrightness {
  static constexpr int sums = 1;

  const SamplePlan* plans;
  PlannedPixels<In> pixels;
  Index channels;
  Coordinate rows;
  Coordinate columns;

  MILLRACE_PORTABLE void operator()(const auto& /*lanes*/, const Site& site, auto& total) const {
    const SamplePlan& plan = plans[site.sample];
    MILLRACE_SHORT_LOOP
    for (auto y = static_cast<Coordinate>(site.y); y < plan.warp_height; y += rows) {
      MILLRACE_SHORT_LOOP
      for (auto x = static_cast<Coordinate>(site.x); x < plan.warp_width; x += columns) {
        total[0] +=
            static_cast<T>(pixels.warped_brightness({plan, static_cast<const In*>(plan.input), channels, 1}, y, x));
      }
    }
  }
};

struct StoreMeans {
  const SamplePlan* plans;
  double* means;

  MILLRACE_PORTABLE void operator()(Index sample, const Sums<double, 1>& total) const {
    const SamplePlan& plan = plans[sample];
    const Index terms = plan.colours.is_colour() || plan.colours.changed == 0 ? 1 : plan.colours.changed;
    means[sample] = total[0] / static_cast<double>(terms * plan.warp_height * plan.warp_width);
  }
};

/// Gathers, cuts, warps, jitters and scales a batch's inputs, and writes them where the network reads them.
template <class T, class In, class S>
struct WriteAugmentedInputs {
  using Real = RealFor<In>;

  const SamplePlan* plans;
  const double* means;  // null if the contrast does not change
  PlannedPixels<In> pixels;
  Real noise;  // see `noise_factor`
  Index channels;
  ScaleValue<T, In> scale;
  S* to;

  MILLRACE_PORTABLE void operator()(const auto& /*lanes*/, const Site& site) const {
    const SamplePlan& plan = plans[site.sample];
    const typename PlannedPixels<In>::Image image{plan, static_cast<const In*>(plan.input), channels, 1};
    auto y = static_cast<Coordinate>(site.y);
    auto x = static_cast<Coordinate>(site.x);
    if (In fill{}; !pixels.undo_last_cuts(image, y, x, fill)) return fill_pixel(site, fill);
    const Box& cutout = plan.cutout;
    if (y >= cutout.top && y - cutout.top < cutout.height && x >= cutout.left && x - cutout.left < cutout.width)
      return fill_pixel(site, pixels.fills[most_cuts]);
    const Box& masks = plan.masks;
    if (x >= masks.left && x - masks.left < masks.width) return fill_pixel(site, pixels.fills[most_cuts]);

    // The CPU rounds the warped pixel too. If that were done here, a tie that falls the other way could grow to two
    // grey levels with the colours.
    const WarpedPixel<In> pixel = pixels.warped(image, y, x);
    const ColourPlan& colours = plan.colours;
    const auto offset = static_cast<Real>(means != nullptr ? colours.mean_share * means[site.sample] : 0);
    const Index first = (Index{y} * plan.warp_width + x) * channels;
    const auto put = [&](Index c, Real value) {
      In stored = saturated<In>(value);
      if (noise != 0) stored = with_noise(stored, noise, plan.noise_counter, first + c);
      store(site, c, c >= masks.top && c - masks.top < masks.height ? pixels.fills[most_cuts] : stored);
    };
    if (colours.mixed > 0) {
      const Real red = pixel[0];
      const Real green = pixel[1];
      const Real blue = pixel[2];
      MILLRACE_SHORT_LOOP
      for (int c = 0; c < 3; ++c)
        put(c, colours.mix[c][0] * red + colours.mix[c][1] * green + colours.mix[c][2] * blue + offset);
    }
    MILLRACE_SHORT_LOOP
    for (Index c = colours.mixed; c < channels; ++c)
      put(c, c < colours.changed ? colours.gain * pixel[c] + offset : pixel[c]);
  }

  /// A vector is warped as a signal of one channel, but each of its elements has a scaling of its own.
  MILLRACE_PORTABLE void store(const Site& site, Index channel, In value) const {
    to[site.index * channels + channel] = static_cast<S>(scale(value, channels == 1 ? site.x : channel));
  }

  MILLRACE_PORTABLE void fill_pixel(const Site& site, In fill) const {
    MILLRACE_SHORT_LOOP
    for (Index c = 0; c < channels; ++c) store(site, c, fill);
  }
};

/// Gathers a batch's targets, moves those that follow the input, and converts them to the loss's type. The grid is
/// samples x 1 x a target's elements.
template <class Stored, class Target>
struct WriteAugmentedTargets {
  const SamplePlan* plans;
  PlannedPixels<Stored> pixels;
  Index height;  // These two are the input's.
  Index width;
  Index elements;
  double ignored;  // the label that becomes -1, or a NaN
  Target* to;

  MILLRACE_PORTABLE void operator()(const auto& /*lanes*/, const Site& site) const {
    const auto value = static_cast<double>(moved(plans[site.sample], site.x));
    to[site.index] = static_cast<Target>(value == ignored ? -1 : value);
  }

  MILLRACE_PORTABLE RealFor<Stored> moved(const SamplePlan& plan, Index element) const {
    const auto* stored = static_cast<const Stored*>(plan.target);
    const Coordinate scale = plan.target_scale;
    if (scale == 0) return static_cast<RealFor<Stored>>(stored[element]);
    const typename PlannedPixels<Stored>::Image image{plan, stored, elements / (scale * height * scale * width), scale};
    auto y = static_cast<Coordinate>(element / image.channels / (scale * width));
    auto x = static_cast<Coordinate>(element / image.channels % (scale * width));
    if (Stored fill{}; !pixels.undo_last_cuts(image, y, x, fill)) return static_cast<RealFor<Stored>>(fill);
    return pixels.warped(image, y, x)[element % image.channels];
  }
};

}  // namespace millrace::detail
