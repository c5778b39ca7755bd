#pragma once

#include <cmath>
#include <limits>
#include <millrace/core/function_ref.hpp>
#include <millrace/core/table.hpp>
#include <millrace/evaluation/case_dice.hpp>
#include <utility>

namespace millrace {

namespace detail {

/// The mean of the scores that are not NaN.
MILLRACE_API double mean_score(Interval indices, FunctionRef<double(Index)> score) {
  double sum = 0;
  double count = 0;
  for (Index i = indices.begin; i < indices.end; ++i) {
    const double value = score(i);
    if (std::isnan(value)) continue;
    sum += value;
    ++count;
  }
  return count > 0 ? sum / count : std::numeric_limits<double>::quiet_NaN();
}

}  // namespace detail

MILLRACE_API CaseDice::CaseDice(Index classes, std::vector<std::string> names) : class_names_(std::move(names)) {
  detail::check_option(classes >= 2 && classes <= 65536, "the number of classes", classes,
                       "from 2 to 65536, counting the background");
  if (class_names_.empty()) class_names_ = ConfusionMatrix(classes).class_names();
  if (std::ssize(class_names_) != classes) detail::fail(classes, " classes have ", class_names_.size(), " names");
}

MILLRACE_API void CaseDice::add_counts(const std::string& name, const ConfusionMatrix& counts) {
  Case& added = cases_.emplace_back(Case{name, {}});
  for (Index label = 0; label < classes(); ++label) added.scores.push_back(counts.dice(label));
}

MILLRACE_API const CaseDice::Case& CaseDice::at(std::size_t index) const {
  if (index >= size()) detail::fail("there is no case ", index, " among the ", size(), " that were scored");
  return cases_[index];
}

MILLRACE_API std::size_t CaseDice::checked(Index label) const {
  if (label < 0 || label >= classes()) detail::fail("there is no class ", label, " among ", classes());
  return detail::to_size(label);
}

MILLRACE_API double CaseDice::dice(std::size_t index, Index label) const { return at(index).scores[checked(label)]; }

MILLRACE_API double CaseDice::mean_of_case(std::size_t index) const {
  return detail::mean_score({1, classes()}, [&](Index label) { return dice(index, label); });
}

MILLRACE_API double CaseDice::mean_of_class(Index label) const {
  const std::size_t column = checked(label);
  return detail::mean_score({0, std::ssize(cases_)},
                            [&](Index i) { return cases_[detail::to_size(i)].scores[column]; });
}

MILLRACE_API double CaseDice::mean() const {
  return detail::mean_score({1, classes()}, [&](Index label) { return mean_of_class(label); });
}

MILLRACE_API std::string CaseDice::table() const {
  const auto cell = [](double value) { return std::isnan(value) ? "-" : detail::fixed(value, 4); };
  std::vector<std::vector<std::string>> rows{class_names_};
  rows[0][0] = "case";
  rows[0].emplace_back("mean");
  for (std::size_t i = 0; i <= size(); ++i) {
    const bool is_total = i == size();
    std::vector<std::string>& row = rows.emplace_back(1, is_total ? "mean" : name(i));
    for (Index label = 1; label < classes(); ++label)
      row.push_back(cell(is_total ? mean_of_class(label) : dice(i, label)));
    row.push_back(cell(is_total ? mean() : mean_of_case(i)));
  }
  return detail::table(rows, 1);
}

}  // namespace millrace
