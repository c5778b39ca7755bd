#pragma once

#include <algorithm>
#include <millrace/core/core_budget.hpp>
#include <millrace/core/linkage.hpp>

namespace millrace {

MILLRACE_API int core_budget() {
  return std::min(detail::os::usable_cores(), detail::NodeShare::of_this_process().most_cores.load());
}

}  // namespace millrace
