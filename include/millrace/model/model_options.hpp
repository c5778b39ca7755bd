#pragma once

#include <concepts>
#include <cstddef>
#include <map>
#include <millrace/backend/device.hpp>
#include <millrace/core/parts.hpp>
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

/// A tag for a model of floats whose products are in strict fp32. A precision tag is given after a model's backend.
/// With none, a model holds floats, and multiplies them in its backend's `Precision`, which is fp32 unless the backend
/// was opened with another.
struct Fp32 {};

/// A tag for a model of floats whose products are in `Precision::tf32`.
struct Tf32 {};

/// A tag for a model of floats whose products are in `Precision::bf16`.
struct Bf16 {};

/// A tag for a model of floats that runs in `Precision::bf16_storage`.
struct Bf16Storage {};

/// A tag for a model that holds and multiplies doubles, as gradient checks need.
struct Fp64 {};

/// A tag for a model that is never trained. Using it to train is then a compile error.
struct InferenceOnly {};

/// What `ModelOptions::input` and `ModelOptions::scaling` say of the first input, for a further one.
struct InputOptions {
  Shape shape{};           ///< of one sample, where the `Input` has dynamic extents
  InputScaling scaling{};  ///< from this input's stored values to the network's

  friend bool operator==(const InputOptions&, const InputOptions&) = default;
};

/// What a `Model` needs besides its type.
struct ModelOptions {
  /// Decides the first weights, dropout, and the order and augmentation of samples in `train`.
  Seed seed = 0;
  /// The shape of one sample, where `Input` has dynamic extents. Without it, the first input decides.
  Shape input{};
  /// One for each layer of dynamic width, in order. The last may be left out if `class_names` gives it.
  std::vector<Extent> widths{};
  /// The name of each class, in the order of their labels. With several outputs, the names are those of the first.
  std::vector<std::string> class_names{};
  InputScaling scaling{};  ///< From the first input's stored values to the network's. `fit_scaling` measures it.
  /// Whatever else should travel with the weights, such as how to prepare an input.
  std::map<std::string, std::string> notes{};
  /// Later ones override earlier ones: `{{"", 0}, {"9", 1}}` trains only layer 9. They are not saved.
  std::vector<LayerRate> layer_rates{};
  /// All are on by default. They are not saved.
  Fusions fusions{};
  /// For the second of several `Inputs`, and so on. An input that is left out gets the defaults.
  std::vector<InputOptions> other_inputs{};
  /// The outputs whose scores each go through a sigmoid of their own, and not a softmax. Training sets this from the
  /// loss, so that a saved multi-label model gives the right probabilities.
  std::vector<std::size_t> sigmoid_outputs{};
};

namespace detail {

/// These two need an entry in `other_inputs` for each further input, which a model's own options have.
template <class Options>
auto& input_shape_in(Options& options, std::size_t input) {
  return input == 0 ? options.input : options.other_inputs[input - 1].shape;
}

template <class Options>
auto& scaling_in(Options& options, std::size_t input) {
  return input == 0 ? options.scaling : options.other_inputs[input - 1].scaling;
}

inline Shapes input_shapes_in(const ModelOptions& options) {
  Shapes shapes = options.input;
  for (const InputOptions& other : options.other_inputs) shapes.push_back(other.shape);
  return shapes;
}

inline ModelOptions with_input_shapes(ModelOptions options, const Shapes& shapes) {
  for (std::size_t k = 0; k < shapes.size(); ++k) input_shape_in(options, k) = shapes[k];
  return options;
}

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
