#pragma once

#include <algorithm>
#include <iterator>
#include <millrace/core/linkage.hpp>
#include <millrace/data/check_partitions.hpp>

namespace millrace::detail {

/// The fingerprints of `some` that have no match in `others`. Both lists must be sorted.
MILLRACE_API Fingerprints unmatched(const Fingerprints& some, const Fingerprints& others) {
  Fingerprints left;
  std::set_difference(some.begin(), some.end(), others.begin(), others.end(), std::back_inserter(left),
                      [](const auto& a, const auto& b) { return a.first < b.first; });
  return left;
}

MILLRACE_API std::vector<std::string> compare_partitions(
    Fingerprints whole, FunctionRef<void(Fingerprints& prints, std::size_t part, std::size_t parts)> add_partition) {
  std::vector<std::string> faults;
  std::sort(whole.begin(), whole.end());
  for (const std::size_t parts : {2U, 3U, 4U}) {
    Fingerprints together;
    for (std::size_t part = 0; part < parts; ++part) add_partition(together, part, parts);
    std::sort(together.begin(), together.end());
    if (const Fingerprints dropped = unmatched(whole, together); !dropped.empty())
      faults.push_back(
          text("its ", parts, " partitions drop ", dropped.size(), " sample(s), such as sample ", dropped[0].second));
    if (const Fingerprints extra = unmatched(together, whole); !extra.empty())
      faults.push_back(text("its ", parts, " partitions overlap: they give ", extra.size(), " sample(s) too often"));
  }
  return faults;
}

}  // namespace millrace::detail
