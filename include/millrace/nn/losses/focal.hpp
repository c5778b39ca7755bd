#pragma once

#include <millrace/nn/losses/cross_entropy.hpp>
#include <optional>
#include <vector>

namespace millrace {

namespace detail {

template <class T>
struct FocalTerm {
  const T* class_weights;  // or null
  T gamma;

  MILLRACE_PORTABLE LossTerm<T> team_term(const auto& team, const ClassRow<T>& row) const {
    const T surprise = softmax_row(team, row.scores, row.classes, row.slopes) - row.scores[row.label];
    T right = 0;
    T wrong = 0;  // summed, since 1 - right would cancel
    for (Index i = team.first(); i < row.classes; i += team.step()) (i == row.label ? right : wrong) += row.slopes[i];
    right = team.sum(right);
    wrong = team.sum(wrong);
    const T weight = class_weights != nullptr ? class_weights[row.label] : T(1);
    const T floored = math::max(wrong, T(1e-30));
    const T focus = weight * math::exp(gamma * math::log(floored));
    const T steepness = focus * (1 + gamma * right * (wrong < T(1e-5) ? T(1) : surprise / floored));
    for (Index i = team.first(); i < row.classes; i += team.step())
      row.slopes[i] = steepness * (i == row.label ? -wrong : row.slopes[i]);
    return {focus * surprise, weight};
  }
};

}  // namespace detail

/// Cross-entropy times `(1 - p)^gamma`, where p is the right class's probability, so that easy pixels count less.
struct Focal {
  using Includes = Softmax;

  double gamma = 2;                     ///< from 0 to 100. With 0, the loss is plain cross-entropy.
  std::vector<double> class_weights{};  ///< as for `CrossEntropy`
  std::optional<int> ignore_label{};    ///< as for `CrossEntropy`

  std::string description() const {
    return detail::text("Focal(", gamma, ", [", detail::joined(class_weights), "], ", ignore_label.value_or(no_label),
                        ')');
  }

  template <class T, Backend B>
  class Bound {
   public:
    using Target = Label;

    Bound(const Focal& loss, const B& backend)
        : weights_(loss.class_weights, backend), gamma_(static_cast<T>(loss.gamma)) {
      detail::check_option(loss.gamma >= 0 && loss.gamma <= 100, "Focal's gamma", loss.gamma, "from 0 to 100");
    }

    void evaluate(const LossPass<T, B, Label>& pass) const {
      detail::ShortLoss<detail::FocalTerm<T>, T, B>({weights_.for_classes(pass.width), gamma_}, pass.backend)
          .evaluate(pass);
    }

   private:
    detail::ClassWeights<T, B> weights_;
    T gamma_;
  };
};

}  // namespace millrace
