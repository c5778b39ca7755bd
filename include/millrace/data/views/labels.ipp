#pragma once

#include <millrace/core/linkage.hpp>
#include <millrace/data/views/labels.hpp>
#include <millrace/data/views/ranking.hpp>

namespace millrace::detail {

MILLRACE_API std::vector<Indices> indices_by_label(std::size_t size, LabelOf label_of) {
  const Ranking labels(size, [&](std::size_t i) { return key_of_label(label_of(i)); });
  std::vector<Indices> classes(labels.keys.size());
  for (std::size_t i = 0; i < size; ++i) classes[labels.ranks[i]].push_back(i);
  return classes;
}

MILLRACE_API std::vector<LabelCount> count_labels(std::size_t size, LabelOf label_of,
                                                  const std::vector<std::string>& names) {
  // The named labels are ranked after the samples, so that a class with no samples is listed too.
  const Ranking labels(size + names.size(),
                       [&](std::size_t i) { return key_of_label(i < size ? label_of(i) : to_index(i - size)); });
  std::vector<LabelCount> counts(labels.keys.size());
  for (std::size_t rank = 0; rank < counts.size(); ++rank) {
    const Index label = label_of_key(labels.keys[rank]);
    counts[rank].name = to_size(label) < names.size() ? names[to_size(label)] : digits(label);
  }
  for (std::size_t i = 0; i < size; ++i) ++counts[labels.ranks[i]].count;
  return counts;
}

}  // namespace millrace::detail
