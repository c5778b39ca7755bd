#pragma once

#include <algorithm>
#include <cmath>
#include <millrace/core/printable.hpp>
#include <millrace/core/table.hpp>
#include <millrace/evaluation/evaluation.hpp>

namespace millrace {

MILLRACE_API std::vector<NamedValue> Evaluation::measures() const {
  std::vector<NamedValue> all{{"loss", loss}};
  if (accuracy) {
    all.insert(all.end(), {{"accuracy", *accuracy},
                           {"precision", confusion.mean_precision()},
                           {"recall", confusion.mean_accuracy()},
                           {"f1", confusion.mean_f1()},
                           {"iou", confusion.mean_iou()}});
  }
  for (const NamedValue& metric : metrics) all.push_back(metric);
  return all;
}

MILLRACE_API bool Evaluation::has(std::string_view name) const {
  const std::vector<NamedValue> all = measures();
  return std::any_of(all.begin(), all.end(), [&](const NamedValue& known) { return known.name == name; });
}

MILLRACE_API double Evaluation::measure(std::string_view name) const {
  std::vector<std::string> names;
  for (const NamedValue& known : measures()) {
    if (known.name == name) return known.value;
    names.push_back(known.name);
  }
  detail::fail("there is no measure named \"", name, "\"; there are ", detail::joined(names));
}

MILLRACE_API std::ostream& operator<<(std::ostream& out, const Evaluation& result) {
  out << detail::text(result.samples, " samples, ", result.loss_name, result.loss_name.empty() ? "loss " : " loss ",
                      detail::significant(result.loss, 4));
  for (const auto& [name, value] : result.metrics)
    out << detail::text(", ", detail::printable(name), ' ', detail::significant(value, 4));
  if (!result.accuracy) return out << '\n';
  out << ", accuracy " << detail::fixed(*result.accuracy, 4) << '\n';
  if (!result.labels.empty()) {
    const auto cell = [](double value) { return std::isnan(value) ? "-" : detail::fixed(value, 4); };
    std::vector<std::vector<std::string>> rows{{"label", "count", "recall", "precision", "F1"}};
    for (const LabelMeasures& label : result.labels)
      rows.push_back(
          {label.name, detail::digits(label.count()), cell(label.recall()), cell(label.precision()), cell(label.f1())});
    return out << detail::table(rows, 1);
  }
  return result.confusion.classes() > 0 && result.confusion.classes() <= 32 ? out << result.confusion : out;
}

}  // namespace millrace
