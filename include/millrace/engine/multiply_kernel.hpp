#pragma once

#include <array>
#include <memory>
#include <millrace/backend/optional_operations.hpp>
#include <millrace/engine/kernel.hpp>

// The work of `Multiply`, forward and backward.
namespace millrace::detail {

/// The place of each element of a product in one of its factors. The step along a broadcast axis is 0. The axes
/// count from the last, and are padded to a fixed number, so that a GPU unrolls the loops and needs no local memory.
struct FactorSteps {
  FactorSteps(const Shape& factor, const Shape& product) {
    for (Index axis = 0; axis < Shape::max_rank; ++axis) {
      const Index extent = axis < factor.rank() ? factor[factor.rank() - 1 - axis] : 1;
      extents[axis] = axis < product.rank() ? product[product.rank() - 1 - axis] : 1;
      steps[axis] = extent > 1 ? sample_step : 0;
      sample_step *= extent;
    }
  }

  /// `position` counts the product's elements in the whole batch.
  MILLRACE_PORTABLE Index operator()(Index position) const {
    Index place = 0;
    for (Index axis = 0; axis < Shape::max_rank; ++axis) {
      if (extents[axis] == 1) continue;
      place += position % extents[axis] * steps[axis];
      position /= extents[axis];
    }
    return place + position * sample_step;
  }

  Index sample_step = 1;
  Index extents[Shape::max_rank]{};  // NOLINT(*-avoid-c-arrays): std::array is not device code
  Index steps[Shape::max_rank]{};    // NOLINT(*-avoid-c-arrays)
};

/// Multiplies by a factor that has a value for each element, for each channel or for each pixel. The grid is samples x
/// 1 x pixels x channels.
template <class T, class S>
struct ScaleElements {
  const S* first;
  const S* second;
  Index sample_step;  // in the second factor, as is the next
  Index pixel_step;
  bool has_channels;
  S* product;

  bool allows_wide_lanes() const {
    return wide_aligned(first, product) && (!has_channels || wide_aligned(second, sample_step, pixel_step));
  }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    using V = ValueOf<decltype(lanes)>;
    const S* own = second + site.sample * sample_step + site.x * pixel_step;
    const V factor = has_channels ? lanes.load(own + site.channel) : V(static_cast<T>(*own));
    lanes.store(product + site.index, lanes.stream(first + site.index) * factor);
  }
};

template <class T, class S>
struct MultiplyAnyShapes {
  const S* first;
  FactorSteps in_first;
  const S* second;
  FactorSteps in_second;
  S* product;

  MILLRACE_PORTABLE void operator()(Index i) const {
    product[i] = static_cast<S>(static_cast<T>(first[in_first(i)]) * static_cast<T>(second[in_second(i)]));
  }
};

template <class S>
struct SumChannelProducts {
  static constexpr int sums = 1;

  const S* gradient;
  const S* other;

  bool allows_wide_lanes() const { return wide_aligned(gradient, other); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, auto& total) const {
    total[0] += lanes.stream(gradient + site.index) * lanes.stream(other + site.index);
  }
};

template <class T, class S>
struct StoreChannelSums {
  S* to;

  MILLRACE_PORTABLE void operator()(Index channel, const Sums<double, 1>& total) const {
    to[channel] = static_cast<S>(static_cast<T>(total[0]));
  }
};

/// Works out one element of a broadcast factor's gradient, from all the products that the element went into.
template <class T, class S>
struct SumAnyProducts {
  const S* gradient;
  const S* other;
  FactorSteps in_other;
  FactorSteps own;
  Index product_size;  // of one sample
  S* sums;

  MILLRACE_PORTABLE void operator()(Index i) const {
    double total = 0;
    for (Index copy = 0; copy < product_size / own.sample_step; ++copy) {
      Index position = i / own.sample_step * product_size;
      Index rest_of_own = i % own.sample_step;
      Index rest_of_copy = copy;
      for (Index axis = 0, step = 1; axis < Shape::max_rank; step *= own.extents[axis++]) {
        const Index extent = own.extents[axis];
        if (own.steps[axis] != 0) {
          position += rest_of_own % extent * step;
          rest_of_own /= extent;
        } else if (extent > 1) {
          position += rest_of_copy % extent * step;
          rest_of_copy /= extent;
        }
      }
      total += static_cast<T>(gradient[position]) * static_cast<T>(other[in_other(position)]);
    }
    sums[i] = static_cast<S>(static_cast<T>(total));
  }
};

/// The operands of `OperationKind::multiply` or `sum_products`. The shapes are those of one sample.
template <class S>
struct ProductOperands {
  bool sums;
  Index batch;
  const S* first;
  const Shape& first_shape;
  const S* second;
  const Shape& second_shape;
  S* result;
  const Shape& result_shape;
};

/// The calls are virtual, so that only a network with a `Multiply` compiles the functors.
template <class T, Backend B>
class MultiplyKernel : public AnyKernel {
 public:
  virtual void run(const B& backend, const ProductOperands<T>& operands) const = 0;
  /// The engine calls this only on a backend that `HasBf16Kernels`.
  virtual void run(const B& backend, const ProductOperands<Bfloat16>& operands) const = 0;
};

template <class T, Backend B>
class BroadcastProducts final : public MultiplyKernel<T, B> {
 public:
  void run(const B& backend, const ProductOperands<T>& at) const override {
    at.sums ? sum_products(backend, at) : multiply(backend, at);
  }

  void run([[maybe_unused]] const B& backend, [[maybe_unused]] const ProductOperands<Bfloat16>& at) const override {
    if constexpr (HasBf16Kernels<B, T>) at.sums ? sum_products(backend, at) : multiply(backend, at);
  }

 private:
  static Grid grid_of(Index samples, const Shape& shape) {
    return {samples, 1, shape.elements() / shape.back(), shape.back()};
  }

  template <class S>
  static void multiply(const B& backend, const ProductOperands<S>& at) {
    const Grid grid = grid_of(at.batch, at.result_shape);
    const Grid factor = grid_of(at.batch, at.second_shape);
    if (at.first_shape == at.result_shape && (factor.width == 1 || factor.width == grid.width)) {
      return backend.template for_each<T>(
          grid, ScaleElements<T, S>{at.first, at.second, at.second_shape.elements(),
                                    factor.width > 1 ? factor.channels : 0, factor.channels > 1, at.result});
    }
    backend.for_each_index(
        grid.elements(),
        MultiplyAnyShapes<T, S>{
            at.first, {at.first_shape, at.result_shape}, at.second, {at.second_shape, at.result_shape}, at.result});
  }

  /// The first operand is the product's gradient.
  template <class S>
  static void sum_products(const B& backend, const ProductOperands<S>& at) {
    const Shape& product = at.first_shape;
    const Index size = at.result_shape.elements();
    if (at.second_shape != product || size != product.back() || size != at.result_shape.back()) {
      backend.for_each_index(at.batch * size, SumAnyProducts<T, S>{at.first,
                                                                   at.second,
                                                                   {at.second_shape, product},
                                                                   {at.result_shape, product},
                                                                   product.elements(),
                                                                   at.result});
    } else if constexpr (ReducesEachSample<B>) {
      backend.template reduce_each_sample<T>(grid_of(at.batch, product), SumChannelProducts<S>{at.first, at.second},
                                             StoreChannelSums<T, S>{at.result});
    } else {
      for (Index sample = 0, start = 0; sample < at.batch; ++sample, start += product.elements()) {
        backend.template reduce<T>(grid_of(1, product), SumChannelProducts<S>{at.first + start, at.second + start},
                                   StoreChannelSums<T, S>{at.result + sample * size});
      }
    }
  }
};

template <class T, Backend B>
std::unique_ptr<AnyKernel> make_multiply_kernel(LayerSetup& /*setup*/) {
  return std::unique_ptr<AnyKernel>(new BroadcastProducts<T, B>);
}

}  // namespace millrace::detail
