#pragma once

#include <cstddef>
#include <functional>
#include <millrace/data/on_device/sample_plan.hpp>
#include <millrace/data/transforms/augment.hpp>
#include <millrace/data/transforms/crop.hpp>
#include <vector>

namespace millrace::detail {

/// One view at the end of a chain. It may pick another sample of its source, and it may cut or augment that sample.
struct ChainStep {
  std::function<std::size_t(std::size_t index, const ReadContext&)> pick{};
  std::function<Cutting(const Frame&, Random&)> cut{};
  const Augment* augment = nullptr;
  Border fill{};
  bool nests_context = false;  // Its source gets `context.nested()`.
  bool cuts_patches = false;   // It takes only images, and also cuts a target that is larger than its input.
  bool reads_mask = false;     // Its draws depend on the mask's values, which a plan cannot see.
};

/// The views at the end of a chain, as a list that plans samples for a device. The views must outlive it.
class DeviceChain {
 public:
  /// The steps are in the order in which a sample goes through them. At most one augments.
  explicit DeviceChain(std::vector<ChainStep> steps);

  /// The sample that the chain reads from the datastore below it, and the context of that read.
  struct Origin {
    std::size_t index;
    ReadContext context;
  };

  /// `context.position` is the sample's index at the end of the chain.
  Origin origin_of(const ReadContext& context) const;

  struct Planned {
    SamplePlan plan{};
    Shape input;
    Shape target;
    unsigned fills_used = 0;  // a bit for each place of `fills()` whose border the sample may show
  };

  /// Why the steps must stay on the host for an input of this shape, or null. The chain's type cannot show this.
  const char* obstacle_for(const Shape& input) const;

  /// Draws what the views would draw for a stored sample of these shapes, and throws what they would throw.
  Planned plan(const ReadContext& context, const Shape& input, const Shape& target) const;

  /// Each cut's border, and at `most_cuts` that of the warp.
  const std::vector<Border>& fills() const { return fills_; }
  int cuts() const { return cuts_; }
  int cuts_before_warp() const { return cuts_before_warp_; }

  /// Null if no step augments.
  const AugmentOptions* augment_options() const { return augment_ != nullptr ? &augment_->options : nullptr; }

 private:
  /// Plans the first `count` steps, and gives the number of cuts among them.
  int plan_steps(std::size_t count, const ReadContext& context, Planned& planned) const;

  std::vector<ChainStep> steps_;
  std::vector<Border> fills_;
  const Augment* augment_ = nullptr;
  int cuts_ = 0;
  int cuts_before_warp_ = 0;
};

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/data/on_device/device_chain.ipp>
#endif
