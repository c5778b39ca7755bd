#pragma once

#include <algorithm>
#include <cstddef>
#include <millrace/data/sources/extensions.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

MILLRACE_HOT_API Extensions::Extensions(const std::vector<std::string>& some) {
  for (const std::string& ending : some) {
    const std::size_t start = ending.find_first_not_of("*.");
    if (start != std::string::npos) endings_.push_back('.' + detail::lower_case(ending.substr(start)));
  }
}

MILLRACE_HOT_API std::size_t Extensions::ending_of(std::string_view name) const {
  const std::string lower = detail::lower_case(name);
  const auto found =
      std::find_if(endings_.begin(), endings_.end(), [&](const std::string& e) { return lower.ends_with(e); });
  return found == endings_.end() ? 0 : found->size();
}

}  // namespace millrace
