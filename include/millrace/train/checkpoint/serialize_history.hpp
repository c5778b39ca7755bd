#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <millrace/train/checkpoint/archive.hpp>
#include <millrace/train/history.hpp>
#include <optional>
#include <string>
#include <vector>

// A history as lists of numbers.
namespace millrace::detail {

/// A checkpoint stores its counts as doubles. No run reaches this limit, below which sums of counts cannot overflow.
inline bool is_count(double value) { return std::abs(value) <= 0x1p48 && value == std::trunc(value); }

/// Writes fields to a list of numbers, or reads them from one, in the same order.
class NumberTape {
 public:
  /// For writing.
  NumberTape() = default;

  /// For reading.
  explicit NumberTape(std::vector<double> written) : numbers_(std::move(written)), reading_(true) {}

  bool reading() const { return reading_; }
  std::vector<double>& numbers() { return numbers_; }

  void operator()(double& value) {
    if (!reading()) return numbers_.push_back(value);
    if (next_ == numbers_.size()) fail("it is cut short");
    value = numbers_[next_++];
  }

  void operator()(Index& count) {
    auto value = static_cast<double>(count);
    (*this)(value);
    if (reading() && !is_count(value)) fail("it holds ", value, " in the place of a count");
    count = static_cast<Index>(value);
  }

  void operator()(std::optional<double>& maybe) {
    double value = maybe.value_or(std::numeric_limits<double>::quiet_NaN());
    (*this)(value);
    maybe = std::isnan(value) ? std::nullopt : std::optional(value);
  }

  void operator()(std::string& words) {
    for (char& letter : sized(words)) {
      Index code = static_cast<unsigned char>(letter);
      (*this)(code);
      letter = static_cast<char>(code);
    }
  }

  void operator()(auto& first, auto& second, auto&... rest) {
    (*this)(first);
    (*this)(second, rest...);
  }

  /// Writes or reads a list's length, and gives the list.
  template <class List>
  List& sized(List& list) {
    Index size = to_index(list.size());
    (*this)(size);
    if (reading() && to_size(size) > numbers_.size()) fail("it is cut short");
    list.resize(to_size(size));
    return list;
  }

 private:
  std::vector<double> numbers_;
  bool reading_ = false;
  std::size_t next_ = 0;
};

inline void serialize_confusion(NumberTape& tape, ConfusionMatrix& confusion) {
  std::vector<std::string> names = confusion.class_names();
  std::vector<ConfusionMatrix::Count> counts = confusion.counts();
  for (std::string& name : tape.sized(names)) tape(name);
  for (auto& [actual, predicted, count] : tape.sized(counts)) tape(actual, predicted, count);
  if (!tape.reading()) return;
  confusion = ConfusionMatrix(to_index(names.size()), names);
  for (const auto& [actual, predicted, count] : counts) confusion.add(actual, predicted, count);
}

inline void serialize_labels(NumberTape& tape, std::vector<LabelMeasures>& labels) {
  for (LabelMeasures& label : tape.sized(labels))
    tape(label.name, label.true_positives, label.false_positives, label.false_negatives);
}

/// Only the last validation has the measures of its labels. The last epoch with a validation has a copy of that one.
inline void serialize_last_labels(NumberTape& tape, History& history) {
  if (history.validations.empty()) return;
  std::vector<LabelMeasures>& labels = history.validations.back().result.labels;
  serialize_labels(tape, labels);
  const auto last = std::find_if(history.epochs.rbegin(), history.epochs.rend(),
                                 [](const auto& epoch) { return epoch.validation.has_value(); });
  if (last != history.epochs.rend()) last->validation->labels = labels;
}

inline void serialize_last_labels(Archive& archive, History& history) {
  constexpr std::string_view key = "labels";
  const bool has_labels = !history.validations.empty() && !history.validations.back().result.labels.empty();
  if (!(archive.saving() && has_labels) && !(archive.restoring() && archive.has(key))) return;
  NumberTape tape = archive.saving() ? NumberTape() : NumberTape(archive.saved_numbers(key));
  serialize_last_labels(tape, history);
  if (archive.saving()) archive(key, tape.numbers());
}

inline void serialize_history(NumberTape& tape, History& history) {
  tape(history.steps, history.steps_per_point);
  for (EpochRecord& e : tape.sized(history.epochs))
    tape(e.steps, e.samples, e.loss, e.learning_rate, e.seconds, e.seconds_waiting, e.seconds_busy);
  for (CurvePoint& p : tape.sized(history.curve))
    tape(p.step, p.samples, p.loss.sum, p.loss.weight, p.learning_rate, p.seconds, p.seconds_waiting);
  for (auto& [step, result] : tape.sized(history.validations)) {
    tape(step, result.samples, result.loss, result.accuracy);
    for (auto& [name, value] : tape.sized(result.metrics)) tape(name, value);
    serialize_confusion(tape, result.confusion);
    if (result.accuracy && result.confusion.classes() == 0) result.confusion.serialize_condensed(tape);
  }

  auto validation = history.validations.begin();
  Index steps = 0;
  for (EpochRecord& epoch : history.epochs) {
    steps += epoch.steps;
    for (; tape.reading() && validation != history.validations.end() && validation->step <= steps; ++validation)
      epoch.validation = validation->result;
  }
}

/// When it reads, the warnings that the list has already come after those from the tape.
inline void serialize_warnings(NumberTape& tape, std::vector<Warning>& warnings) {
  std::vector<Warning> all = warnings;
  for (Warning& warning : tape.sized(all)) tape(warning.kind, warning.message);
  for (const Warning& warning : warnings) add_warning(all, warning);
  warnings = std::move(all);
}

inline void serialize_warnings(Archive& archive, std::vector<Warning>& warnings) {
  constexpr std::string_view key = "warnings";
  if (!archive.saving() && !(archive.restoring() && archive.has(key))) return;
  NumberTape tape = archive.saving() ? NumberTape() : NumberTape(archive.saved_numbers(key));
  serialize_warnings(tape, warnings);
  if (archive.saving()) archive(key, tape.numbers());
}

/// The loop finds its place in the curve and among the epochs by the numbers of steps, with no further check.
inline bool can_be_continued(const History& history) {
  const auto is_negative = [](const EpochRecord& epoch) { return epoch.steps < 0; };
  return history.steps > 0 && history.steps_per_point > 0 && history.curve.size() <= most_curve_points &&
         std::ssize(history.curve) == divide_up(history.steps, history.steps_per_point) && !history.epochs.empty() &&
         std::none_of(history.epochs.begin(), history.epochs.end(), is_negative);
}

inline void serialize_history(Archive& archive, History& history) {
  if (!archive.saving() && !archive.restoring()) return;
  NumberTape tape = archive.saving() ? NumberTape() : NumberTape(archive.saved_numbers("history"));
  try {
    serialize_history(tape, history);
    if (tape.reading() && !can_be_continued(history)) fail("its curve or its epochs do not fit its steps");
  } catch (const Error& error) {
    archive.refuse(text("its history cannot be read: ", error.what()));
  }
  if (archive.saving()) archive("history", tape.numbers());
}

}  // namespace millrace::detail
