#pragma once

#include <cstdint>
#include <millrace/backend/backend.hpp>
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

struct JudgeStep {
  StepOutcome* outcome;
  double norm_limit;

  MILLRACE_PORTABLE void operator()(Index /*channel*/, const Sums<double, 1>& squares) const {
    const double norm = math::sqrt(squares[0]);
    *outcome = {norm, factor_to_fit(norm, norm_limit), outcome->refused || !math::is_finite(norm)};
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
};

template <class T, class Coefficients, int Moments>
struct ApplyUpdate {
  static constexpr Index cost = 4;

  const StepSettings<T, Coefficients>* cohorts;
  UpdateArrays<T> arrays;

  bool allows_wide_lanes() const { return wide_aligned(arrays.values, arrays.gradients, arrays.moments, arrays.size); }

  MILLRACE_PORTABLE void operator()(const auto& lanes, const Site& site) const {
    using V = ValueOf<decltype(lanes)>;
    const auto& [outcome, tensor_of_row, tensors, value_limit, values, gradients, moments, size] = arrays;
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
    if constexpr (Moments > 0) lanes.store(moments + site.index, first);
    if constexpr (Moments > 1) lanes.store(moments + size + site.index, second);
  }
};

/// Commits the pending statistics, or discards them if the step was refused.
template <class T>
struct SettleStatistics {
  const StepOutcome* outcome;
  T* statistics;
  T* pending;

  MILLRACE_PORTABLE void operator()(Index i) const {
    if (outcome->refused) {
      pending[i] = statistics[i];
    } else {
      statistics[i] = pending[i];
    }
  }
};

}  // namespace millrace::detail
