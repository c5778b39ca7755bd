#pragma once

#include <algorithm>
#include <millrace/core/linkage.hpp>
#include <millrace/data/class_map.hpp>

namespace millrace::detail {

MILLRACE_API ClassMap::ClassMap(const std::vector<std::string>& own, const std::vector<std::string>& wanted) {
  if (wanted.empty() || own == wanted) return;
  for (const std::string& name : own) {
    const auto found = std::find(wanted.begin(), wanted.end(), name);
    if (found == wanted.end()) {
      fail<DataError>("the datastore has the class \"", name, "\", which is not one of the model's: ", joined(wanted));
    }
    labels_.push_back(found - wanted.begin());
  }
}

}  // namespace millrace::detail
