#pragma once

#include <algorithm>
#include <iterator>
#include <millrace/core/linkage.hpp>
#include <millrace/data/check_partitions.hpp>

namespace millrace::detail {

MILLRACE_API Fingerprints unmatched(const Fingerprints& some, const Fingerprints& others) {
  Fingerprints left;
  std::set_difference(some.begin(), some.end(), others.begin(), others.end(), std::back_inserter(left),
                      [](const auto& a, const auto& b) { return a.first < b.first; });
  return left;
}

}  // namespace millrace::detail
