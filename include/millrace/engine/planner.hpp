#pragma once

#include <cstddef>
#include <millrace/engine/graph.hpp>
#include <vector>

namespace millrace::detail {

/// Where a graph's values lie in one block of memory, for one size of batch.
struct MemoryPlan {
  Index batch = 0;
  std::size_t bytes = 0;
  std::vector<std::size_t> offsets{};  // in bytes, for each value; `none` for a value that was fused away
};

/// Places each value in the first gap that is free from its first use to its last, or over an operand that its
/// operation may overwrite and that nothing reads later. A pinned value is never overwritten.
MemoryPlan plan_memory(const Graph& graph, Index batch);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/engine/planner.ipp>
#endif
