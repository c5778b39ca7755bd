#pragma once

#include <millrace/optim/optimizer_core.hpp>

namespace millrace {

/// An update rule such as `Adam`, bound to a model's parameters, with the rule's state. The parameters must outlive the
/// optimiser, and must not be moved. `step`, `gradient_norm` and the accessors for the state are in the base class.
template <class Rule, class T, Backend B>
class Optimizer : public detail::OptimizerCore<T, B> {
  static_assert(Rule::moments <= 2, "millrace: an update rule can keep at most two moments");

 public:
  /// How many arrays of state the rule keeps, each as large as the parameters.
  static constexpr int moment_count = Rule::moments;

  /// Starts with no steps taken, and with moments of zero.
  Optimizer(Parameters<T, B>& parameters, const Rule& rule, const Clipping& clipping = {})
      : detail::OptimizerCore<T, B>(parameters, {Rule::moments, rule.learning_rate, rule.weight_decay},
                                    detail::make_update_kernel<T, B>(rule, parameters.backend()), clipping),
        rule_(rule) {}

  /// The rule as it was given, without any schedule's factor.
  const Rule& rule() const { return rule_; }

 private:
  Rule rule_;
};

}  // namespace millrace
