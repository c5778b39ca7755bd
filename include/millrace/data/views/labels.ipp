#pragma once

#include <map>
#include <millrace/core/linkage.hpp>
#include <millrace/data/views/labels.hpp>
#include <utility>

namespace millrace::detail {

MILLRACE_API std::vector<Indices> indices_by_label(std::size_t size, LabelOf label_of) {
  std::map<Index, Indices> classes;
  for (std::size_t i = 0; i < size; ++i) classes[label_of(i)].push_back(i);
  std::vector<Indices> ordered;
  ordered.reserve(classes.size());
  for (auto& [label, members] : classes) ordered.push_back(std::move(members));
  return ordered;
}

MILLRACE_API std::vector<LabelCount> count_labels(std::size_t size, LabelOf label_of,
                                                  const std::vector<std::string>& names) {
  std::map<Index, std::size_t> classes;
  for (std::size_t i = 0; i < size; ++i) ++classes[label_of(i)];
  for (std::size_t label = 0; label < names.size(); ++label) classes.try_emplace(to_index(label));
  std::vector<LabelCount> counts;
  counts.reserve(classes.size());
  for (const auto& [label, count] : classes)
    counts.push_back({to_size(label) < names.size() ? names[to_size(label)] : digits(label), count});
  return counts;
}

}  // namespace millrace::detail
