#pragma once

#include <millrace/core/linkage.hpp>
#include <millrace/core/printable.hpp>
#include <millrace/data/check.hpp>

namespace millrace {

MILLRACE_API std::ostream& DatastoreReport::print(std::ostream& out) const {
  out << detail::text(samples, " samples, ", bad.size(), " bad\n");
  for (const Problem& problem : bad) out << "  " << detail::printable(problem.message) << '\n';
  for (const std::string& fault : partition_faults) out << "  " << detail::printable(fault) << '\n';
  for (const InputShape& kind : shapes)
    out << detail::text("  ", kind.count, " of shape ", kind.shape, ", such as ", detail::printable(kind.example),
                        '\n');
  return out;
}

}  // namespace millrace

namespace millrace::detail {

MILLRACE_HOT_API void record_sample(DatastoreReport& report, std::size_t index, const Shape& shape, bool finite,
                                    SampleNamer name) {
  ++report.samples;
  if (shape.elements() == 0)
    report.bad.push_back({index, name(index) + " is empty"});
  else if (!finite)
    report.bad.push_back({index, name(index) + " holds a NaN or an infinity"});
  for (DatastoreReport::InputShape& known : report.shapes) {
    if (known.shape == shape) return static_cast<void>(++known.count);
  }
  if (report.shapes.size() < 32) report.shapes.push_back({shape, 1, name(index)});
}

MILLRACE_API void record_failure(DatastoreReport& report, std::size_t index, SampleNamer name) {
  ++report.samples;
  try {
    rethrow_about(name(index));
  } catch (const DataError& error) {
    report.bad.push_back({index, error.what()});
  }
}

MILLRACE_API Indices good_indices(const DatastoreReport& report) {
  Indices good;
  auto problem = report.bad.begin();
  for (std::size_t index = 0; index < report.samples; ++index) {
    if (problem != report.bad.end() && problem->index == index) {
      ++problem;
    } else {
      good.push_back(index);
    }
  }
  return good;
}

}  // namespace millrace::detail
