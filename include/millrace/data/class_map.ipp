#pragma once

#include <cstddef>
#include <map>
#include <millrace/core/linkage.hpp>
#include <millrace/core/names.hpp>
#include <millrace/data/class_map.hpp>

namespace millrace::detail {

MILLRACE_API ClassMap::ClassMap(const std::vector<std::string>& own, const std::vector<std::string>& wanted) {
  if (wanted.empty() || own == wanted) return;
  std::map<std::string, Index> labels;
  for (std::size_t i = 0; i < wanted.size(); ++i) labels.emplace(wanted[i], to_index(i));
  for (std::size_t i = 0; i < wanted.size(); ++i) labels.emplace(as_utf8(wanted[i]), to_index(i));
  bool changes_nothing = own.size() == wanted.size();
  for (const std::string& name : own) {
    const auto found = labels.find(labels.contains(name) ? name : as_utf8(name));
    if (found == labels.end())
      fail<DataError>("the datastore has the class \"", name,
                      "\", which is not one of the model's: ", abridged(wanted));
    changes_nothing = changes_nothing && found->second == std::ssize(labels_);
    labels_.push_back(found->second);
  }
  if (changes_nothing) labels_.clear();
}

}  // namespace millrace::detail
