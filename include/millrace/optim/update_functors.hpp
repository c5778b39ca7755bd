#pragma once

#include <cstdint>
#include <millrace/backend/rounded_parameters.hpp>
#include <millrace/optim/rules.hpp>
#include <type_traits>

// Everything that changes from step to step is read from the backend's memory, so that a GPU can run
// a step without the host.
namespace millrace::detail {

/// A trained tensor, as rows of the flat buffer.
template <class T>
struct TensorRows {
  Interval rows;
  T decay;
  T clip_factor;
  T rate;
  std::int32_t cohort;  // The tensors of a cohort have had equally many updates, and share their `StepSettings`.
};

template <class T, class Coefficients>
struct StepSettings {
  Coefficients coefficients;
  T rate;
};

struct StepOutcome {
  double gradient_norm = 0;
  double clip_factor = 1;
  bool refused = false;  // stays set until the host has seen it, so that steps already queued do nothing
  double loss_sum = 0;   // These two come along, so that one download brings a step's whole result.
  double loss_weight = 0;
};

MILLRACE_PORTABLE double factor_to_fit(double norm, double limit) { return norm > limit ? limit / norm : 1; }

template <class T>
struct SumSquares {
  static constexpr int sums = 1;

  const T* values;

  bool allows_wide_lanes() const { return wide_aligned(values); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, auto& total) const {
    const auto value = lanes.load(values + site.index);
    total[0] += value * value;
  }
};

/// Sums the squares of all the gradients. On the way it widens those that are staged, and zeroes those of frozen
/// tensors, which a user's layer may still have written.
template <class T, bool WithBf16>
struct MeasureGradients {
  static constexpr int sums = 1;

  T* gradients;
  const std::int32_t* tensor_of_row;
  const TensorRows<T>* tensors;  // null if none is frozen
  StagedGradients staged;

  bool allows_wide_lanes() const { return wide_aligned(gradients, staged.values); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site, auto& total) const {
    using V = ValueOf<decltype(lanes)>;
    if (tensors != nullptr && tensors[tensor_of_row[site.x]].rate == 0)
      return lanes.store(gradients + site.index, V(0));
    if constexpr (WithBf16) {
      if (staged.holds(site.x)) {
        const V value = lanes.load(staged.values + site.index);
        lanes.store(gradients + site.index, value);
        total[0] += value * value;
        return;
      }
    }
    SumSquares<T>{gradients}(lanes, site, total);
  }
};

struct JudgeStep {
  StepOutcome* outcome;
  double norm_limit;
  const double* loss;  // its sum and its weight, or null

  MILLRACE_PORTABLE void operator()(Index /*channel*/, const Sums<double, 1>& squares) const {
    const double norm = math::sqrt(squares[0]);
    *outcome = {norm, factor_to_fit(norm, norm_limit), outcome->refused || !math::is_finite(norm),
                loss != nullptr ? loss[0] : 0, loss != nullptr ? loss[1] : 0};
  }
};

template <class T>
struct SetTensorClip {
  TensorRows<T>* tensor;
  double norm_limit;

  MILLRACE_PORTABLE void operator()(Index /*channel*/, const Sums<double, 1>& squares) const {
    tensor->clip_factor = static_cast<T>(factor_to_fit(math::sqrt(squares[0]), norm_limit));
  }
};

/// What an update reads and writes, apart from the rule's coefficients.
template <class T>
struct UpdateArrays {
  const StepOutcome* outcome;
  const std::int32_t* tensor_of_row;
  const TensorRows<T>* tensors;
  T value_limit;
  T* values;
  const T* gradients;
  T* moments;
  Index size;
  Bfloat16* rounded;  // the copy of the values in bf16, or null
  T* statistics;      // followed by the pending ones
  Index statistics_size;
};

/// The whole update, over a flat grid of the values and then the statistics.
template <class T, class Coefficients, int Moments, bool WithBf16>
struct ApplyUpdate {
  static constexpr Index cost = 4;

  const StepSettings<T, Coefficients>* cohorts;
  UpdateArrays<T> arrays;

  bool allows_wide_lanes() const {
    return wide_aligned(arrays.values, arrays.gradients, arrays.moments, arrays.size, arrays.rounded,
                        arrays.statistics);
  }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    using V = ValueOf<decltype(lanes)>;
    const auto& [outcome, tensor_of_row, tensors, value_limit, values, gradients, moments, size, rounded, statistics,
                 statistics_size] = arrays;
    if (site.index >= size) {  // The pending statistics take effect, or are discarded if the step was refused.
      T* const settled = statistics + (site.index - size);
      T* const pending = settled + statistics_size;
      return lanes.store(outcome->refused ? pending : settled, lanes.load(outcome->refused ? settled : pending));
    }
    const TensorRows<T>& tensor = tensors[tensor_of_row[site.x]];
    if (outcome->refused || tensor.rate == 0) return;
    const StepSettings<T, Coefficients>* settings = cohorts + tensor.cohort;
    const V scaled = lanes.load(gradients + site.index) * V(tensor.clip_factor * static_cast<T>(outcome->clip_factor));
    const V gradient = math::clamp(scaled, V(-value_limit), V(value_limit));
    V value = lanes.load(values + site.index);
    V first = Moments > 0 ? lanes.load(moments + site.index) : V(0);
    V second = Moments > 1 ? lanes.load(moments + size + site.index) : V(0);
    for (int i = 0; i < gpu_lanes<V>; ++i) {
      using Lane = std::remove_reference_t<decltype(gpu_lane(value, i))>;
      Update<Lane> u{gpu_lane(value, i),
                     gpu_lane(gradient, i),
                     gpu_lane(first, i),
                     gpu_lane(second, i),
                     Lane(settings->rate * tensor.rate),
                     Lane(tensor.decay)};
      settings->coefficients.update(u);
      gpu_lane(value, i) = u.value;
      gpu_lane(first, i) = u.first;
      gpu_lane(second, i) = u.second;
    }
    lanes.store(values + site.index, value);
    if constexpr (WithBf16) {
      if (rounded != nullptr) lanes.store(rounded + site.index, value);
    }
    if constexpr (Moments > 0) lanes.store(moments + site.index, first);
    if constexpr (Moments > 1) lanes.store(moments + size + site.index, second);
  }
};

}  // namespace millrace::detail
