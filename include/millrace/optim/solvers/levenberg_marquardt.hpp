#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/optim/solvers/cholesky.hpp>
#include <span>
#include <string>
#include <utility>

namespace millrace {

/// A solver for a sum of squared errors and up to a few thousand parameters. Each step solves
/// (J'J + mu D) step = -J'e.
struct LevenbergMarquardt {
  Stopping stop{};           ///< when the solver ends
  double mu = 1e-3;          ///< the initial damping
  double mu_decrease = 0.1;  ///< after a step that lowers the loss
  double mu_increase = 10;   ///< after a step that does not lower the loss
  double mu_max = 1e10;      ///< The solver stops if no damping up to this lowers the loss.
  /// If true, D holds the largest value so far of each diagonal element of J'J, and otherwise D is the identity.
  /// Scaling suits parameters of very different sizes.
  bool diagonal_scaling = false;
  /// Adds an L2 penalty on the parameters, whose strength is estimated during training (MacKay; Foresee and Hagan).
  bool bayesian = false;

  static constexpr detail::Want wants = detail::Want::normal_equations;

  std::string description() const {
    return detail::text("LevenbergMarquardt(mu ", mu, " times ", mu_decrease, " or ", mu_increase,
                        diagonal_scaling ? ", scaled" : "", bayesian ? ", Bayesian" : "", ')');
  }

  class State;
};

class LevenbergMarquardt::State {
 public:
  explicit State(const LevenbergMarquardt& rule) : rule_(rule), mu_(rule.mu) {
    detail::check_option(rule.mu > 0 && rule.mu <= rule.mu_max && std::isfinite(rule.mu_max), "mu", rule.mu,
                         "positive, and at most a finite mu_max");
    detail::check_option(rule.mu_decrease > 0 && rule.mu_decrease < 1, "mu_decrease", rule.mu_decrease,
                         "between 0 and 1");
    detail::check_option(rule.mu_increase > 1, "mu_increase", rule.mu_increase, "above 1");
  }

  void iterate(detail::Objective objective, detail::Iterate& at) {
    using detail::along, detail::dot, detail::Numbers;
    const std::size_t count = at.parameters.size();
    const std::span<const double> sums = objective(wants, at.parameters);
    const double weight = sums[1];
    side_ = detail::to_size(detail::SumsLayout{detail::to_index(count)}.side());
    normal_.assign(sums.begin() + detail::SumsLayout::head, sums.end());
    if (rule_.bayesian) estimate_penalty(at, weight, sums[2]);
    const double* errors = normal_.data() + count * side_;
    const Numbers slope = along({errors, errors + count}, penalty_, at.parameters);
    at.gradient_norm = 2 * std::sqrt(dot(slope, slope)) / weight;
    if (at.gradient_norm <= rule_.stop.min_gradient) return;

    scales_.resize(count, rule_.diagonal_scaling ? 0 : 1);
    for (std::size_t i = 0; i < count && rule_.diagonal_scaling; ++i)
      scales_[i] = std::max(scales_[i], normal_[i * side_ + i]);
    const auto penalised = [&](double loss, const Numbers& w) { return loss + penalty_ * dot(w, w) / weight; };
    for (; mu_ <= rule_.mu_max; mu_ *= rule_.mu_increase) {
      if (!cholesky_.factor(normal_.data(), side_, damping())) continue;
      Numbers trial = along(at.parameters, -1, cholesky_.solve(slope));
      const double loss = detail::mean_loss(objective, trial);
      if (!(penalised(loss, trial) < penalised(at.loss, at.parameters))) continue;  // also rejects a NaN
      at.parameters = std::move(trial);
      at.loss = loss;
      at.step_size = mu_;
      mu_ = std::max(mu_ * rule_.mu_decrease, least_mu);
      return;
    }
    at.stuck = "mu passed mu_max, so no step lowers the loss";
  }

  void each_part(const auto& visit) {
    visit("mu", mu_);
    visit("scales", scales_);
    visit("penalty", penalty_);
  }

 private:
  static constexpr double least_mu = 1e-20;

  /// A parameter whose diagonal element of J'J has always been zero is damped too, with a scale of 1.
  detail::Numbers damping() const {
    detail::Numbers diagonal = scales_;
    for (double& scale : diagonal) scale = mu_ * (scale > 0 ? scale : 1) + penalty_;
    return diagonal;
  }

  /// Estimates the penalty as the ratio of the errors' variance to the parameters' variance, each taken over its own
  /// degrees of freedom. The penalty rises slowly, because the early errors are not noise, and treating them as noise
  /// would shrink the network to a linear function.
  void estimate_penalty(const detail::Iterate& at, double weight, double errors) {
    const std::size_t count = at.parameters.size();
    auto determined = static_cast<double>(count);
    if (penalty_ > 0) {
      if (!cholesky_.factor(normal_.data(), side_, detail::Numbers(count, penalty_))) return;
      determined -= penalty_ * cholesky_.trace_of_inverse();
    } else {
      determined = std::min(determined, errors / 2);
    }
    const double estimate =
        at.loss * weight / (errors - determined) * determined / detail::dot(at.parameters, at.parameters);
    if (estimate > 0 && std::isfinite(estimate))
      penalty_ = penalty_ > 0 ? std::min(estimate, 2 * penalty_) : 1e-4 * estimate;
  }

  LevenbergMarquardt rule_;
  double mu_;
  double penalty_ = 0;
  detail::Numbers scales_;
  std::size_t side_ = 0;
  detail::Numbers normal_;
  detail::Cholesky cholesky_;
};

}  // namespace millrace
