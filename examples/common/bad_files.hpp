#pragma once

#include <iostream>
#include <millrace/data.hpp>
#include <string>

namespace example {

/// Reading everything once finds bad files before any training, and fills the cache.
auto checked(const auto& data, bool skip_bad) {
  const millrace::DatastoreReport report = millrace::check_datastore(data);
  if (!report && (!skip_bad || report.bad.size() == report.samples)) {
    throw millrace::DataError(report.bad[0].message + " (bad files: " + std::to_string(report.bad.size()) +
                              "; --skip-bad lists them and goes on)");
  }
  if (!report) std::cerr << report;
  return data | millrace::without_bad(report);
}

}  // namespace example
