#pragma once

#include <concepts>
#include <cstddef>
#include <millrace/core/linkage.hpp>
#include <millrace/evaluation/confusion_matrix.hpp>
#include <ostream>
#include <string>
#include <vector>

namespace millrace {

/// The Dice score of each class in each case, where a case is one mask of any rank. A large case counts as much as a
/// small one, which is not so in a `ConfusionMatrix`. Class 0 is the background.
///
/// A class that is absent from both a case's mask and its prediction has a score of NaN, and is left out of the means.
/// A class that is absent from only one of them has a score of 0.
class CaseDice {
 public:
  /// Without names, the classes are called by their labels.
  explicit CaseDice(Index classes, std::vector<std::string> names = {});
  explicit CaseDice(const std::vector<std::string>& names) : CaseDice(std::ssize(names), names) {}

  /// Scores one case. Voxels with a negative label in `actual`, such as `no_label`, are not counted.
  template <std::integral Label, std::integral Predicted>
  void add(const std::string& name, const Tensor<Label>& actual, const Tensor<Predicted>& predicted) {
    ConfusionMatrix counts(classes());
    try {
      counts.add(actual, predicted);
    } catch (const Error& error) {
      detail::fail<DataError>("cannot score ", name, ": ", error.what());
    }
    add_counts(name, counts);
  }

  /// The number of cases that have been added.
  std::size_t size() const { return cases_.size(); }

  /// The number of classes, with the background.
  Index classes() const { return std::ssize(class_names_); }

  /// The name that `add` was given for a case.
  const std::string& name(std::size_t index) const { return at(index).name; }

  /// The score of one class in one case, from 0 to 1 or NaN.
  double dice(std::size_t index, Index label) const;

  /// The mean over one case's foreground classes.
  double mean_of_case(std::size_t index) const;

  /// The mean of one class over the cases.
  double mean_of_class(Index label) const;

  /// The mean over the foreground classes of `mean_of_class`, as nnU-Net reports it.
  double mean() const;

  /// Prints a row for each case, and a column for each foreground class.
  friend std::ostream& operator<<(std::ostream& out, const CaseDice& scores) { return out << scores.table(); }

 private:
  struct Case {
    std::string name;
    std::vector<double> scores;
  };

  void add_counts(const std::string& name, const ConfusionMatrix& counts);
  const Case& at(std::size_t index) const;
  std::size_t checked(Index label) const;
  std::string table() const;

  std::vector<std::string> class_names_;
  std::vector<Case> cases_;
};

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/evaluation/case_dice.ipp>
#endif
