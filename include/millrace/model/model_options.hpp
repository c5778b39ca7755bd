#pragma once

#include <concepts>
#include <cstddef>
#include <map>
#include <millrace/backend/device.hpp>
#include <millrace/core/random.hpp>
#include <millrace/core/shape.hpp>
#include <millrace/core/type_list.hpp>
#include <millrace/engine/fusions.hpp>
#include <millrace/model/input_scaling.hpp>
#include <millrace/nn/trace.hpp>
#include <string>
#include <type_traits>
#include <vector>

namespace millrace {

/// Precision tags, given after a model's backend. With none, a model holds floats, and multiplies them
/// in its backend's `Precision`, which is fp32 unless the backend was opened with another.
struct Fp32 {};
struct Tf32 {};
struct Bf16 {};
struct Bf16Storage {};
struct Fp64 {};

/// A tag for a model that is never trained. Using it to train is then a compile error.
struct InferenceOnly {};

struct ModelOptions {
  /// Decides the first weights, dropout, and the order and augmentation of samples in `train`.
  Seed seed = 0;
  /// The shape of one sample, where `Input` has dynamic extents. Without it, the first input decides.
  Shape input{};
  /// One for each layer of dynamic width, in order. The last may be left out if `class_names` gives it.
  std::vector<Extent> widths{};
  /// The name of each class, in the order of their labels.
  std::vector<std::string> class_names{};
  InputScaling scaling{};
  /// Whatever else should travel with the weights, such as how to prepare an input.
  std::map<std::string, std::string> notes{};
  /// Later ones override earlier ones: `{{"", 0}, {"9", 1}}` trains only layer 9. They are not saved.
  std::vector<LayerRate> layer_rates{};
  /// All are on by default. They are not saved.
  Fusions fusions{};
};

namespace detail {

template <class... Tags>
struct PrecisionOf {
  static constexpr int count = (0 + ... + (is_among<Tags, Fp32, Tf32, Bf16, Bf16Storage, Fp64> ? 1 : 0));
  static_assert(count <= 1 && count + (is_among<InferenceOnly, Tags...> ? 1 : 0) == sizeof...(Tags),
                "millrace: after its backend, a Model takes InferenceOnly, and at most one precision tag: Fp32, Tf32, "
                "Bf16, Bf16Storage or Fp64");

  using Scalar = std::conditional_t<is_among<Fp64, Tags...>, double, float>;

  template <class B>
  static B applied_to(const B& backend) {
    if (count == 0) return backend;
    if (is_among<Tf32, Tags...>) return backend.with_precision(Precision::tf32);
    if (is_among<Bf16Storage, Tags...>) return backend.with_precision(Precision::bf16_storage);
    return backend.with_precision(is_among<Bf16, Tags...> ? Precision::bf16 : Precision::fp32);
  }
};

}  // namespace detail
}  // namespace millrace
