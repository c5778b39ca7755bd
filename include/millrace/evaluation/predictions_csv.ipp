#pragma once

#include <algorithm>
#include <functional>
#include <millrace/core/os/files.hpp>
#include <millrace/evaluation/predictions_csv.hpp>
#include <millrace/io/write_csv.hpp>
#include <string>
#include <vector>

namespace millrace {
namespace detail {

struct PredictionColumn {
  std::string heading;
  std::function<std::string(Index row)> cell;
};

[[gnu::cold]] inline void add_columns(const OutputPredictions& output, const std::string& prefix,
                                      std::vector<PredictionColumn>& columns) {
  const Index width = output.values.shape().back();
  if (std::ssize(output.names) != width) fail("an output has ", width, " columns, but ", output.names.size(), " names");
  const bool gives_classes = output.kind == PredictionKind::classes;
  const auto class_name = [&output, width](double label) {
    if (label >= 0 && label < static_cast<double>(width))
      return csv_text(output.names[static_cast<std::size_t>(label)]);
    return label < 0 ? std::string() : csv_number(label);
  };
  if (gives_classes) {
    columns.push_back({prefix + "predicted", [&output, width, class_name](Index row) {
                         const double* own = &output.values(row, 0);
                         return class_name(static_cast<double>(std::max_element(own, own + width) - own));
                       }});
    if (!output.targets.empty())
      columns.push_back(
          {prefix + "actual", [&output, class_name](Index row) { return class_name(output.targets(row, 0)); }});
  }
  for (Index column = 0; column < width; ++column) {
    const std::string& name = output.names[to_size(column)];
    const auto add = [&](const char* what, const Tensor<double>& table) {
      columns.push_back(
          {text(prefix, what, name), [&table, column](Index row) { return csv_number(table(row, column)); }});
    };
    add(output.kind == PredictionKind::values ? "predicted_" : "probability_", output.values);
    if (!gives_classes && !output.targets.empty()) add("actual_", output.targets);
  }
}

}  // namespace detail

MILLRACE_API void write_csv(const Predictions& predictions, const std::filesystem::path& file) {
  std::vector<detail::PredictionColumn> columns;
  for (std::size_t k = 0; k < predictions.outputs.size(); ++k)
    detail::add_columns(predictions.outputs[k], predictions.outputs.size() > 1 ? detail::text("output_", k, '_') : "",
                        columns);
  std::string table = "sample";
  for (const detail::PredictionColumn& column : columns) table += ',' + detail::csv_text(column.heading);
  for (std::size_t row = 0; row < predictions.samples.size(); ++row) {
    table += '\n' + detail::csv_text(predictions.samples[row]);
    for (const detail::PredictionColumn& column : columns) table += ',' + column.cell(detail::to_index(row));
  }
  detail::os::write_file(file, table + '\n');
}

}  // namespace millrace
