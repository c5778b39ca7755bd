#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/core/table.hpp>
#include <millrace/core/warning.hpp>
#include <millrace/evaluation/confusion_matrix.hpp>

namespace millrace {

MILLRACE_API ConfusionMatrix::ConfusionMatrix(const ConfusionMatrix& other) = default;
MILLRACE_API ConfusionMatrix::ConfusionMatrix(ConfusionMatrix&& other) noexcept = default;
MILLRACE_API ConfusionMatrix& ConfusionMatrix::operator=(const ConfusionMatrix& other) = default;
MILLRACE_API ConfusionMatrix& ConfusionMatrix::operator=(ConfusionMatrix&& other) noexcept = default;
MILLRACE_API ConfusionMatrix::~ConfusionMatrix() = default;

MILLRACE_API ConfusionMatrix::ConfusionMatrix(Index classes, std::vector<std::string> names)
    : rows_(detail::to_size(classes)),
      true_counts_(rows_.size()),
      predicted_counts_(rows_.size()),
      names_(std::move(names)) {
  for (std::size_t label = names_.size(); label < rows_.size(); ++label) names_.push_back(detail::digits(label));
}

MILLRACE_HOT_API void ConfusionMatrix::add(Index actual, Index predicted, Index count) {
  std::vector<Cell>& row = rows_[checked(actual)];
  const auto cell = find(row, checked(predicted));
  if (cell != row.size()) {
    row[cell].count += count;
  } else {
    row.push_back({detail::to_size(predicted), count});
  }
  true_counts_[checked(actual)] += count;
  predicted_counts_[checked(predicted)] += count;
  total_ += count;
  if (actual == predicted) correct_ += count;
}

MILLRACE_HOT_API Index ConfusionMatrix::operator()(Index actual, Index predicted) const {
  const std::vector<Cell>& row = rows_[checked(actual)];
  const std::size_t cell = find(row, checked(predicted));
  return cell != row.size() ? row[cell].count : 0;
}

MILLRACE_API std::vector<ConfusionMatrix::Count> ConfusionMatrix::counts() const {
  std::vector<Count> all;
  for (Index actual = 0; actual < classes(); ++actual) {
    for (const Cell& cell : rows_[checked(actual)])
      all.push_back({actual, detail::to_index(cell.predicted), cell.count});
  }
  return all;
}

MILLRACE_API std::vector<ConfusionMatrix::Count> ConfusionMatrix::commonest_mistakes(std::size_t most) const {
  std::vector<Count> worst;
  for (const Count& cell : counts()) {
    if (cell.actual == cell.predicted) continue;
    worst.insert(std::find_if(worst.begin(), worst.end(), [&](const Count& other) { return other.count < cell.count; }),
                 cell);
    if (worst.size() > most) worst.pop_back();
  }
  return worst;
}

MILLRACE_HOT_API double ConfusionMatrix::recall(Index label) const {
  if (label >= 0 && label < std::ssize(kept_recalls_)) return kept_recalls_[detail::to_size(label)];
  if (has_recalls() || total_ == 0) return ratio((*this)(label, label), count(label));
  detail::warn("old-recalls",
               "a long history of many classes keeps each class's recall only for its latest validations, "
               "so this one is NaN; read the recalls in on_validation");
  return undefined;
}

MILLRACE_HOT_API double ConfusionMatrix::precision_in_mean(Index label) const {
  return count(label) > 0 && predicted_counts_[checked(label)] == 0 ? 0 : precision(label);
}

MILLRACE_API void ConfusionMatrix::condense() {
  if (rows_.empty()) return;
  ConfusionMatrix rest;
  rest.kept_recalls_.resize(rows_.size());
  for (Index label = 0; label < classes(); ++label) rest.kept_recalls_[checked(label)] = recall(label);
  rest.kept_ = {mean_accuracy(), mean_precision(), mean_f1(), mean_iou(), weighted_iou()};
  rest.total_ = total_;
  rest.correct_ = correct_;
  *this = std::move(rest);
}

MILLRACE_API std::string ConfusionMatrix::per_class_table() const {
  const auto cell = [](double value) { return std::isnan(value) ? "-" : detail::fixed(value, 4); };
  std::vector<std::vector<std::string>> rows{{"class", "count", "recall", "precision", "F1 (Dice)", "IoU"}};
  for (Index i = 0; i < classes(); ++i) {
    rows.push_back(
        {names_[checked(i)], detail::digits(count(i)), cell(recall(i)), cell(precision(i)), cell(f1(i)), cell(iou(i))});
  }
  rows.push_back({"mean", "", cell(mean_accuracy()), cell(mean_precision()), cell(mean_f1()), cell(mean_iou())});
  return detail::table(rows, 1);
}

MILLRACE_API std::string ConfusionMatrix::mistakes_table() const {
  std::vector<std::vector<std::string>> rows{{"true", "predicted", "count"}};
  for (const auto& [actual, predicted, times] : commonest_mistakes(50))
    rows.push_back({names_[checked(actual)], names_[checked(predicted)], detail::digits(times)});
  return detail::text("the commonest mistakes among ", classes(), " classes:\n", detail::table(rows, 2));
}

MILLRACE_API std::string ConfusionMatrix::counts_table() const {
  if (classes() > 256) return mistakes_table();
  std::vector<std::vector<std::string>> rows(rows_.size() + 1);
  rows[0].emplace_back("true \\ predicted");
  for (Index actual = 0; actual < classes(); ++actual) {
    const std::string label = detail::digits(actual);
    const std::string& name = names_[detail::to_size(actual)];
    std::vector<std::string>& row = rows[detail::to_size(actual) + 1];
    rows[0].push_back(label);
    row.push_back(name == label ? label : detail::text(label, ' ', name));
    for (Index predicted = 0; predicted < classes(); ++predicted)
      row.push_back(detail::digits((*this)(actual, predicted)));
  }
  return detail::table(rows, 1);
}

MILLRACE_API double ConfusionMatrix::mean_of(double (ConfusionMatrix::*measure)(Index) const, double kept,
                                             bool by_size) const {
  if (rows_.empty()) return kept;
  double sum = 0;
  Index weights = 0;
  for (Index label = 0; label < classes(); ++label) {
    const double value = (this->*measure)(label);
    if (std::isnan(value)) continue;
    const Index weight = by_size ? count(label) : 1;
    sum += value * static_cast<double>(weight);
    weights += weight;
  }
  return sum * ratio(1, weights);
}

MILLRACE_HOT_API std::size_t ConfusionMatrix::checked(Index label) const {
  if (rows_.empty() && total_ > 0) detail::fail("only the last validation of a history keeps the counts of each class");
  if (label < 0 || label >= classes())
    detail::fail("there is no class ", label, " in a confusion matrix of ", classes());
  return detail::to_size(label);
}

}  // namespace millrace
