#pragma once

#include <limits>
#include <type_traits>
#include <vector>

namespace millrace {

/// How stored values become a network's input: `(value / divisor - mean) / deviation`. It is saved with the model.
struct InputScaling {
  double divisor = 0;               ///< 0: the type's maximum for unsigned integers, and 1 for other types
  std::vector<double> mean{};       ///< none, one for all channels, or one for each (the last axis)
  std::vector<double> deviation{};  ///< likewise

  friend bool operator==(const InputScaling&, const InputScaling&) = default;
};

namespace detail {

/// What inputs of a type are divided by if `InputScaling::divisor` is not set.
template <class Stored>
constexpr double default_divisor() {
  if constexpr (std::is_unsigned_v<Stored>) {
    return static_cast<double>(std::numeric_limits<Stored>::max());
  } else {
    return 1;
  }
}

}  // namespace detail

/// The scaling of RGB photographs that backbones from timm and torchvision were trained with.
inline InputScaling imagenet_scaling() { return {.mean = {0.485, 0.456, 0.406}, .deviation = {0.229, 0.224, 0.225}}; }

}  // namespace millrace
