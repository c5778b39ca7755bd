#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <millrace/data/transforms/resample.hpp>
#include <millrace/inspect/maps.hpp>
#include <numeric>
#include <span>
#include <vector>

namespace millrace::detail {

/// The extents of the input that a map is for.
inline SpatialExtents mapped_extents(const AnyModel& model, const ScoreOptions& options) {
  static_cast<void>(model.output_shape(options.output));  // It refuses an output that the model lacks.
  const Shape& input = model.input_shape(options.input);
  if (!is_spatial(input) || input.rank() > 3)
    fail<ShapeError>("a map needs an image or a signal, but the input is ", input, "; use input_gradient");
  return SpatialExtents(input);
}

inline void refuse_ids(const AnyModel& model, std::size_t input, const char* what) {
  if (model.takes_ids(input))
    fail(what, " needs an input of numbers, but input ", input, " holds ids; use grad_cam or activations");
}

inline Shape map_shape(const Shape& input) { return input.rank() == 3 ? Shape{input[0], input[1]} : Shape{input[0]}; }

MILLRACE_API Tensor<double> raw_gradient(const AnyModel& model, Tensor<double> scaled, const AnyViews& batch,
                                         std::size_t input) {
  refuse_ids(model, input, "input_gradient");
  const InputScaling& scaling = scaling_in(model.options(), input);
  const double divisor = divisor_for(name_of(*batch[input].element), scaling);
  for (std::size_t i = 0; i < scaled.size(); ++i)
    scaled[i] /= divisor * (scaling.deviation.empty() ? 1 : scaling.deviation[i % scaling.deviation.size()]);
  scaled.reshape(batch[input].shape.unstacked());
  return scaled;
}

MILLRACE_API ValueId find_grad_cam_value(const AnyModel& model, const GradCamOptions& options) {
  mapped_extents(model, options.score);
  const Graph& graph = model.lowered();
  const Index rank = model.input_shape(options.score.input).rank();
  std::vector<bool> follows_input(graph.values.size());
  std::vector<bool> leads_to_score(graph.values.size());
  follows_input[graph.inputs[options.score.input]] = true;
  leads_to_score[graph.outputs[options.score.output]] = true;
  for (const Operation& operation : graph.forward) {
    for (const ValueId input : operation.inputs)
      follows_input[operation.outputs[0]] = follows_input[operation.outputs[0]] || follows_input[input];
  }
  const ValueId named = options.layer.empty() ? none : value_at(model, options.layer);
  for (auto operation = graph.forward.rbegin(); operation != graph.forward.rend(); ++operation) {
    const ValueId value = operation->outputs[0];
    if (!leads_to_score[value]) continue;
    for (const ValueId input : operation->inputs) leads_to_score[input] = true;
    const Shape& shape = graph.values[value].shape;
    const bool is_wanted = named != none ? value == named : shape.elements() > shape.back();
    if (is_wanted && follows_input[value] && shape.rank() == rank) return value;
  }
  return none;
}

MILLRACE_API ValueId grad_cam_value(const AnyModel& model, const GradCamOptions& options) {
  if (const ValueId value = find_grad_cam_value(model, options); value != none) return value;
  fail("Grad-CAM needs a layer with pixels between the input and the score, and ",
       !options.layer.empty() ? text("layer ", options.layer, " is not one") : "there is none");
}

MILLRACE_API Tensor<float> grad_cam_of(const Inspection& inspection, const Shape& input) {
  const SpatialExtents layer(inspection.activations.shape());
  const Index pixels = layer.height * layer.width;
  std::vector<double> weights(to_size(layer.channels));
  for (std::size_t i = 0; i < inspection.activation_gradient.size(); ++i)
    weights[i % weights.size()] += inspection.activation_gradient[i] / static_cast<double>(pixels);
  Tensor<float> coarse({layer.height, layer.width, 1});
  for (Index pixel = 0; pixel < pixels; ++pixel) {
    const double sum =
        std::inner_product(weights.begin(), weights.end(), &inspection.activations[pixel * layer.channels], 0.0);
    coarse[pixel] = static_cast<float>(std::max(sum, 0.0));
  }
  const SpatialExtents whole(input);
  Tensor<float> map = resampled(pixels_of(coarse), whole.height, whole.width, Interpolation::bilinear, false, nullptr);
  if (const float peak = *std::max_element(map.begin(), map.end()); peak > 0) {
    for (float& value : map) value /= peak;
  }
  map.reshape(map_shape(input));
  return map;
}

/// Patches in rows and columns. The last row and the last column are moved back to end at the edge.
inline std::vector<Region> occluding_patches(const SpatialExtents& image, const OcclusionOptions& options) {
  check_option(options.size >= 0, "the patch's size", options.size, "positive, or 0 for the default");
  const Index side = options.size > 0 ? options.size.value : divide_up(std::max(image.height, image.width), 4);
  check_option(options.stride >= 0 && options.stride <= side, "the stride", options.stride,
               "from 1 to the patch's size, or 0 for the default");
  const Index stride = options.stride > 0 ? options.stride.value : divide_up(side, 2);
  const Index height = std::min(side, image.height);
  const Index width = std::min(side, image.width);
  std::vector<Region> patches;
  for (Index top = 0; top < image.height - height + stride; top += stride) {
    for (Index left = 0; left < image.width - width + stride; left += stride)
      patches.push_back({std::min(top, image.height - height), std::min(left, image.width - width), height, width});
  }
  return patches;
}

/// One pixel with each channel's mean, in the image's own element type.
inline std::vector<std::byte> mean_pixel(const AnyView& image, Index channels) {
  std::vector<double> means(to_size(channels));
  const Index size = image.shape.elements();
  const Index pixels = size / channels;
  for (Index i = 0; i < size; ++i) means[to_size(i % channels)] += image[i];
  for (double& mean : means)
    mean = image.element->is_real ? mean / static_cast<double>(pixels) : std::round(mean / static_cast<double>(pixels));
  std::vector<std::byte> pixel(means.size() * image.element->size);
  image.element->narrow(means.data(), channels, pixel.data());
  return pixel;
}

/// A copy of a sample for each patch, in which that patch of one input is filled with `pixel`.
inline AnyViews occluded(AnyViews sample, std::size_t input, Index width, std::span<const Region> patches,
                         const std::vector<std::byte>& pixel, std::array<HostMemory, most_parts>& memory) {
  for (std::size_t k = 0; k < sample.size(); ++k) {
    const std::size_t bytes = sample[k].bytes();
    memory[k].reserve(patches.size() * bytes);
    auto* copy = static_cast<std::byte*>(memory[k].data());
    for (const Region& patch : patches) {
      std::memcpy(copy, sample[k].data, bytes);
      for (Index i = 0; k == input && i < patch.height * patch.width; ++i) {
        const Index place = (patch.top + i / patch.width) * width + patch.left + i % patch.width;
        std::copy(pixel.begin(), pixel.end(), copy + to_size(place) * pixel.size());
      }
      copy += bytes;
    }
    sample[k].data = memory[k].data();
    sample[k].shape[0] = std::ssize(patches);
  }
  return sample;
}

MILLRACE_API Tensor<float> occlusion_of(const AnyModel& model, const AnyViews& sample, OutputOf run,
                                        const OcclusionOptions& options) {
  constexpr std::size_t batch_size = 8;
  const SpatialExtents image = mapped_extents(model, options.score);
  refuse_ids(model, options.score.input, "occlusion_map");
  const std::vector<Region> patches = occluding_patches(image, options);
  const std::vector<std::byte> pixel = mean_pixel(sample[options.score.input], image.channels);
  const Tensor<double> unchanged = run(sample);
  const Tensor<double> weights = score_weights(model, unchanged, options.score);
  const auto score_of = [&](const double* output) {
    return std::inner_product(weights.begin(), weights.end(), output, 0.0);
  };

  const double unchanged_score = score_of(unchanged.data());
  Tensor<float> map(map_shape(model.input_shape(options.score.input)));
  std::vector<float> counts(map.size());
  std::array<HostMemory, most_parts> memory;
  for (std::size_t first = 0; first < patches.size(); first += batch_size) {
    const auto some = std::span(patches).subspan(first, std::min(batch_size, patches.size() - first));
    const Tensor<double> outputs = run(occluded(sample, options.score.input, image.width, some, pixel, memory));
    for (std::size_t k = 0; k < some.size(); ++k) {
      const auto fall = static_cast<float>(unchanged_score - score_of(&outputs[k * weights.size()]));
      for (Index i = 0; i < some[k].height * some[k].width; ++i) {
        const Index place = (some[k].top + i / some[k].width) * image.width + some[k].left + i % some[k].width;
        map[place] += (fall - map[place]) / ++counts[to_size(place)];
      }
    }
  }
  return map;
}

}  // namespace millrace::detail
