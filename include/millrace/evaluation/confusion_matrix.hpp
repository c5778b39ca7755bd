#pragma once

#include <cstddef>
#include <limits>
#include <millrace/core/error.hpp>
#include <millrace/core/index.hpp>
#include <millrace/core/linkage.hpp>
#include <millrace/core/tensor.hpp>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

/// Counts how often each true class was predicted as each class. It stores only the pairs that occur.
///
/// A measure of a class is NaN where it would divide by zero, and such a class is left out of the means. The exception
/// is a class that occurs but is never predicted, which has a precision of 0 in the mean, as in scikit-learn.
class ConfusionMatrix {
 public:
  ConfusionMatrix() = default;

  // These members are defined out of line, so that they are not compiled into every function that copies
  // or destroys a matrix.
  ConfusionMatrix(const ConfusionMatrix& other);
  ConfusionMatrix(ConfusionMatrix&& other) noexcept;
  ConfusionMatrix& operator=(const ConfusionMatrix& other);
  ConfusionMatrix& operator=(ConfusionMatrix&& other) noexcept;
  ~ConfusionMatrix();

  /// Without names, the classes are called by their labels.
  explicit ConfusionMatrix(Index classes, std::vector<std::string> names = {});

  /// Counts `count` more samples of the class `actual` that were predicted as `predicted`.
  void add(Index actual, Index predicted, Index count = 1);

  /// Counts each pixel of a mask against its prediction. A negative label, such as `no_label`, is left out.
  template <std::integral Label, std::integral Predicted>
  void add(const Tensor<Label>& actual, const Tensor<Predicted>& predicted) {
    if (actual.shape().squeezed() != predicted.shape().squeezed()) {
      detail::fail<ShapeError>("the mask is ", actual.shape(), ", but its prediction is ", predicted.shape());
    }
    for (std::size_t i = 0; i < actual.size(); ++i) {
      if (std::cmp_greater_equal(actual[i], 0)) add(static_cast<Index>(actual[i]), static_cast<Index>(predicted[i]));
    }
  }

  /// The number of samples, or pixels, of class `actual` that were predicted as `predicted`.
  Index operator()(Index actual, Index predicted) const;

  /// One cell of the matrix.
  struct Count {
    Index actual = 0;     ///< the true label, which is the row
    Index predicted = 0;  ///< the predicted label, which is the column
    Index count = 0;      ///< of samples, or of pixels
  };

  /// The cells that are not zero.
  std::vector<Count> counts() const;

  /// The `most` largest cells off the diagonal, in falling order.
  std::vector<Count> commonest_mistakes(std::size_t most) const;

  /// The number of rows, which is also that of the columns.
  Index classes() const { return detail::to_index(rows_.size()); }

  /// A name for each label.
  const std::vector<std::string>& class_names() const { return names_; }

  /// The number of samples, or pixels, that have been counted.
  Index total() const { return total_; }

  /// The number of samples, or pixels, whose true class is `label`.
  Index count(Index label) const { return true_counts_[checked(label)]; }

  /// The share of all the predictions that were right.
  double accuracy() const { return ratio(correct_, total_); }

  /// The share of a class's samples that were predicted as that class. It is NaN if the class has none.
  double recall(Index label) const;

  /// The share of the predictions of a class that were right. It is NaN if there were none.
  double precision(Index label) const { return ratio((*this)(label, label), predicted_counts_[checked(label)]); }

  /// The harmonic mean of a class's precision and recall.
  double f1(Index label) const {
    return ratio(2 * (*this)(label, label), count(label) + predicted_counts_[checked(label)]);
  }

  /// `f1`, by its name in segmentation.
  double dice(Index label) const { return f1(label); }

  /// The intersection of a class's true and predicted samples, divided by their union.
  double iou(Index label) const { return f1(label) / (2 - f1(label)); }

  /// These five are unweighted means over the classes. The mean accuracy is the mean of the recalls.
  double mean_accuracy() const { return mean_of(&ConfusionMatrix::recall, kept_.recall); }
  double mean_precision() const { return mean_of(&ConfusionMatrix::precision_in_mean, kept_.precision); }
  double mean_f1() const { return mean_of(&ConfusionMatrix::f1, kept_.f1); }
  double mean_dice() const { return mean_f1(); }
  double mean_iou() const { return mean_of(&ConfusionMatrix::iou, kept_.iou); }
  /// The mean IoU, with each class weighted by its number of true samples or pixels.
  double weighted_iou() const { return mean_of(&ConfusionMatrix::iou, kept_.weighted_iou, true); }

  /// Internal. Frees the per-class counts, and keeps only the total, the accuracy, the recalls and the means.
  void condense();

  /// Internal. These two let a condensed matrix give up its recalls too.
  bool has_recalls() const { return !rows_.empty() || !kept_recalls_.empty(); }
  void drop_recalls() { kept_recalls_ = std::vector<double>(); }

  /// Internal. Reads or writes what `condense` keeps.
  void serialize_condensed(auto& tape) {
    tape(total_, correct_, kept_.recall, kept_.precision, kept_.f1, kept_.iou, kept_.weighted_iou);
    for (double& kept : tape.sized(kept_recalls_)) tape(kept);
  }

  /// A table with a row of measures for each class.
  std::string per_class_table() const;

  /// Prints a row for each true class, and a column for each predicted class. With more than 256 classes, it prints the
  /// commonest mistakes instead.
  friend std::ostream& operator<<(std::ostream& out, const ConfusionMatrix& matrix) {
    return out << matrix.counts_table();
  }

 private:
  struct Cell {
    std::size_t predicted;
    Index count;
  };

  struct Means {
    double recall;
    double precision;
    double f1;
    double iou;
    double weighted_iou;
  };

  static constexpr double undefined = std::numeric_limits<double>::quiet_NaN();

  static double ratio(Index part, Index whole) {
    return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : undefined;
  }

  double precision_in_mean(Index label) const;
  double mean_of(double (ConfusionMatrix::*measure)(Index) const, double kept, bool by_size = false) const;
  std::string counts_table() const;
  std::string mistakes_table() const;

  static std::size_t find(const std::vector<Cell>& row, std::size_t predicted) {
    std::size_t cell = 0;
    while (cell < row.size() && row[cell].predicted != predicted) ++cell;
    return cell;
  }

  std::size_t checked(Index label) const;

  std::vector<std::vector<Cell>> rows_;
  std::vector<Index> true_counts_;
  std::vector<Index> predicted_counts_;
  std::vector<std::string> names_;
  Index total_ = 0;
  Index correct_ = 0;
  std::vector<double> kept_recalls_;
  Means kept_{undefined, undefined, undefined, undefined, undefined};
};

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/evaluation/confusion_matrix.ipp>
#endif
