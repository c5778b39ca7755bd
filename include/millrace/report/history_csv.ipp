#pragma once

#include <algorithm>
#include <millrace/io/write_csv.hpp>
#include <millrace/report/history_csv.hpp>
#include <string>

namespace millrace {
namespace detail {

inline std::string csv_heading(const std::string& kind, const std::string& name) { return ',' + csv_text(kind + name); }
inline std::string csv_cell(double value) { return ',' + csv_number(value); }

/// Returns a cell for each of `measures` and for each class's recall. The cells are empty if `result` is null.
inline std::string csv_cells(const Evaluation* result, const std::vector<NamedValue>& measures, Index classes) {
  std::string out;
  for (const NamedValue& measure : measures)
    out += result != nullptr && result->has(measure.name) ? csv_cell(result->measure(measure.name)) : ",";
  for (Index label = 0; label < classes; ++label)
    out += result != nullptr ? csv_cell(result->confusion.recall(label)) : ",";
  return out;
}

}  // namespace detail

MILLRACE_API void write_csv(const History& history, const std::filesystem::path& file) {
  using detail::csv_cell, detail::csv_heading;
  const Evaluation none;
  const Evaluation& sample = history.validations.empty() ? none : history.validations.back().result;
  const std::vector<NamedValue> measures = history.validations.empty() ? std::vector<NamedValue>() : sample.measures();
  std::string out = "step,epoch,loss,learning_rate,samples_per_second,share_waiting";
  for (const NamedValue& measure : measures) out += csv_heading("validation_", measure.name);
  for (const std::string& name : sample.confusion.class_names()) out += csv_heading("recall_", name);

  auto point = history.curve.begin();
  auto validation = history.validations.begin();
  std::size_t epoch = 0;
  for (Index epoch_end = 0; point != history.curve.end() || validation != history.validations.end();) {
    const Index step = std::min(point != history.curve.end() ? point->step : history.steps,
                                validation != history.validations.end() ? validation->step : history.steps);
    while (epoch_end < step && epoch < history.epochs.size()) epoch_end += history.epochs[epoch++].steps;
    out += detail::text('\n', step, ',', epoch);
    if (point != history.curve.end() && point->step <= step) {
      out += csv_cell(point->loss.mean()) + csv_cell(point->learning_rate) +
             csv_cell(static_cast<double>(point->samples) / point->seconds) +
             csv_cell(point->seconds_waiting / point->seconds);
      ++point;
    } else {
      out += ",,,,";
    }
    const Evaluation* result =
        validation != history.validations.end() && validation->step <= step ? &validation++->result : nullptr;
    out += detail::csv_cells(result, measures, sample.confusion.classes());
  }
  detail::os::write_file(file, out + '\n');
}

}  // namespace millrace
