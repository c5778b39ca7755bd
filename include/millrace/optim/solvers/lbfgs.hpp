#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/optim/solvers/objective.hpp>
#include <string>
#include <utility>

namespace millrace {

/// Limited-memory BFGS, for any loss, with a line search for the Wolfe conditions.
struct LBFGS {
  Stopping stop{};     ///< when the solver ends
  Extent memory = 20;  ///< the number of past steps to keep; each takes two vectors

  static constexpr detail::Want wants = detail::Want::gradient;

  std::string description() const { return detail::text("LBFGS(", memory, ')'); }

  class State;
};

class LBFGS::State {
 public:
  explicit State(const LBFGS& rule) : memory_(detail::to_size(rule.memory)) {
    detail::check_option(rule.memory > 0, "LBFGS's memory", rule.memory, "positive");
  }

  void iterate(detail::Objective objective, detail::Iterate& at) {
    if (gradient_.empty()) detail::mean_loss(objective, at.parameters, &gradient_);
    at.gradient_norm = std::sqrt(detail::dot(gradient_, gradient_));
    if (at.gradient_norm == 0 || search(objective, at)) return;
    const bool remembered = !steps_.empty();
    steps_.clear();
    changes_.clear();
    if (!remembered || !search(objective, at)) at.stuck = "no step lowers the loss";
  }

  void each_part(const auto& visit) {
    visit("gradient", gradient_);
    visit("steps", steps_);
    visit("changes", changes_);
  }

 private:
  /// The estimate of the inverse Hessian, times the gradient.
  detail::Numbers ascent() const {
    using detail::dot;
    const std::size_t size = gradient_.size();
    const auto step = [&](std::size_t k) { return steps_.data() + k * size; };
    const auto change = [&](std::size_t k) { return changes_.data() + k * size; };
    detail::Numbers result = gradient_;
    const auto add = [&](double factor, const double* other) {
      for (std::size_t i = 0; i < size; ++i) result[i] += factor * other[i];
    };
    detail::Numbers shares(steps_.size() / size);
    for (std::size_t k = shares.size(); k-- > 0;) {
      shares[k] = dot(step(k), result.data(), size) / dot(step(k), change(k), size);
      add(-shares[k], change(k));
    }
    const std::size_t last = shares.size() - 1;
    const double scale = shares.empty() ? 1 / std::max(std::sqrt(dot(result, result)), 1.0)
                                        : dot(step(last), change(last), size) / dot(change(last), change(last), size);
    for (double& value : result) value *= scale;
    for (std::size_t k = 0; k < shares.size(); ++k)
      add(shares[k] - dot(change(k), result.data(), size) / dot(step(k), change(k), size), step(k));
    return result;
  }

  /// A line search that doubles a step that is too short, and bisects once a step has been too long. Returns false if
  /// no step lowers the loss.
  bool search(detail::Objective objective, detail::Iterate& at) {
    using detail::along, detail::dot, detail::Numbers;
    const Numbers direction = ascent();
    const double fall = dot(direction, gradient_);
    detail::Iterate best;
    Numbers best_gradient;
    double too_long = 0;
    double length = 1;
    for (int trial = 0; trial < 50 && fall > 0; ++trial) {
      Numbers point = along(at.parameters, -length, direction);
      Numbers gradient;
      const double loss = detail::mean_loss(objective, point, &gradient);
      if (loss < at.loss - 1e-4 * length * fall) {
        best = {std::move(point), loss, std::sqrt(dot(gradient, gradient)), length};
        best_gradient = std::move(gradient);
        if (dot(direction, best_gradient) <= 0.9 * fall) break;
      } else {
        too_long = length;
      }
      length = too_long > 0 ? (best.step_size + too_long) / 2 : 2 * length;
    }
    if (best.parameters.empty()) return false;
    remember(along(best.parameters, -1, at.parameters), along(best_gradient, -1, gradient_));
    at = std::move(best);
    gradient_ = std::move(best_gradient);
    return true;
  }

  void remember(const detail::Numbers& step, const detail::Numbers& change) {
    if (!(detail::dot(step, change) > 0)) return;
    for (const auto& [all, latest] : {std::pair(&steps_, &step), std::pair(&changes_, &change)}) {
      if (all->size() == memory_ * step.size()) all->erase(all->begin(), all->begin() + std::ssize(step));
      all->insert(all->end(), latest->begin(), latest->end());
    }
  }

  std::size_t memory_;
  detail::Numbers gradient_;
  detail::Numbers steps_;    // one after another, the oldest first
  detail::Numbers changes_;  // the change in the gradient over each step in `steps_`
};

}  // namespace millrace
