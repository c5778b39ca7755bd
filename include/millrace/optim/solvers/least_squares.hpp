#pragma once

#include <cmath>
#include <millrace/core/os/system.hpp>
#include <millrace/core/stopwatch.hpp>
#include <millrace/optim/solvers/levenberg_marquardt.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

/// Where `least_squares` ended.
struct LeastSquaresResult {
  std::vector<double> parameters;  ///< the best that were found, in the order of `start`
  double sum_of_squares = 0;       ///< of the residuals at those parameters
  Index iterations = 0;            ///< how many the solver made
  std::string stop_reason{};       ///< the criterion that was met, in words
};

namespace detail {

/// Throws if the normal equations would not fit in `available` bytes. A value of 0 means that the memory is unknown.
[[gnu::cold]] inline void check_room_for_normal_equations(const SumsLayout& layout, std::size_t available) {
  constexpr double copies = 3.5;  // a worker's J'J, the total, the solver's copy, and its Cholesky factor
  const double bytes = std::pow(static_cast<double>(layout.side()), 2) * sizeof(double);
  if (available == 0 || copies * bytes <= static_cast<double>(available)) return;
  fail("with ", layout.parameters, " parameters, J'J takes ", byte_size(static_cast<std::size_t>(bytes)),
       ", and LevenbergMarquardt needs ", copies, " times that, but ", byte_size(available),
       " is free; use LBFGS or ScaledConjugateGradient");
}

/// Returns a residual and writes its derivatives, by central differences unless the function computes them itself.
template <class Residual>
double with_slopes(const Residual& residual, std::size_t i, Numbers& at, std::span<double> slopes) {
  if constexpr (requires { residual(i, std::span<const double>(at), slopes); }) {
    return residual(i, std::span<const double>(at), slopes);
  } else {
    for (std::size_t k = 0; k < at.size(); ++k) {
      const double value = at[k];
      const double reach = 6e-6 * (value != 0 ? std::abs(value) : 1);  // the cube root of a double's precision
      const double above = at[k] = value + reach;
      const double rise = residual(i, std::span<const double>(at));
      const double below = at[k] = value - reach;
      slopes[k] = (rise - residual(i, std::span<const double>(at))) / (above - below);
      at[k] = value;
    }
    return residual(i, std::span<const double>(at));
  }
}

}  // namespace detail

/// Minimises the sum of the squares of `residual(i, parameters)`, for each `i` below `count`, from `start`. The
/// derivatives come from central differences, unless `residual` takes a third argument: a `std::span<double>` to write
/// them to. `residual` is called on the calling thread only.
template <class Residual>
LeastSquaresResult least_squares(const Residual& residual, Extent count, std::vector<double> start,
                                 const LevenbergMarquardt& solver = {.diagonal_scaling = true}) {
  detail::check_option(count > 0 && !start.empty(), "the number of residuals or parameters", 0, "positive");
  detail::check_stopping(solver.stop);
  const detail::SumsLayout layout{std::ssize(start)};
  detail::check_room_for_normal_equations(layout, detail::os::available_memory());
  detail::Numbers sums;
  detail::Numbers row(start.size() + 1);
  const auto add_up = [&](detail::Want want, std::span<const double> parameters) -> std::span<const double> {
    detail::Numbers at(parameters.begin(), parameters.end());
    sums.assign(detail::to_size(layout.size(want)), 0);
    for (std::size_t i = 0; i < detail::to_size(count); ++i) {
      if constexpr (requires { residual(i, parameters); }) {
        if (want == detail::Want::value) row.back() = residual(i, parameters);
      }
      if (want != detail::Want::value || !requires { residual(i, parameters); })
        row.back() = detail::with_slopes(residual, i, at, std::span(row).first(at.size()));
      sums[0] += row.back() * row.back();
      for (std::size_t j = 0; j < row.size() && want != detail::Want::value; ++j) {
        double* normal = sums.data() + detail::SumsLayout::head + detail::to_index(j) * layout.side();
        for (std::size_t k = 0; k <= j; ++k) normal[k] += row[j] * row[k];
      }
    }
    sums[1] = sums[2] = static_cast<double>(count.value);
    return sums;
  };

  LevenbergMarquardt::State state(solver);
  detail::Iterate at{std::move(start)};
  at.loss = detail::mean_loss(add_up, at.parameters);
  if (!std::isfinite(at.loss)) detail::fail<DivergenceError>("a residual is not finite at the starting point");
  const detail::Stopwatch elapsed;
  Index iterations = 0;
  std::string reason;
  for (; (reason = at.verdict(solver.stop, iterations, elapsed.seconds())).empty(); ++iterations)
    state.iterate(add_up, at);
  return {std::move(at.parameters), at.loss * static_cast<double>(count.value), iterations, reason};
}

}  // namespace millrace
