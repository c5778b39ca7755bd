#pragma once

#include <millrace/backend/plain_convolution.hpp>
#include <millrace/nn/layer.hpp>

// What convolutions and their transposes share: the geometry, and the three calls to the backend.
namespace millrace::detail {

struct ConvolutionOptions {
  Windows windows;
  Index groups;
  bool with_bias;
  Initializer (*initializer)(Index fan_in, Index fan_out);
};

/// A convolution of one sample, and its weight.
template <class T, Backend B>
class BoundConvolution {
 public:
  /// `input` is what the convolution reads, which is a transposed layer's output.
  BoundConvolution(LayerSetup& setup, const Shape& input, Index filters, const ConvolutionOptions& options,
                   bool is_transposed)
      : one_sample_(describe(input, filters, options)) {
    const Convolution& c = one_sample_;
    const Index axes = input.rank() - 1;
    Shape shape{filters};
    for (Index axis = 0; axis < axes; ++axis) shape.push_back(options.windows.along(axis, axes).size);
    shape.push_back(c.group_channels());
    const Index strides = c.axial.stride * c.vertical.stride * c.horizontal.stride;
    const Index taps_on_an_input = std::max<Index>(c.taps() / strides, 1);
    const Initializer initializer =
        is_transposed ? options.initializer(taps_on_an_input * c.group_filters(), c.taps() * c.group_channels())
                      : options.initializer(c.taps() * c.group_channels(), c.taps() * c.group_filters());
    weight_ = setup.weight("weight", shape, initializer, ParameterLayout::filters);
  }

  template <class S>
  void convolve(const LayerPass<T, B>& pass, const S* input, S* output, const Epilogue<T, S>& epilogue,
                [[maybe_unused]] const OutputLayout<T>& layout = {}) const {
    const Convolution c = of_batch(pass.batch);
    const S* weights = pass.template factor<S>(weight_);
    if constexpr (!ConvolvesVolumes<B>) {
      if (c.is_volumetric()) return plain_convolve(pass.backend, c, input, weights, output, epilogue);
    }
    if constexpr (TakesPixelLoader<B>) {
      pass.backend.convolve(c, input, weights, output, epilogue, layout, pass.weight_cache, pass.loader);
    } else if constexpr (TakesOutputLayout<B>) {
      pass.backend.convolve(c, input, weights, output, epilogue, layout);
    } else {
      pass.backend.convolve(c, input, weights, output, epilogue);
    }
  }

  template <class S>
  void input_gradient(const LayerPass<T, B>& pass, const S* output_gradient, S* gradient,
                      const Epilogue<T, S>& epilogue, [[maybe_unused]] const OutputLayout<T>& layout) const {
    const Convolution c = of_batch(pass.batch);
    const S* weights = pass.template factor<S>(weight_);
    if constexpr (!ConvolvesVolumes<B>) {
      if (c.is_volumetric())
        return plain_convolve_input_gradient(pass.backend, c, output_gradient, weights, gradient, epilogue);
    }
    if constexpr (CachesWeights<B>) {
      pass.backend.convolve_input_gradient(c, output_gradient, weights, gradient, epilogue, layout, pass.weight_cache);
    } else if constexpr (TakesOutputLayout<B>) {
      pass.backend.convolve_input_gradient(c, output_gradient, weights, gradient, epilogue, layout);
    } else {
      pass.backend.convolve_input_gradient(c, output_gradient, weights, gradient, epilogue);
    }
  }

  /// A gradient in bf16 is staged, and the model widens it later: see `GradientStaging`.
  template <class S>
  void weight_gradient(const BackwardPass<T, B, S>& pass, const S* input, const S* output_gradient) const {
    const Convolution c = of_batch(pass.batch);
    if constexpr (std::is_same_v<S, T>) {
      T* gradient = pass.gradient(weight_);
      if constexpr (!ConvolvesVolumes<B>) {
        if (c.is_volumetric()) return plain_convolve_weight_gradient(pass.backend, c, input, output_gradient, gradient);
      }
      if constexpr (TakesPixelLoader<B>) {
        pass.backend.convolve_weight_gradient(c, input, output_gradient, gradient, pass.loader);
      } else {
        pass.backend.convolve_weight_gradient(c, input, output_gradient, gradient);
      }
    } else {
      pass.backend.write_weight_gradient(c, input, output_gradient, pass.parameters.staging().data() + weight_.offset);
    }
  }

 private:
  static Convolution describe(const Shape& input, Index filters, const ConvolutionOptions& options) {
    const SpatialExtents in(input);
    const Windows windows = options.windows.for_axes(input.rank() - 1);
    return {1,        in.height,        in.width,           in.channels,
            filters,  windows.vertical, windows.horizontal, options.groups,
            in.depth, windows.axial};
  }

  Convolution of_batch(Index samples) const {
    Convolution convolution = one_sample_;
    convolution.samples = samples;
    return convolution;
  }

  Convolution one_sample_;
  Parameter weight_;
};

}  // namespace millrace::detail
