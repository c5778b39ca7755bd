#pragma once

#include <millrace/core/linkage.hpp>
#include <millrace/core/recycler.hpp>

namespace millrace::detail {

MILLRACE_HOT_API void Recycler::give(HostMemory memory) {
  HostMemory* smallest = spares_.data();
  for (HostMemory& spare : spares_) {
    if (spare.size() < smallest->size()) smallest = &spare;
  }
  if (memory.size() > smallest->size()) *smallest = std::move(memory);
}

MILLRACE_HOT_API HostMemory Recycler::take_block(std::size_t bytes) {
  HostMemory* best = nullptr;
  for (HostMemory& spare : spares_) {
    if (spare.size() >= bytes && (best == nullptr || spare.size() < best->size())) best = &spare;
  }
  return best != nullptr ? std::move(*best) : HostMemory();
}

}  // namespace millrace::detail
