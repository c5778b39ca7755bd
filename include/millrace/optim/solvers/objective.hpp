#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <millrace/core/any_integer.hpp>
#include <millrace/core/error.hpp>
#include <millrace/core/function_ref.hpp>
#include <millrace/core/index.hpp>
#include <numeric>
#include <span>
#include <string>
#include <vector>

// What the solvers share. They work on the host, in double, on all the data at once.
namespace millrace {

/// The stopping criteria. A solver stops at the first criterion that it meets, and reports that criterion.
struct Stopping {
  Extent iterations = 1000;        ///< the most iterations, each over all the samples
  double goal = 0;                 ///< a loss that is low enough
  double seconds = 0;              ///< 0 for no limit. A resumed run gets the whole time again.
  double min_gradient = 1e-12;     ///< the norm of the loss's gradient, for targets scaled as by `fit_scaling`
  Extent validation_failures = 6;  ///< validations in a row that are no better than the best; 0 for no limit
};

namespace detail {

using Numbers = std::vector<double>;

enum class Want : std::uint8_t { value, gradient, normal_equations };

/// The layout of the sums over the samples. They form one array, so that several workers' sums can
/// simply be added. The array holds the loss, its weight and the number of squared errors that count.
/// The gradient or the normal equations start at `head`.
struct SumsLayout {
  static constexpr Index head = 8;

  Index parameters = 0;

  /// The normal equations are the lower triangle of [J e]'[J e], in a square of this side.
  Index side() const { return round_up(parameters + 1, 8); }

  Index size(Want want) const {
    if (want == Want::value) return head;
    return head + (want == Want::gradient ? parameters : side() * side());
  }
};

/// The function to minimise. Its result is valid until the next call.
using Objective = FunctionRef<std::span<const double>(Want want, std::span<const double> parameters)>;

/// A solver's current point and progress.
struct Iterate {
  Numbers parameters{};
  double loss = 0;  // the mean
  double gradient_norm = std::numeric_limits<double>::infinity();
  double step_size = 0;  // the step length, or the damping
  std::string stuck{};   // why the solver can go no further

  /// Returns the reason to stop, or an empty string if there is none.
  std::string verdict(const Stopping& stopping, Index iterations, double seconds) const {
    if (loss <= stopping.goal) return "reached the goal";
    if (gradient_norm <= stopping.min_gradient) return "the gradient fell below min_gradient";
    if (!stuck.empty()) return stuck;
    if (iterations >= stopping.iterations) return "reached the limit on iterations";
    return stopping.seconds > 0 && seconds >= stopping.seconds ? "used up its time" : "";
  }
};

inline void check_stopping(const Stopping& stopping) {
  check_option(stopping.iterations > 0, "the number of iterations", stopping.iterations, "positive");
  check_option(stopping.seconds >= 0, "the solver's time", stopping.seconds, "at least 0");
  check_option(stopping.min_gradient >= 0, "min_gradient", stopping.min_gradient, "at least 0");
  check_option(!std::isnan(stopping.goal), "the goal", stopping.goal, "a number");
  check_option(stopping.validation_failures >= 0, "validation_failures", stopping.validation_failures, "at least 0");
}

/// Uses eight independent accumulators, which the compiler can keep in vector registers.
inline double dot(const double* a, const double* b, std::size_t count) {
  std::array<double, 8> strands{};
  const std::size_t whole = count - count % strands.size();
  for (std::size_t i = 0; i < whole; i += strands.size()) {
    MILLRACE_UNROLL
    for (std::size_t k = 0; k < 8; ++k) strands[k] += a[i + k] * b[i + k];
  }
  for (std::size_t i = whole; i < count; ++i) strands[0] += a[i] * b[i];
  return std::accumulate(strands.begin(), strands.end(), 0.0);
}

inline double dot(const Numbers& a, const Numbers& b) { return dot(a.data(), b.data(), a.size()); }

/// `a + factor * b`
inline Numbers along(Numbers a, double factor, const Numbers& b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] += factor * b[i];
  return a;
}

/// Returns the mean loss, and writes its gradient unless `gradient` is null.
inline double mean_loss(Objective objective, const Numbers& parameters, Numbers* gradient = nullptr) {
  const std::span<const double> sums = objective(gradient != nullptr ? Want::gradient : Want::value, parameters);
  if (gradient != nullptr)
    *gradient = along(Numbers(parameters.size()), 1 / sums[1], {sums.begin() + SumsLayout::head, sums.end()});
  return sums[0] / sums[1];
}

/// A rule for `train` that is a solver. Its `State` has `iterate(objective, at)`, and `each_part(visit)` for
/// checkpoints.
template <class Rule>
concept BatchSolver = requires(const Rule rule) {
  typename Rule::State;
  { rule.stop } -> std::convertible_to<Stopping>;
};

}  // namespace detail
}  // namespace millrace
