#pragma once

#include <millrace/engine/fusions.hpp>
#include <millrace/engine/graph.hpp>

namespace millrace::detail {

/// Turns a lowered graph into the one that runs: it fuses the forward operations, adds a backward pass for training,
/// and fuses that too. With `bf16_storage`, it then changes the values' storage type.
void rewrite(Graph& graph, const Fusions& fusions, bool training, bool bf16_storage = false);

}  // namespace millrace::detail

#if !defined(MILLRACE_COMPILED)
#include <millrace/engine/rewrites.ipp>
#endif
