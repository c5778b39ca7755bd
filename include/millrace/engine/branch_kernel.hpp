#pragma once

#include <memory>
#include <millrace/engine/kernel.hpp>

// The work of the operations that join branches, or split their gradients.
namespace millrace::detail {

template <class S>
struct AddArrays {
  const S* first;
  const S* second;
  S* sum;
  bool relu;
  const S* relu_mask;  // or null

  bool allows_wide_lanes() const { return wide_aligned(first, second, sum, relu_mask); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    using V = ValueOf<decltype(lanes)>;
    V total = lanes.stream(first + site.index) + lanes.stream(second + site.index);
    if (relu) total = math::max(total, V(0));
    if (relu_mask != nullptr) total = math::select(lanes.stream(relu_mask + site.index) > V(0), total, V(0));
    lanes.store(sum + site.index, total);
  }
};

/// Copies some channels from one image or volume to another. The two are aligned at their first pixels, and zeros stand
/// for what the source lacks. The grid has the destination's pixels and the copied channels.
template <class S>
struct CopyChannels {
  const S* from;
  SpatialExtents source;  // Its `channels` are the step between its pixels, and so are the destination's.
  S* to;
  SpatialExtents destination;
  const S* residual = nullptr;  // laid out as the destination
  StridedArray<S> relu_mask{};  // with the destination's pixels

  bool allows_wide_lanes() const {
    return wide_aligned(from, source.channels, to, destination.channels, residual, relu_mask.data,
                        relu_mask.pixel_step);
  }

  struct Located {
    Index pixel;
    const S* source;  // null where the source lacks the pixel
  };

  MILLRACE_PORTABLE Located locate(const Site& site) const {
    const Index z = destination.slice_of(site);
    const bool has_source = z < source.depth && site.y < source.height && site.x < source.width;
    return {
        (site.sample * destination.height + site.y) * destination.width + site.x,
        has_source ? from + source.pixel(destination.sample_of(site), z, site.y, site.x) * source.channels : nullptr};
  }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const { (*this)(lanes, site, locate(site)); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, const Located& located) const {
    using V = ValueOf<decltype(lanes)>;
    const Index pixel = located.pixel;
    const Index at = pixel * destination.channels + site.channel;
    V value = residual != nullptr ? lanes.stream(residual + at) : V(0);
    if (located.source != nullptr) value += lanes.stream(located.source + site.channel);
    if (relu_mask.data != nullptr) {
      const V rectified = lanes.stream(relu_mask.data + pixel * relu_mask.pixel_step + site.channel);
      value = math::select(rectified > V(0), value, V(0));
    }
    lanes.store(to + at, value);
  }
};

/// Runs the two functors above. The calls are virtual, so that only a network with branches compiles them.
template <class T, Backend B>
class BranchKernel : public AnyKernel {
 public:
  virtual void add(const B& backend, Index count, const AddArrays<T>& functor) const = 0;
  virtual void copy(const B& backend, const Grid& grid, const CopyChannels<T>& functor) const = 0;

  /// The engine calls these two only on a backend that `HasBf16Kernels`.
  virtual void add(const B& backend, Index count, const AddArrays<Bfloat16>& functor) const = 0;
  virtual void copy(const B& backend, const Grid& grid, const CopyChannels<Bfloat16>& functor) const = 0;
};

template <class T, Backend B>
std::unique_ptr<AnyKernel> make_branch_kernel() {
  struct Concrete final : BranchKernel<T, B> {
    void add(const B& backend, Index count, const AddArrays<T>& functor) const override {
      backend.template for_each<T>(Grid::flat(count), functor);
    }
    void copy(const B& backend, const Grid& grid, const CopyChannels<T>& functor) const override {
      backend.template for_each<T>(grid, functor);
    }
    void add(const B& backend, Index count, const AddArrays<Bfloat16>& functor) const override {
      if constexpr (HasBf16Kernels<B, T>) backend.template for_each<T>(Grid::flat(count), functor);
    }
    void copy(const B& backend, const Grid& grid, const CopyChannels<Bfloat16>& functor) const override {
      if constexpr (HasBf16Kernels<B, T>) backend.template for_each<T>(grid, functor);
    }
  };
  return std::unique_ptr<AnyKernel>(new Concrete);
}

}  // namespace millrace::detail
