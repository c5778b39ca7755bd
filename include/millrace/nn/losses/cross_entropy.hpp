#pragma once

#include <cmath>
#include <millrace/core/pixels.hpp>
#include <millrace/nn/layers/softmax.hpp>
#include <millrace/nn/losses/loss.hpp>
#include <optional>
#include <vector>

namespace millrace {
namespace detail {

template <class T>
struct CrossEntropyTerm {
  const T* class_weights;  // or null
  T smoothing;

  MILLRACE_PORTABLE T weight_of(Index label) const { return class_weights != nullptr ? class_weights[label] : T(1); }

  /// The smoothed target probability of class `i`, times that class's weight.
  MILLRACE_PORTABLE T wanted(Index i, Index label, Index classes) const {
    return weight_of(i) * ((i == label ? 1 - smoothing : T(0)) + smoothing / static_cast<T>(classes));
  }

  MILLRACE_PORTABLE LossTerm<T> team_term(const auto& team, const ClassRow<T>& row) const {
    const T log_total = softmax_row(team, row.scores, row.classes, row.slopes);
    T value = 0;
    T mass = 0;
    for (Index i = team.first(); i < row.classes; i += team.step()) {
      const T share = wanted(i, row.label, row.classes);
      value += share * (log_total - row.scores[i]);
      mass += share;
    }
    mass = team.sum(mass);
    for (Index i = team.first(); i < row.classes; i += team.step())
      row.slopes[i] = row.slopes[i] * mass - wanted(i, row.label, row.classes);
    return {team.sum(value), weight_of(row.label)};
  }
};

/// A loss's class weights on a backend.
template <class T, Backend B>
class ClassWeights {
 public:
  ClassWeights(const std::vector<double>& weights, const B& backend)
      : count_(to_index(weights.size())), weights_(backend) {
    check_loss_weights(weights, "a class weight");
    weights_.assign(std::vector<T>(weights.begin(), weights.end()));
  }

  /// Returns the weights, or null if the loss has no class weights.
  const T* for_classes(Index classes) const {
    if (count_ != 0 && count_ != classes)
      fail<ShapeError>("the loss has ", count_, " class weights, but the output has ", classes, " classes");
    return weights_.data();
  }

 private:
  Index count_;
  Buffer<T, B> weights_;
};

}  // namespace detail

/// The softmax of the output's last axis against an integer label, for each sample or each pixel.
/// The network gives raw scores. The mean divides by the sum of the labels' class weights.
struct CrossEntropy {
  /// The layer that this loss applies itself.
  using Includes = Softmax;

  std::vector<double> class_weights{};  ///< none, or one for each class
  double label_smoothing = 0;           ///< the share of the target that is spread over all classes
  std::optional<int> ignore_label{};    ///< a label that counts in neither the loss nor the metrics

  std::string description() const {
    return detail::text("CrossEntropy([", detail::joined(class_weights), "], ", label_smoothing, ", ",
                        ignore_label.value_or(no_label), ')');
  }

  template <class T, Backend B>
  class Bound {
   public:
    using Target = Label;

    Bound(const CrossEntropy& loss, const B& backend)
        : weights_(loss.class_weights, backend), smoothing_(static_cast<T>(loss.label_smoothing)) {
      detail::check_option(loss.label_smoothing >= 0 && loss.label_smoothing < 1, "CrossEntropy's label_smoothing",
                           loss.label_smoothing, "at least 0 and below 1");
    }

    void evaluate(const LossPass<T, B, Label>& pass) const {
      detail::ShortLoss<detail::CrossEntropyTerm<T>, T, B>({weights_.for_classes(pass.width), smoothing_}, pass.backend)
          .evaluate(pass);
    }

   private:
    detail::ClassWeights<T, B> weights_;
    T smoothing_;
  };
};

}  // namespace millrace
