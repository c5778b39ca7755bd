#pragma once

#include <map>
#include <millrace/core/linkage.hpp>
#include <millrace/data/class_map.hpp>
#include <string_view>

namespace millrace::detail {

MILLRACE_API ClassMap::ClassMap(const std::vector<std::string>& own, const std::vector<std::string>& wanted) {
  if (wanted.empty() || own == wanted) return;
  std::map<std::string_view, Index> numbers;
  for (std::size_t i = 0; i < wanted.size(); ++i) numbers.emplace(wanted[i], to_index(i));
  for (const std::string& name : own) {
    const auto found = numbers.find(name);
    if (found == numbers.end()) {
      fail<DataError>("the datastore has the class \"", name,
                      "\", which is not one of the model's: ", abridged(wanted));
    }
    labels_.push_back(found->second);
  }
}

}  // namespace millrace::detail
