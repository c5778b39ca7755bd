#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/optim/solvers/objective.hpp>
#include <string>
#include <utility>

namespace millrace {

/// Møller's method, for any loss. It has no line search, and keeps three vectors.
struct ScaledConjugateGradient {
  Stopping stop{};       ///< when the solver ends
  double sigma = 5e-5;   ///< the length of the probe that measures the curvature
  double lambda = 5e-7;  ///< the initial damping

  static constexpr detail::Want wants = detail::Want::gradient;

  std::string description() const { return detail::text("ScaledConjugateGradient(", sigma, ", ", lambda, ')'); }

  class State;
};

class ScaledConjugateGradient::State {
 public:
  explicit State(const ScaledConjugateGradient& rule) : sigma_(rule.sigma), lambda_(rule.lambda) {
    detail::check_option(rule.sigma > 0, "sigma", rule.sigma, "positive");
    detail::check_option(rule.lambda > 0, "lambda", rule.lambda, "positive");
  }

  void iterate(detail::Objective objective, detail::Iterate& at) {
    using detail::along, detail::dot, detail::mean_loss, detail::Numbers;
    if (gradient_.empty()) mean_loss(objective, at.parameters, &gradient_);
    if (direction_.empty() || !(dot(direction_, gradient_) < 0))
      direction_ = along(Numbers(gradient_.size()), -1, gradient_);
    const double square = dot(direction_, direction_);
    const double descent = -dot(direction_, gradient_);
    at.gradient_norm = std::sqrt(dot(gradient_, gradient_));
    if (square == 0) return;

    const double probe = sigma_ / std::sqrt(square);
    Numbers next;
    mean_loss(objective, along(at.parameters, probe, direction_), &next);
    const double curvature = (dot(direction_, next) + descent) / probe;
    if (curvature + lambda_ * square <= 0) lambda_ = -2 * curvature / square;
    while (lambda_ < most_lambda) {
      const double damped = curvature + lambda_ * square;
      Numbers trial = along(at.parameters, descent / damped, direction_);
      const double loss = mean_loss(objective, trial, &next);
      const double agreement = 2 * damped * (at.loss - loss) / (descent * descent);  // actual over predicted decrease
      if (agreement >= 0.75) lambda_ = std::max(lambda_ / 4, least_lambda);
      if (!(agreement >= 0.25))
        lambda_ += damped / square * (std::isfinite(agreement) ? std::min(1 - agreement, 100.0) : 100);
      if (!(loss < at.loss)) continue;
      at = {std::move(trial), loss, std::sqrt(dot(next, next)), descent / damped};
      return turn(std::move(next), descent);
    }
    at.stuck = "no step lowers the loss";
  }

  void each_part(const auto& visit) {
    visit("lambda", lambda_);
    visit("gradient", gradient_);
    visit("direction", direction_);
    visit("steps", steps_);
  }

 private:
  static constexpr double least_lambda = 1e-20;
  static constexpr double most_lambda = 1e30;

  /// Updates the search direction. It restarts from steepest descent after as many steps as there are parameters.
  void turn(detail::Numbers next, double descent) {
    using detail::along, detail::dot;
    const double kept = ++steps_ % std::ssize(next) == 0 ? 0 : (dot(next, next) - dot(next, gradient_)) / descent;
    direction_ = along(along(detail::Numbers(next.size()), -1, next), kept, direction_);
    gradient_ = std::move(next);
  }

  double sigma_;
  double lambda_;
  detail::Numbers gradient_;
  detail::Numbers direction_;
  Index steps_ = 0;
};

}  // namespace millrace
