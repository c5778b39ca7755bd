#pragma once

#include <millrace/backend/optional_operations.hpp>
#include <millrace/nn/layers/batch_norm_functors.hpp>

// How an activation does the work of the batch norm before it. The norm's output is never stored: the backward pass
// works it out again from the norm's input.
namespace millrace::detail {

/// The interface through which a batch norm hands its passes to the activation after it.
template <class T, Backend B>
class FusableActivation {
 public:
  FusableActivation() = default;
  FusableActivation(const FusableActivation&) = default;
  FusableActivation& operator=(const FusableActivation&) = default;
  virtual ~FusableActivation() = default;

  /// Runs `norm`, and applies the activation before each value is stored.
  virtual void normalise(const B& backend, const Grid& grid, const Normalise<T, T>& norm) const = 0;

  /// The same for the first `pixels`, on the calling thread.
  virtual void normalise_pixels(const B& backend, Index pixels, const Normalise<T, T>& norm) const = 0;

  /// Takes the gradient back through the activation, writes it to `passed` unless that is null, and reduces it.
  virtual void sum_gradients(const B& backend, const Grid& grid, const SumNormGradients<T>& terms, T* passed,
                             const SetGradientFactors<T>& finish) const = 0;
};

template <class T, class Function>
struct NormaliseAndActivate {
  static constexpr Index cost = 2;

  Function function;
  Normalise<T, T> norm;

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    const auto normalised = norm.factors.output(lanes, site, lanes.stream(norm.input + site.index));
    lanes.store(norm.output + site.x * norm.output_step + site.channel, function.value(normalised));
  }
};

/// `Slope` has `at_input(x)`.
template <class T, class Slope>
struct SumActivatedGradients {
  static constexpr int sums = 2;
  static constexpr Index cost = 3;

  Slope slope;
  SumNormGradients<T> terms;
  T* passed;

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, auto& total) const {
    const auto centred = terms.norm.centred(lanes, site, lanes.stream(terms.input + site.index));
    const auto gradient = terms.gradient_at(lanes, site) * slope.at_input(terms.norm.before_relu(lanes, site, centred));
    total[0] += gradient;
    total[1] += gradient * centred;
    if (passed != nullptr) lanes.store(passed + site.index, gradient);
  }
};

}  // namespace millrace::detail
