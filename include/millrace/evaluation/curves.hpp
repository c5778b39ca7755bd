#pragma once

#include <millrace/core/linkage.hpp>
#include <span>
#include <vector>

namespace millrace {

/// How a binary decision trades one kind of mistake for the other, as its threshold falls.
struct Curve {
  /// The outcome of the decision at one threshold.
  struct Point {
    double threshold;  ///< A score of this or more counts as positive.
    double x;          ///< the false positive rate of a ROC curve, or else the recall
    double y;          ///< the true positive rate of a ROC curve, or else the precision
  };

  std::vector<Point> points{};  ///< a start at an infinite threshold, and then one for each distinct score
  double area = 0;              ///< NaN, with no points, if the truth lacks a kind of sample that the curve needs
};

/// The true positive rate (y) against the false positive rate (x). The area is by the trapezoid rule. A truth above
/// 0.5 is positive, and a NaN leaves its sample out. The results are scikit-learn's.
Curve roc_curve(std::span<const double> scores, std::span<const double> truth);

/// The precision (y) against the recall (x). The area is the average precision, which does not interpolate.
/// The arguments are as for `roc_curve`.
Curve precision_recall_curve(std::span<const double> scores, std::span<const double> truth);

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/evaluation/curves.ipp>
#endif
