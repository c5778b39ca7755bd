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

MILLRACE_HOT_API AnyView convert_targets(const TargetRules& rules, const Shape& output, const AnyView& targets,
                                         HostMemory& memory) {
  check_target_shape(rules, output, targets.shape);
  const Index count = targets.shape.elements();
  const Index classes = output.back();
  memory.reserve(to_size(count) * rules.element->size);
  auto* converted = static_cast<std::byte*>(memory.data());
  if (!rules.takes_labels && !rules.has_range && targets.element->code == rules.element->code) {
    std::memcpy(converted, targets.data, targets.bytes());
    return {converted, targets.shape, rules.element};
  }
  std::array<double, 256> block{};
  for (Index first = 0; first < count; first += std::ssize(block)) {
    const Index size = std::min(std::ssize(block), count - first);
    targets.element->widen(targets.address_of(first), size, block.data());
    for (Index i = 0; i < size; ++i) {
      if (!accept_target(rules, block[to_size(i)], classes)) refuse_target(rules, targets, first + i, classes);
    }
    rules.element->narrow(block.data(), size, converted + to_size(first) * rules.element->size);
  }
  return {converted, targets.shape, rules.element};
}

}  // namespace millrace::detail
