#pragma once

#include <algorithm>
#include <limits>
#include <millrace/core/os/file_tail.hpp>
#include <millrace/core/os/files.hpp>
#include <millrace/core/warning.hpp>
#include <millrace/io/write_csv.hpp>
#include <millrace/report/history_csv.hpp>
#include <string>
#include <system_error>
#include <vector>

namespace millrace {
namespace detail {

inline std::string csv_cell(double value) { return ',' + csv_number(value); }

/// The latest validation decides the columns.
inline std::vector<NamedValue> measures_in_csv(const History& history) {
  return history.validations.empty() ? std::vector<NamedValue>() : history.validations.back().result.measures();
}

inline std::string csv_header(const History& history) {
  std::string out = "step,epoch,loss,learning_rate,samples_per_second,share_waiting";
  for (const NamedValue& measure : measures_in_csv(history)) out += ',' + csv_text("validation_" + measure.name);
  if (history.validations.empty()) return out + '\n';
  for (const std::string& name : history.validations.back().result.confusion.class_names())
    out += ',' + csv_text("recall_" + name);
  return out + '\n';
}

inline std::string csv_cells(const CurvePoint& point) {
  return csv_cell(point.loss.mean()) + csv_cell(point.learning_rate) +
         csv_cell(static_cast<double>(point.samples) / point.seconds) + csv_cell(point.seconds_waiting / point.seconds);
}

/// Returns a cell for each of `columns` and for each class's recall.
inline std::string csv_cells(const Evaluation& result, const std::vector<NamedValue>& columns, Index classes) {
  const std::vector<NamedValue> measures = result.measures();
  std::string out;
  for (const NamedValue& column : columns) {
    const auto found =
        std::find_if(measures.begin(), measures.end(), [&](const NamedValue& own) { return own.name == column.name; });
    out += found != measures.end() ? csv_cell(found->value) : ",";
  }
  for (Index label = 0; label < classes; ++label)
    out += result.confusion.has_recalls() ? csv_cell(result.confusion.recall(label)) : ",";
  return out;
}

MILLRACE_API std::string HistoryRows::take_until(const History& history, Index last_step) {
  constexpr Index never = std::numeric_limits<Index>::max();
  const std::vector<NamedValue> columns = measures_in_csv(history);
  const Index classes = history.validations.empty() ? 0 : history.validations.back().result.confusion.classes();
  for (std::string out;;) {
    const Index of_point = point_ < history.curve.size() ? history.curve[point_].step : never;
    const Index of_validation =
        validation_ < history.validations.size() ? history.validations[validation_].step : never;
    const Index step = std::min(of_point, of_validation);
    if (step > last_step) return out;
    while (epoch_ + 1 < history.epochs.size() && steps_before_epoch_ + history.epochs[epoch_].steps < step)
      steps_before_epoch_ += history.epochs[epoch_++].steps;
    out += text(step, ',', std::min(epoch_ + 1, history.epochs.size()));
    out += step == of_point ? csv_cells(history.curve[point_++]) : ",,,,";
    out += step == of_validation ? csv_cells(history.validations[validation_++].result, columns, classes)
                                 : std::string(columns.size() + to_size(classes), ',');
    out += '\n';
  }
}

MILLRACE_API void CsvLog::on_start(const RunState& /*run*/) const {
  os::check_can_write(file_);
  written_ = {};
}

MILLRACE_API void CsvLog::update(const RunState& run, bool whole) const {
  run.settle();
  try {
    write(run.history, whole);
  } catch (const FileError& error) {
    written_ = {};
    warn("log-not-written", error.what(), "; the training goes on without that log");
  }
}

MILLRACE_API void CsvLog::write(const History& history, bool whole) const {
  std::error_code missing;
  const bool is_intact = file_size(file_, missing) >= written_.settled_bytes && !missing;
  const bool appends = !whole && is_intact && written_.steps_per_point == history.steps_per_point &&
                       written_.has_validations != history.validations.empty();
  if (!appends) written_ = {{}, 0, history.steps_per_point, !history.validations.empty()};
  const std::string settled =
      (appends ? "" : csv_header(history)) + written_.rows.take_until(history, history.steps - 1);
  const std::string all = settled + HistoryRows(written_.rows).take_until(history, history.steps);
  appends ? os::replace_tail(file_, written_.settled_bytes, all) : os::write_file(file_, all);
  written_.settled_bytes += settled.size();
}

}  // namespace detail

MILLRACE_API void write_csv(const History& history, const std::filesystem::path& file) {
  constexpr Index every_step = std::numeric_limits<Index>::max() - 1;
  detail::os::write_file(file, detail::csv_header(history) + detail::HistoryRows().take_until(history, every_step));
}

}  // namespace millrace
