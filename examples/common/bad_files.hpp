#pragma once

#include <cstddef>
#include <iostream>
#include <millrace/data.hpp>
#include <string>

namespace example {

/// Throws for the first bad sample of a report. With `skip_bad`, it only lists them, unless all the samples are bad.
inline void refuse_or_list(const millrace::DatastoreReport& report, bool skip_bad) {
  if (report) return;
  if (!skip_bad || report.bad.size() == report.samples) {
    throw millrace::DataError(report.bad[0].message + " (bad files: " + std::to_string(report.bad.size()) +
                              (skip_bad ? ", which is all)" : "; --skip-bad lists them and goes on)"));
  }
  std::cerr << report;
}

/// Reading everything once finds bad files before any training, and fills the cache. Their number is added to
/// `skipped`.
auto checked(const auto& data, bool skip_bad, std::size_t& skipped) {
  const millrace::DatastoreReport report = millrace::check_datastore(data);
  refuse_or_list(report, skip_bad);
  skipped += report.bad.size();
  return data | millrace::without_bad(report);
}

auto checked(const auto& data, bool skip_bad) {
  std::size_t skipped = 0;
  return checked(data, skip_bad, skipped);
}

}  // namespace example
