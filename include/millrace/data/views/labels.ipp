#pragma once

#include <map>
#include <millrace/core/linkage.hpp>
#include <millrace/data/views/labels.hpp>

namespace millrace::detail {

MILLRACE_API std::vector<Indices> indices_by_label(std::size_t size, LabelOf label_of) {
  std::vector<Index> labels(size);
  std::map<Index, std::size_t> places;  // of each label, among the classes
  for (std::size_t i = 0; i < size; ++i) {
    labels[i] = label_of(i);
    places[labels[i]] = 0;
  }
  for (std::size_t next = 0; auto& [label, place] : places) place = next++;
  std::vector<Indices> classes(places.size());
  for (std::size_t i = 0; i < size; ++i) classes[places[labels[i]]].push_back(i);
  return classes;
}

MILLRACE_API std::vector<LabelCount> count_labels(std::size_t size, LabelOf label_of,
                                                  const std::vector<std::string>& names) {
  std::map<Index, std::size_t> classes;
  for (std::size_t i = 0; i < size; ++i) ++classes[label_of(i)];
  for (std::size_t label = 0; label < names.size(); ++label) classes[to_index(label)] += 0;  // lists an empty class too
  std::vector<LabelCount> counts;
  counts.reserve(classes.size());
  for (const auto& [label, count] : classes)
    counts.push_back({to_size(label) < names.size() ? names[to_size(label)] : digits(label), count});
  return counts;
}

}  // namespace millrace::detail
