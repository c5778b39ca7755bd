#pragma once

#include <cstddef>
#include <millrace/data/on_device/device_chain.hpp>
#include <millrace/data/views/balance.hpp>
#include <millrace/data/views/combine.hpp>
#include <millrace/data/views/concatenate.hpp>
#include <millrace/data/views/patches.hpp>
#include <millrace/data/views/serial.hpp>
#include <millrace/data/views/subset.hpp>
#include <millrace/data/views/weighted.hpp>
#include <string>
#include <type_traits>
#include <vector>

// Which views a device can stand in for, and where a chain is split between the host and the device.
namespace millrace::detail {

/// It gives the same sample each time that an index is read.
template <class D>
concept Repeatable = Indexed<D> && requires(const D data) { data.read(0); };

/// For a view that a device can stand in for, this has `Source` and `step_of(view)`.
template <class D>
struct DeviceStep {};

template <class Below, int Cuts = 0, bool Augments = false>
struct DeviceStepOver {
  using Source = Below;
  static constexpr int cuts = Cuts;
  static constexpr bool augments = Augments;
};

template <Indexed D>
struct DeviceStep<Selection<D>> : DeviceStepOver<D> {
  static ChainStep step_of(const Selection<D>& view) {
    return {.pick = [&view](std::size_t index, const ReadContext& /*context*/) { return view.source_index(index); }};
  }
};

template <Indexed D>
struct DeviceStep<Balanced<D>> : DeviceStepOver<D> {
  static ChainStep step_of(const Balanced<D>& view) {
    return {
        .pick = [&view](std::size_t index, const ReadContext& context) { return view.source_index(index, context); }};
  }
};

template <Indexed D>
struct DeviceStep<RandomPatches<D>> : DeviceStepOver<D, 1> {
  static ChainStep step_of(const RandomPatches<D>& view) {
    return {.pick = [&view](std::size_t index, const ReadContext& /*context*/) { return view.image_of(index); },
            .cut = [&view](const Frame& frame, Random& random) { return view.crop().plan(frame, random); },
            .fill = view.crop().options.fill,
            .cuts_patches = true,
            .reads_mask = view.favours_foreground()};
  }
};

template <Indexed D, bool AtRandom>
struct DeviceStep<Transformed<D, Moving<Crop<AtRandom>>>> : DeviceStepOver<D, 1> {
  static ChainStep step_of(const Transformed<D, Moving<Crop<AtRandom>>>& view) {
    const Crop<AtRandom>& crop = view.function().geometry;
    return {.cut = [&crop](const Frame& frame, Random& random) { return crop.plan(frame, random); },
            .fill = crop.options.fill,
            .nests_context = AtRandom};
  }
};

template <Indexed D>
struct DeviceStep<Transformed<D, Moving<Pad>>> : DeviceStepOver<D, 1> {
  static ChainStep step_of(const Transformed<D, Moving<Pad>>& view) {
    const Pad& pad = view.function().geometry;
    return {.cut = [&pad](const Frame& frame, Random& random) { return pad.plan(frame, random); }, .fill = pad.fill};
  }
};

template <Indexed D>
struct DeviceStep<Transformed<D, Moving<Augment>>> : DeviceStepOver<D, 0, true> {
  static ChainStep step_of(const Transformed<D, Moving<Augment>>& view) {
    const Augment& augment = view.function().geometry;
    return {.augment = &augment, .fill = augment.options.fill, .nests_context = true};
  }
};

template <class D>
concept Movable = requires { typename DeviceStep<D>::Source; };

template <class D>
inline constexpr bool is_padding = false;
template <class D>
inline constexpr bool is_padding<Transformed<D, Moving<Pad>>> = true;

/// What the device takes over from the end of a chain.
enum class Handover : std::uint8_t {
  random_steps,  // all from the first random step on, so that the samples before that step can be stored
  augment,       // all from the last `augment` on
};

/// The view that keeps a chain on the host, and why. Both are null if there is none.
struct Obstacle {
  const char* step = nullptr;
  const char* reason = nullptr;
};

template <class D>
inline constexpr Obstacle obstacle_of{"a datastore or view that reads with a ReadContext",
                                      "may give other samples in each epoch"};

inline constexpr const char* follows_random_step =
    "runs only on the host, and comes after a random step; put it before the random steps";

template <class Inputs, class Targets>
inline constexpr Obstacle obstacle_of<Combined<Inputs, Targets>>{"combine", follows_random_step};
template <class First, class Second>
inline constexpr Obstacle obstacle_of<Concatenation<First, Second>>{"concatenate", follows_random_step};
template <class D>
inline constexpr Obstacle obstacle_of<Serial<D>>{"serial", follows_random_step};
template <class D>
inline constexpr Obstacle obstacle_of<Weighted<D>>{"weighted", follows_random_step};

template <class D, class Function>
inline constexpr Obstacle obstacle_of<Transformed<D, Function>>{
    [] {
      if constexpr (BuiltInTransform<Function>) {
        return Function::name;
      } else {
        return "a transform of your own";
      }
    }(),
    Draws<Function, ItemOf<D>> ? "draws random numbers, and runs only on the host" : follows_random_step};

/// Splits a chain for a device. `Stored` is the datastore that stays on the host.
template <class D, Handover What, int Cuts = 0, bool Augmented = false>
struct ChainSplit {
  using Stored = D;
  static constexpr bool has_steps = Cuts > 0 || Augmented;

  static constexpr Obstacle obstacle = [] {
    if constexpr (!Indexed<D>) {
      return Obstacle{"a stream", "has no indices to pick samples by"};
    } else if constexpr (What == Handover::augment ? Augmented : Repeatable<D>) {
      return Obstacle{};
    } else if constexpr (Repeatable<D>) {
      return Obstacle{"this chain", "has no augment at its end"};
    } else if constexpr (!Movable<D>) {
      return obstacle_of<D>;
    } else if constexpr (HasTuples<D>) {
      return Obstacle{"a random crop or an augment of tuples", "runs only on the host"};
    } else if constexpr (DeviceStep<D>::augments) {
      return Obstacle{"a second augment", "would need a pass of its own; merge the options of the two"};
    } else {
      return Obstacle{"a fourth crop or padding", "is more than a GPU applies at once"};
    }
  }();

  /// Appends the steps that move, and returns the datastore below them.
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): the chain outlives its steps
  static const D& split(const D& data, std::vector<ChainStep>& /*steps*/) { return data; }
};

/// A padding under a crop moves too, so that its border need not be stored.
template <class D, Handover What, int Cuts, bool Augmented>
concept MovesNext =
    Movable<D> && !(HasTuples<D> && (DeviceStep<D>::cuts > 0 || DeviceStep<D>::augments)) &&
    Cuts + DeviceStep<D>::cuts <= most_cuts && !(Augmented && DeviceStep<D>::augments) &&
    (What == Handover::augment ? !Augmented && !Repeatable<D> : !Repeatable<D> || (Cuts > 0 && is_padding<D>));

template <class D, Handover What, int Cuts, bool Augmented>
  requires MovesNext<D, What, Cuts, Augmented>
struct ChainSplit<D, What, Cuts, Augmented> {
  using Step = DeviceStep<D>;
  using Below = ChainSplit<typename Step::Source, What, Cuts + Step::cuts, Augmented || Step::augments>;
  using Stored = typename Below::Stored;
  static constexpr bool has_steps = Below::has_steps;
  static constexpr Obstacle obstacle = Below::obstacle;

  static const Stored& split(const D& view, std::vector<ChainStep>& steps) {
    const Stored& stored = Below::split(view.source(), steps);
    steps.push_back(Step::step_of(view));
    return stored;
  }
};

/// Stands for a chain in a loader, and gives each sample as it is before the steps that a device takes over.
template <class D, class Stored>
struct Undistorted {
  const D& data;
  const Stored& stored;
  const DeviceChain& chain;

  std::size_t size() const { return static_cast<std::size_t>(data.size()); }

  auto read(std::size_t /*index*/, const ReadContext& context) const {
    const DeviceChain::Origin origin = chain.origin_of(context);
    return read_item(stored, origin.index, origin.context);
  }

  Locality locality() const
    requires requires(const D whole) { whole.locality(); }
  {
    const auto [run, runs_mixed] = data.locality();
    return {static_cast<std::size_t>(run), static_cast<std::size_t>(runs_mixed)};
  }

  /// A crop after the warp would seem to have evened out the sizes, so an error has to say what is being read.
  std::string name(std::size_t index) const {
    const bool is_cut_later = chain.cuts() > chain.cuts_before_warp();
    return sample_name(data, index) + (is_cut_later ? " (as augment_on_device reads it, before augment)" : "");
  }

  std::vector<std::string> class_names() const { return class_names_of(data); }
};

}  // namespace millrace::detail
