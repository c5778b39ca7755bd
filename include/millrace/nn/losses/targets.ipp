#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <millrace/core/pixels.hpp>
#include <millrace/nn/losses/targets.hpp>

namespace millrace::detail {

MILLRACE_HOT_API void naming_target(std::size_t position, std::size_t count, FunctionRef<void()> work) {
  if (count == 1) return work();
  try {
    work();
  } catch (const TargetError& error) {
    throw TargetError(error.position(), text(error.cause(), " (target ", position, ')'));
  } catch (const ShapeError& error) {
    fail<ShapeError>("target ", position, ": ", error.what());
  }
}

MILLRACE_API void refuse_padded_device_targets() {
  fail<ShapeError>(
      "targets for each step of a padded batch cannot stay in the backend's memory; pass them as a Tensor");
}

MILLRACE_HOT_API void check_target_shape(const TargetRules& rules, const Shape& output, const Shape& targets) {
  if (rules.takes_labels && output.back() < 2) {
    fail<ShapeError>("this loss needs a score for each of at least 2 classes, but the output is ", output.unstacked(),
                     "; for a single score use BinaryCrossEntropy");
  }
  Shape expected = output;
  if (rules.takes_labels || rules.outputs > 1) expected[output.rank() - 1] = 1;
  if (targets.rank() > 0 && targets[0] == output[0] && targets.squeezed() == expected.squeezed()) return;
  fail<ShapeError>("the network's output for a sample is ", output.unstacked(),
                   ", so this loss needs a target of shape ", expected.unstacked().squeezed(), ", but the batch of ",
                   output[0], " has targets of shape ", targets);
}

[[noreturn]] inline void refuse_target(const TargetRules& rules, const AnyView& targets, Index position,
                                       Index classes) {
  const std::size_t sample = to_size(position / targets.shape.unstacked().elements());
  const std::string value = targets.element->text(targets.address_of(position));
  if (rules.has_range && targets[position] == no_label)
    throw TargetError(sample, "has no label, and this loss cannot ignore a sample; leave it out, or use CrossEntropy");
  if (rules.has_range) {
    throw TargetError(
        sample, text("has the target ", value, ", but this loss needs one from ", rules.lowest, " to ", rules.highest));
  }
  throw TargetError(sample, text("has the label ", value, ", which is not one of the network's ", classes,
                                 " classes; labels run from 0 to ", classes - 1));
}

/// Whether a loss accepts this target. An ignored label is replaced by -1.
inline bool accept_target(const TargetRules& rules, double& value, Index classes) {
  if (!rules.takes_labels) return !rules.has_range || (value >= rules.lowest && value <= rules.highest);
  if (value != rules.ignore_label) return value == no_label || (value >= 0 && value < static_cast<double>(classes));
  value = -1;
  return true;
}

/// Checks and converts some consecutive elements of a batch's targets.
inline void convert_range(const TargetRules& rules, Index classes, const AnyView& targets, Interval range,
                          std::byte* to) {
  if (!rules.takes_labels && !rules.has_range && targets.element->code == rules.element->code) {
    std::memcpy(to, targets.address_of(range.begin), to_size(range.size()) * targets.element->size);
    return;
  }
  std::array<double, 256> block{};
  for (Index first = range.begin; first < range.end; first += std::ssize(block)) {
    const Index size = std::min(std::ssize(block), range.end - first);
    targets.element->widen(targets.address_of(first), size, block.data());
    for (Index i = 0; i < size; ++i) {
      if (!accept_target(rules, block[to_size(i)], classes)) refuse_target(rules, targets, first + i, classes);
    }
    rules.element->narrow(block.data(), size, to + to_size(first - range.begin) * rules.element->size);
  }
}

/// `convert_targets` where the outputs or the targets are padded. Each sample needs a target for each of its steps.
inline AnyView convert_padded_targets(const TargetRules& rules, const AnyView& output, const AnyView& targets,
                                      HostMemory& memory) {
  if (targets.shape.rank() < 2) {
    fail<ShapeError>(
        "the network gives an output for each step, but each sample has one target; end the sequence with LastStep or "
        "a global pooling");
  }
  for (Index sample = 0; sample < std::min(targets.shape[0], output.shape[0]); ++sample) {
    if (targets.length_of(sample) == output.length_of(sample)) continue;
    throw TargetError(to_size(sample),
                      text("has a target of length ", targets.length_of(sample),
                           ", but the network's output for it has the length ", output.length_of(sample),
                           output.shape.rank() > 2 ? "; give it one target for each step of that output"
                                                   : "; give all the targets that length"));
  }
  Shape shape = targets.shape;
  shape[1] = output.shape[1];
  check_target_shape(rules, output.shape, shape);

  const Index width = shape.unstacked().unstacked().elements();
  const std::size_t step_bytes = to_size(width) * rules.element->size;
  memory.reserve(to_size(shape.elements()) * rules.element->size);
  for (Index sample = 0; sample < shape[0]; ++sample) {
    std::byte* const to = static_cast<std::byte*>(memory.data()) + to_size(sample * shape[1]) * step_bytes;
    const Index first = sample * targets.shape[1] * width;
    const Index length = output.length_of(sample);
    convert_range(rules, output.shape.back(), targets, {first, first + length * width}, to);
    // A label whose bits are all set is -1, which is ignored.
    std::memset(to + to_size(length) * step_bytes, rules.takes_labels ? 0xFF : 0,
                to_size(shape[1] - length) * step_bytes);
  }
  return {memory.data(), shape, rules.element, false, output.lengths};
}

MILLRACE_HOT_API AnyView convert_targets(const TargetRules& rules, const Shape& output, const AnyView& targets,
                                         HostMemory& memory, const Length* output_lengths) {
  if (output_lengths != nullptr || targets.lengths != nullptr)
    return convert_padded_targets(rules, {.shape = output, .lengths = output_lengths}, targets, memory);
  check_target_shape(rules, output, targets.shape);
  const Index count = targets.shape.elements();
  memory.reserve(to_size(count) * rules.element->size);
  convert_range(rules, output.back(), targets, {0, count}, static_cast<std::byte*>(memory.data()));
  return {memory.data(), targets.shape, rules.element};
}

}  // namespace millrace::detail
