#pragma once

#include <algorithm>
#include <exception>
#include <millrace/core/core_budget.hpp>
#include <millrace/core/linkage.hpp>
#include <millrace/data/prefetcher.hpp>
#include <millrace/data/read_all.hpp>
#include <utility>

namespace millrace::detail {

MILLRACE_API void prefetch_items(std::size_t count, ItemStep read, ItemStep visit,
                                 FunctionRef<void(std::size_t index)> failed) {
  constexpr Index chunk = 8;  // the items in a slot
  constexpr Index spare_slots = 2;
  const Index threads = std::min<Index>(core_budget(), to_index(prefetch_buffer_size) / chunk - spare_slots);
  std::vector<std::exception_ptr> errors(prefetch_buffer_size);
  const auto for_each_item = [&](Index number, std::size_t slot, ItemStep step) {
    const Interval indices = block_of(to_index(count), number, chunk);
    for (Index i = 0; i < indices.size(); ++i) step(to_size(indices.begin + i), slot * to_size(chunk) + to_size(i));
  };
  const auto try_read = [&](std::size_t index, std::size_t place) {
    try {
      read(index, place);
    } catch (...) {
      errors[place] = std::current_exception();
    }
  };
  const auto visit_or_fail = [&](std::size_t index, std::size_t place) {
    if (!errors[place]) return visit(index, place);
    try {
      std::rethrow_exception(std::exchange(errors[place], nullptr));
    } catch (...) {
      failed(index);
    }
  };

  Prefetcher prefetcher(to_size(threads), to_size(threads + spare_slots),
                        [&](Index number, std::size_t slot, std::size_t /*worker*/) {
                          for_each_item(number, slot, try_read);
                          return true;
                        });
  prefetcher.start({0, divide_up(to_index(count), chunk)});
  for (Index number = 0; const std::optional<std::size_t> slot = prefetcher.next(); ++number)
    for_each_item(number, *slot, visit_or_fail);
}

}  // namespace millrace::detail
