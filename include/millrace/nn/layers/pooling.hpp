#pragma once

#include <millrace/nn/layer.hpp>
#include <millrace/nn/layers/pooling_functors.hpp>
#include <millrace/nn/tags.hpp>
#include <optional>
#include <string>

namespace millrace {
namespace detail {

/// Without windows, the pooling covers the whole input.
struct PoolingOptions {
  std::optional<Windows> windows{};

  Windows windows_for(const Shape& input) const {
    const SpatialExtents whole(input);
    const TagValue size{whole.height, whole.width, whole.depth};
    return windows.value_or(Windows::of(size, size, {}));
  }
};

template <bool IsMax, class T, Backend B>
class PoolingKernel {
 public:
  PoolingKernel(LayerSetup& setup, const PoolingOptions& options)
      : pooling_(setup.input, options.windows_for(setup.input)) {
    pooling_.is_global = !options.windows;
    setup.memory = LayerMemory{.backward_reads_input = false,
                               .backward_reads_output = false,
                               .kept_per_sample = IsMax ? setup.output.elements() : 0};
  }

  template <class S = T>
  void forward(const ForwardPass<T, B, S>& pass) const {
    const Grid grid = pooling_.out.grid(pass.batch);
    Pooling pooling = pooling_of(pass);
    if (pass.fused.input_step > 0) pooling.in.channels = pass.fused.input_step;  // The grid keeps the true count.
    if constexpr (IsMax) {
      with_winners<S>(pass.training ? pass.kept : nullptr, [&]<class Tap>(Tap* winners) {
        pass.backend.template for_each<T>(grid, MaxPoolForward<T, S, Tap>{pooling, pass.input, pass.output, winners});
      });
    } else {
      pass.backend.template for_each<T>(grid, AveragePoolForward<T, S>{pooling, pass.input, pass.output});
    }
  }

  template <class S = T>
  void backward(const BackwardPass<T, B, S>& pass) const {
    with_winners<S>(pass.kept, [&]<class Tap>(Tap* winners) {
      pass.backend.template for_each<T>(
          pooling_.in.grid(pass.batch),
          PoolBackward<T, S, Tap, IsMax>{pooling_of(pass), pass.output_gradient, winners, pass.input_gradient,
                                         pass.fused.residual, pass.fused.relu_mask});
    });
  }

 private:
  Pooling pooling_of(const LayerPass<T, B>& pass) const {
    Pooling pooling = pooling_;
    pooling.lengths = pass.lengths;
    return pooling;
  }

  /// The winners' taps are stored like the activations, unless there are more taps than bf16 counts exactly.
  template <class S>
  void with_winners(T* kept, const auto& use) const {
    if constexpr (IsMax && !std::is_same_v<S, T>) {
      if (pooling_.windows.taps() <= 256) return use(reinterpret_cast<S*>(kept));
    }
    use(kept);
  }

  Pooling pooling_;
};

template <bool IsMax, Index Size, class... Tags>
class PoolingLayer {
  using Set = TagSet<Tags...>;
  using enum TagKind;
  static_assert(Size > 0, "millrace: a pooling's size must be positive");
  static_assert(Set::template within<stride, padding, kernel_width, kernel_depth>,
                "millrace: a pooling takes the tags Stride, Padding, KernelWidth and KernelDepth, each at most once");

  static constexpr TagValue size = Set::window_size(Size);
  static constexpr TagValue step = Set::template value_or<stride>(size);
  static constexpr TagValue border = Set::template value_or<padding>({0, 0});
  static_assert(2 * border.y <= size.y && 2 * border.x <= size.x && 2 * border.z <= size.z,
                "millrace: a pooling's padding can be at most half its size");

 public:
  static constexpr Windows windows = Windows::of(size, step, border);

  static constexpr Index reach = windows.reach();
  /// Whether the windows lie side by side in an image, with no padding.
  static constexpr bool tiles = step.y == size.y && step.x == size.x && border.y == 0 && border.x == 0;
  static constexpr PoolingOptions options{windows};
  static constexpr LayerRole role{IsMax ? LayerKind::max_pool : LayerKind::average_pool, false, tiles, windows};

  static std::string name() {
    const bool is_square = size.y == size.x && step.y == step.x && border.y == border.x;
    const Index in_slice = is_square ? 1 : 2;
    const Index axes = Set::suit_axes(2) ? in_slice : 3;
    return text(IsMax ? "MaxPool(" : "AveragePool(", windows.describe(Windows::of(size, size, {}), axes), ')');
  }

  static constexpr Inferred infer(const Shape& input) {
    if (!is_spatial(input)) return not_spatial;
    if (!Set::suit_axes(input.rank() - 1))
      return Inferred::refuse(any_shape(input.rank() == 4 ? 2 : 3), Misfit::tag_axes);
    return windows.slide(input, input.back());
  }

  template <class T, Backend B>
  using Bound = BuiltIn<PoolingKernel<IsMax, T, B>, PoolingLayer>;
};

template <bool IsMax>
struct GlobalPoolingLayer {
  static constexpr PoolingOptions options{};
  static constexpr LayerRole role{IsMax ? LayerKind::max_pool : LayerKind::average_pool};

  static std::string name() { return IsMax ? "GlobalMaxPool" : "GlobalAveragePool"; }

  static constexpr Inferred infer(const Shape& input) { return is_spatial(input) ? Shape{input.back()} : not_spatial; }

  template <class T, Backend B>
  using Bound = BuiltIn<PoolingKernel<IsMax, T, B>, GlobalPoolingLayer>;
};

}  // namespace detail

/// The largest value in each window of a signal, an image or a volume. The stride is the size unless a tag says
/// otherwise, and what is left over at the end is dropped. Tags: `Stride`, `Padding`, `KernelWidth` and `KernelDepth`.
template <Index Size, class... Tags>
struct MaxPool : detail::PoolingLayer<true, Size, Tags...> {};

/// The mean of each window, in which padding counts as zeros. Otherwise like `MaxPool`.
template <Index Size, class... Tags>
struct AveragePool : detail::PoolingLayer<false, Size, Tags...> {};

/// Each channel's mean over a whole signal, image or volume. The output is flat.
struct GlobalAveragePool : detail::GlobalPoolingLayer<false> {};

/// Each channel's largest value over a whole signal, image or volume. The output is flat.
struct GlobalMaxPool : detail::GlobalPoolingLayer<true> {};

}  // namespace millrace
